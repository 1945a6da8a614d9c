"""The files of `adaline cancel`: audio, NumPy arrays and tables, each opened and written by its name."""

from __future__ import annotations

import mimetypes
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from adaline._common.text import listing
from adaline._common.validation import check_number
from adaline.errors import InputError
from adaline.signals.audio import audio_writer, is_audio, read_audio
from adaline.signals.recordings import Recording, Write, array_writer, read_array

if TYPE_CHECKING:  # audio and arrays do without Polars, which takes a tenth of a second to import
    import polars as pl

    from adaline.tables.readers.numbers import SignalTable
    from adaline.tables.readers.options import ReadOptions

# Whoever gives one of these names expects that format, and must not get CSV. So too for any sound or video.
_NOT_WRITTEN = (
    ".aac .m4a .mp4 .wma .raw .pcm .sd2 .npz .mat .h5 .edf .bdf .fif .xlsx .xls .ods .parquet .arrow .feather"
)
_NOT_WRITTEN += " .json .jsonl .gz .zip"
_SAME_RATE = 0.01  # a time column may differ from a stated rate by this share


@dataclass(kw_only=True)
class TableRecording(Recording):
    """Some columns of a table. The others wait as text, to be written beside them."""

    table: SignalTable
    waiting: deque[pl.DataFrame] = field(default_factory=deque)


def is_table(path: str) -> bool:
    return not (is_audio(path) or _is_array(path))


def _is_array(path: str) -> bool:
    return Path(path).suffix.lower() == ".npy"


def open_recording(
    path: str, columns: Sequence[str] | None, flag: str, reading: ReadOptions, stack: ExitStack, keep: bool = False
) -> Recording:
    """`flag` is the option that chooses `columns`. With `keep`, a table's other columns go to the writer too."""
    if not is_table(path):
        return (read_audio if is_audio(path) else read_array)(path, None if columns is None else ",".join(columns))
    import polars as pl

    from adaline.tables.readers.numbers import SignalTable

    table = SignalTable(path, reading, stack)
    positions = _signal_columns(table, path, flag) if columns is None else table.find_all(columns)
    kept = [position for position in range(len(table.names)) if keep and position not in positions]
    waiting: deque[pl.DataFrame] = deque()

    def blocks() -> Iterator[np.ndarray]:
        for numbers, texts in table.blocks(positions, kept):
            if kept:
                waiting.append(pl.DataFrame({table.names[i]: text for i, text in zip(kept, texts, strict=True)}))
            yield numbers

    return TableRecording(blocks(), [table.names[position] for position in positions], table=table, waiting=waiting)


def _signal_columns(table: SignalTable, path: str, flag: str) -> list[int]:
    """The only column; or, beside a time column, all the columns of numbers."""
    if len(table.names) == 1:
        return [0]
    signals = [position for position in table.numeric if position not in (clock.position for clock in table.clocks)]
    if not signals or (len(signals) > 1 and not table.clocks):
        raise InputError(f"{path} has several columns ({listing(table.names)}). Choose with {flag}.")
    return signals


def sample_rate_of(recording: Recording, given: float | None, notes: list[str], other: float | None = None) -> float:
    """The file's own rate, else the given one, else that of a time column, else the `other` file's."""
    given = None if given is None else check_number("--sample-rate", given)
    if recording.sample_rate is not None:
        if given not in (None, recording.sample_rate):
            rates = f"the file's is {recording.sample_rate:.10g} Hz, --sample-rate is {given:.10g} Hz"
            raise InputError(f"The sample rates differ: {rates}. Leave out --sample-rate.")
        return recording.sample_rate
    doubt = ""
    for clock in recording.table.clocks if isinstance(recording, TableRecording) else ():
        assert isinstance(recording, TableRecording)
        column = f"column '{recording.table.names[clock.position]}'"
        if clock.sample_rate is None:
            doubt = f", and {column} {clock.doubt}" if clock.doubt else doubt
        elif given is None:
            notes.append(f"The sample rate is {clock.sample_rate:.10g} Hz, from {column}.")
            return clock.sample_rate
        elif abs(clock.sample_rate / given - 1) > _SAME_RATE:
            notes.append(f"--sample-rate {given:g} was used, although {column} suggests {clock.sample_rate:.6g} Hz.")
    if (rate := given or other) is None:
        raise InputError(f"The file has no sample rate{doubt}. Give it with --sample-rate.")
    return rate


def check_output_format(path: str) -> None:
    suffix, kind = Path(path).suffix.lower(), mimetypes.types_map.get(Path(path).suffix.lower(), "")
    if is_table(path) and (suffix in _NOT_WRITTEN.split() or kind.startswith(("audio/", "video/"))):
        raise InputError(
            f"Cannot write {path}: {suffix} is not written. Use .wav, .flac, .mp3, .ogg, .aiff, .npy or .csv."
        )


@contextmanager
def recording_writer(path: str, like: Recording, sample_rate: float, notes: list[str]) -> Iterator[Write]:
    """Yield a function that appends cleaned samples of `like`."""
    if not is_table(path):
        with audio_writer(path, like, sample_rate, notes) if is_audio(path) else array_writer(path, like) as write:
            yield write
        return
    import polars as pl

    from adaline.cli.csv_output import csv_writer, text_column

    order, waiting = (like.table.names, like.waiting) if isinstance(like, TableRecording) else (like.names, deque())
    with csv_writer(path) as write_columns:

        def write_rows(block: np.ndarray) -> None:
            columns = dict(zip(like.names, block.T, strict=True))
            if waiting:
                others = pl.concat(waiting, rechunk=False)
                waiting.clear()
                waiting.append(others[len(block) :])
                columns |= {cells.name: text_column(cells, path) for cells in others[: len(block)]}
            # A header of bare numbers would be read back as a row of samples.
            write_columns({f"column {name}" if name.isdigit() else name: columns[name] for name in order})

        yield write_rows
