"""`adaline cancel`: take echo, noise or hum out of a recording."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Literal

import click

from adaline._common.validation import check_number
from adaline.cli.options import column_list, reader_options, report_option
from adaline.cli.outputs import claim_outputs
from adaline.cli.terminal import note, progress, say
from adaline.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from adaline.signals.recordings import Recording, Write
    from adaline.signals.streams import Outcome
    from adaline.tables.readers.options import ReadOptions

    Pairs = Iterator[tuple[np.ndarray, np.ndarray]]  # blocks before and after


def _mains(_: click.Context, __: click.Parameter, value: str | None) -> float | str | None:
    try:
        return value if value is None else "auto" if value.lower() == "auto" else float(value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is neither a frequency in Hz nor 'auto'.") from None


@click.command("cancel")
@click.argument("primary")
@click.option("--reference", metavar="FILE", help="The source of the echo or noise.")
@click.option("--hum", callback=_mains, metavar="HZ|auto", help="Remove mains hum; 'auto' finds 50 or 60 Hz.")
@click.option("--live", is_flag=True, help="Cancel echo with no look-ahead. '-', pipes and .raw are 16-bit PCM.")
@click.option("--no-suppress", is_flag=True, help="With --live: leave what the filter alone cannot remove.")
@click.option("--sample-rate", type=float, metavar="HZ", help="For raw PCM, arrays, and tables with no time column.")
@click.option("--reference-rate", type=float, metavar="HZ", help="The same for the reference, if its rate differs.")
@click.option("--column", **column_list("The columns or channels of PRIMARY to clean."))
@click.option(
    "--reference-columns",
    **column_list("The reference's columns or channels; in PRIMARY itself if there is no --reference."),
)
@click.option("-o", "--output", required=True, metavar="FILE", help="Audio (.wav, .flac, .mp3, …), .npy or CSV.")
@reader_options
@report_option
def command(
    primary: str,
    reference: str | None,
    hum: float | Literal["auto"] | None,
    live: bool,
    no_suppress: bool,
    sample_rate: float | None,
    reference_rate: float | None,
    column: Sequence[str] | None,
    reference_columns: Sequence[str] | None,
    output: str,
    reading: ReadOptions,
    report: str | None,
) -> None:
    """Remove echo, noise or hum from an audio file, a NumPy array or columns of a table.

    \b
    Examples:
      adaline cancel microphone.wav --reference loudspeaker.wav -o clean.wav
      adaline cancel ecg.txt --hum auto --sample-rate 1000 -o clean.csv
    """
    if (hum is None) == (reference is None and reference_columns is None):
        raise click.UsageError("Give either a reference (--reference, --reference-columns) or --hum.")
    if (hum is not None and (live or reference_rate is not None)) or (no_suppress and not live):
        raise click.UsageError("--live and --reference-rate go with a reference, and --no-suppress with --live.")
    unreadable_twice = primary == "-" and not live
    if hum is None and reference in (None, primary) and (unreadable_twice or None in (column, reference_columns)):
        raise InputError("To take both signals from one file, name it and give --column and --reference-columns.")
    claim_outputs([output, report], [primary, reference])
    from adaline.cli import recordings
    from adaline.signals.streams import Outcome

    if live:
        from adaline.cli.live import is_pcm, live_blocks, open_both, pcm_writer

    if not (raw := live and is_pcm(output)):
        recordings.check_output_format(output)
    with ExitStack() as stack:
        source, watcher, notes = None, None, list[str]()
        keep = recordings.is_table(output) and not raw
        if live:
            recording, source = open_both(
                (primary, reference or primary), (column, reference_columns), reading, stack, keep
            )
        else:
            recording = recordings.open_recording(primary, column, "--column", reading, stack, keep)
        if hum is None and not live:
            source = recordings.open_recording(
                reference or primary, reference_columns, "--reference-columns", reading, stack
            )
        rate = recordings.sample_rate_of(recording, sample_rate, notes, source.sample_rate if source else None)
        outcome = Outcome(rate, notes=notes)
        if source is None:
            pairs = _without_hum(recording, None if isinstance(hum, str) else hum, outcome)
        else:
            source_rate = _reference_rate(source, reference_rate, sample_rate, rate)
            if live:
                pairs = live_blocks(recording, source, source_rate, not no_suppress, outcome)
            else:
                pairs = _without_echo(recording, source, source_rate, outcome)
        if report:
            from adaline.report.cancelling import Watcher

            watcher = Watcher(recording.names, rate)
        writer = pcm_writer(output) if raw else recordings.recording_writer(output, recording, rate, notes)
        _write(pairs, recording, writer, outcome, watcher)
    tables = [each.table for each in (recording, source) if isinstance(each, recordings.TableRecording)]
    notes += dict.fromkeys(line for table in tables for line in table.notes)
    if report and watcher:
        watcher.page(outcome, primary, reference or primary, source).write(report)
    for line in notes:
        note(line)
    for line in _results(outcome) if source else _hum_results(outcome):
        say(line)


def _reference_rate(reference: Recording, given: float | None, sample_rate: float | None, primary_rate: float) -> float:
    from adaline.cli.recordings import sample_rate_of

    if given is None:
        return reference.sample_rate or sample_rate_of(reference, sample_rate, [], primary_rate)
    if reference.sample_rate not in (None, check_number("--reference-rate", given)):
        raise InputError(f"The reference's own rate is {reference.sample_rate:.10g} Hz. Leave out --reference-rate.")
    return given


def _without_echo(primary: Recording, reference: Recording, reference_rate: float, outcome: Outcome) -> Pairs:
    from adaline.signals.echo.offline import cancel_blocks

    return cancel_blocks(primary.blocks, reference.blocks, outcome, reference_rate, (primary.length, reference.length))


def _without_hum(primary: Recording, mains: float | None, outcome: Outcome) -> Pairs:
    from adaline.signals.hum.removal import hum_blocks

    return hum_blocks(primary.blocks, mains, outcome)


def _write(
    pairs: Pairs,
    primary: Recording,
    writer: AbstractContextManager[Write],
    outcome: Outcome,
    watch: Callable[[np.ndarray, np.ndarray], None] | None,
) -> None:
    """Stream the cleaned blocks to `writer`. `watch` sees each block before and after."""
    from adaline.signals.streams import drain

    with writer as write, progress("Cancelling") as update:

        def store(_: np.ndarray, after: np.ndarray) -> None:
            write(after)
            update((outcome.samples + len(after)) / primary.length if primary.length else None)

        drain(pairs, outcome, store, watch)
        if not outcome.samples:
            raise InputError("The primary has no samples.")


def _results(outcome: Outcome) -> Iterator[str]:
    yield f"Reduction: {round(outcome.reduction_db, 1) + 0.0} dB"
    if outcome.delay is not None and outcome.taps is not None:
        delay, length = (1000 * samples / outcome.sample_rate for samples in (outcome.delay, outcome.taps))
        yield f"Delay: {delay:.1f} ms. Filter length: {length:.0f} ms."


def _hum_results(outcome: Outcome) -> Iterator[str]:
    if outcome.mains is not None:
        yield f"Hum at {outcome.mains:g} Hz. The height of each line above the spectrum beside it:"
    for frequency, before, after in outcome.lines:
        remark = " (left alone)" if abs(before - after) < 0.1 else ""
        yield f"{frequency:6g} Hz: {before:5.1f} dB before, {after:5.1f} dB after{remark}"
