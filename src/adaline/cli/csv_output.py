"""Tables that the commands write. Users' text in them stays text in a spreadsheet."""

import io
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from adaline._common.outputs import is_stdout, output_stream
from adaline._common.text import printable

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def as_text(label: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    text = str(label).lower() if isinstance(label, bool) else str(label)
    formula = len(text) > 1 and text[0] in "=+-@\t\r" and not _PLAIN_NUMBER.fullmatch(text)
    return f"'{text}" if formula else text


def _made_safe_for(path: str | None) -> Callable[[Any], str]:
    return printable if is_stdout(path or "-") and sys.stdout.isatty() else as_text


def label_column(classes: Sequence[Any], path: str | None) -> Callable[[Any], pl.Series]:
    """A function from class codes to labels; −1 gives an empty cell."""
    return pl.Series([*map(_made_safe_for(path), classes), None], dtype=pl.String).gather


def text_column(cells: pl.Series, path: str | None) -> pl.Series:
    """Cells of a user's table, made as safe as labels."""
    doubtful = cells.filter(cells.str.contains(r"^[-=+@]|[^ -~]")).unique().to_list()
    return cells.replace(doubtful, list(map(_made_safe_for(path), doubtful))) if doubtful else cells


@contextmanager
def csv_writer(path: str | None) -> Iterator[Callable[[Mapping[str, Any]], None]]:
    """Yield a function that appends columns to a file, which appears once it is whole, or to standard output."""
    with output_stream(path or "-") as stream:
        first = True

        def write(columns: Mapping[str, Any]) -> None:
            nonlocal first
            frame = pl.DataFrame({as_text(name): values for name, values in columns.items()}, nan_to_null=True)
            # An empty line would be dropped by most readers, and every later row would shift.
            empty = '""' if frame.width == 1 else ""
            frame.write_csv(text := io.BytesIO(), include_header=first, null_value=empty)
            stream.write(text.getbuffer())
            first = False

        yield write
