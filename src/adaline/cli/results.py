"""A model and its figures, as text for people or as JSON."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from adaline._common.options import as_flag
from adaline._common.text import counted, display_width, listing, printable
from adaline.cli.terminal import note, say

_MOST_FEATURES, _LARGEST_FEATURES, _MOST_NEURONS = 20, 12, 6


def show(summary: dict[str, Any], as_json: bool, with_weights: bool = True) -> None:
    """The figures come first, then the weights, and then the notes, the most urgent at their top."""
    from adaline.tables.summary import spelled

    summary = spelled(summary, as_flag)
    if as_json:
        print(json.dumps(summary))
    else:
        _show_figures(summary)
        if with_weights:
            say()
            if "effects" in summary:
                _show_effects(summary["effects"])
            if not summary.get("expansion", {}).get("features"):  # those of curves and pairs mean little one by one
                show_weights(summary)
    sys.stdout.flush()
    lines = [*summary["notes"], *summary["decisions"]]
    for line in [""] * bool(lines and sys.stdout.isatty()) + lines:
        note(line)


def _show_figures(summary: dict[str, Any]) -> None:
    from adaline.tables.wording import method_lines, quality_lines

    classes = summary.get("classes")
    size = f"{counted(summary['rows'], 'row')}, {counted(len(summary['features']), 'feature')}"
    if classes is None:
        say(f"Regression of '{summary['target']}': {size}")
    elif len(classes) == 2:
        say(f"Two classes of '{summary['target']}', {classes[1]} (1) against {classes[0]} (0): {size}")
    else:
        say(f"{len(classes)} classes of '{summary['target']}' ({listing(classes, 6)}): {size}")
    say()
    lines = quality_lines(summary, classes)
    if cv := summary.get("cv"):
        heading = ("", "Training rows", f"Held out, {cv['folds']} {'ordered ' * cv['ordered']}folds")
        held_out = {name: value for name, value, _ in quality_lines(cv, classes)}
        show_aligned([heading, *((name, value, held_out.get(name, "")) for name, value, _ in lines)], left=3)
        say()
        lines = []
    rows = [(name, f"{value} ({remark})" if remark else value) for name, value, remark in lines + method_lines(summary)]
    show_aligned(rows, left=2)


def _show_effects(effects: list[dict[str, Any]]) -> None:
    shown = effects[:_MOST_FEATURES]
    say("Columns and interactions, ranked by the standard deviation of what each adds to the output:")
    exponent = int(f"{shown[0]['effect']:e}".partition("e")[2])
    style = f".{max(0, 3 - exponent)}f" if -5 < exponent < 12 else ".3e"  # four digits of the largest
    show_aligned([(own["name"], own["kind"], f"{own['effect']:{style}}") for own in shown], left=2, indent="  ")
    if len(shown) < len(effects):
        say(f"  … and {len(effects) - len(shown):,} more; --json gives them all.")
    say()


def show_weights(summary: dict[str, Any]) -> None:
    several = isinstance(summary["bias"], list)
    bias, weights = (summary["bias"], summary["weights"]) if several else ([summary["bias"]], [summary["weights"]])
    if len(bias) > _MOST_NEURONS:
        say(f"  {len(bias):,} neurons; --json or --model gives their weights.")
        return
    names, shown = summary["features"], list(range(len(summary["features"])))
    if len(names) > _MOST_FEATURES:
        effects = [max(abs(own[i]) for own in weights) * std for i, std in enumerate(summary["std"])]
        shown = sorted(shown, key=lambda i: -effects[i])[:_LARGEST_FEATURES]
        say(f"The {len(shown)} largest weights, ranked by weight × standard deviation of the feature:")
    rows = [["", *summary["neurons"]] if several else ["", "weight"], ["(bias)", *map(number, bias)]]
    show_aligned(rows + [[names[i], *(number(own[i]) for own in weights)] for i in shown], indent="  ")
    if len(shown) < len(names):
        say(f"  … and {len(names) - len(shown):,} more; --json or --model gives them all.")


def number(value: float) -> str:
    return f"{value:.6f}" if value == 0 or 1e-3 <= abs(value) < 1e7 else f"{value:.4e}"


def show_aligned(rows: Sequence[Sequence[str]], left: int = 1, indent: str = "") -> None:
    """The first `left` columns are set to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (cell + gap if i < left else gap + cell for i, (cell, gap) in enumerate(zip(row, gaps, strict=True)))
        say((indent + "  ".join(padded)).rstrip())
