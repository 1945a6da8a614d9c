"""Options that several commands share. Each group reaches the command as one object."""

from collections.abc import Callable
from functools import wraps
from pkgutil import resolve_name
from typing import Any

import click

from adaline._common.options import Repeated

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _group(keyword: str, maker: str, options: dict[str, dict[str, Any]]) -> Decorator:
    """`maker` names a class, which is imported only once a command runs."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def gathered(**values: Any) -> Any:
            keys = (flag.split("/")[0].lstrip("-").replace("-", "_") for flag in options)
            chosen = resolve_name(maker)(**{key: values.pop(key) for key in keys})
            return command(**values, **{keyword: chosen})

        for flag, attributes in reversed(options.items()):
            click.option(flag, **attributes)(gathered)
        return gathered

    return decorate


def column_list(help: str, metavar: str = "COLS") -> dict[str, Any]:
    """The attributes of a list option. Given several times, its lists add up."""
    return {
        "metavar": metavar,
        "multiple": True,
        "callback": lambda _context, _option, given: Repeated(given) if given else None,
        "help": help,
    }


reader_options = _group(
    "reading",
    "adaline.tables.readers.options:ReadOptions",
    {
        "--na": {
            "metavar": "TOKEN",
            "multiple": True,
            "help": "Text that marks a missing value, such as -999. May be repeated.",
        },
        "--encoding": {"metavar": "E", "help": "The text encoding, if not UTF-8: cp1252, cp932, utf-16…"},
        "--sep": {"metavar": "S", "help": "The separator: a character, 'tab' or 'space'."},
        "--decimal": {"metavar": "D", "help": "The decimal mark: '.' or ','."},
        "--skip-rows": {
            "metavar": "N",
            "type": int,
            "default": 0,
            "help": "The number of lines to skip at the top, counting blank ones.",
        },
        "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
        "--sheet": {"metavar": "S", "help": "The sheet of a workbook, by name or position."},
    },
)

column_options = _group(
    "columns",
    "adaline.tables.options:ColumnOptions",
    {
        "--target": {
            "metavar": "COL",
            "help": "The column to learn, by name or position. Default: the last.",
        },
        "--features": column_list("The columns to learn from, comma-separated."),
        "--drop": column_list("Columns to leave out."),
        "--categorical": column_list("Columns of numbers or dates to treat as categories."),
        "--weight": {"metavar": "COL", "help": "A column of row weights. A row of weight 2 counts twice."},
        "--classes": column_list("Use only the rows of these classes.", "A,B"),
        "--positive": {"metavar": "LABEL", "help": "Of two classes, the one whose target is 1."},
        "--task": {
            "type": click.Choice(["classify", "regress"]),
            "help": "Default: classify if the target is text or has two values; otherwise regress.",
        },
        "--missing": {
            "type": click.Choice(["mean", "drop", "error"]),
            "default": "mean",
            "help": "For a missing value: fill and flag it (default), skip the row, or stop.",
        },
        "--date-order": {
            "type": click.Choice(["dmy", "mdy", "ymd"]),
            "help": "The order of day, month and year, if all dates are as ambiguous as 03/04/21.",
        },
    },
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
report_option = click.option("--report", metavar="FILE.html", help="Save the figures and plots as one web page.")
