"""The lines of a file that are no rows of its table, and why."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

ABOVE, UNDER_HEADER, BELOW = "above the table", "units or notes under the header", "below the table"
BLANK, COMMENT, REPEATED, TOTALS = "blank", "comment", "repeated header", "totals"
HEADING = "heading or rule"
_MOST_LISTED = 12  # stretches of lines for one reason; the rest are counted


class Passed(NamedTuple):
    """A stretch of lines, both ends included."""

    first: int
    last: int
    reason: str


class PassedOver:
    """Collects stretches in the order of the file, in constant memory."""

    def __init__(self, stretches: Iterable[Passed] = ()) -> None:
        self._listed: dict[str, list[list[int]]] = {}
        self._more: dict[str, int] = {}
        self.add(stretches)

    def add(self, stretches: Iterable[Passed]) -> None:
        for first, last, reason in stretches:
            if last < first:
                continue
            listed = self._listed.setdefault(reason, [])
            if listed and listed[-1][1] + 1 == first:
                listed[-1][1] = last
            elif len(listed) < _MOST_LISTED:
                listed.append([first, last])
            else:
                self._more[reason] = self._more.get(reason, 0) + last + 1 - first

    def extend(self, later: PassedOver, shift: int) -> None:
        """Add the stretches of a later part of the file, whose line numbers are too low by `shift`."""
        for reason, listed in later._listed.items():
            self.add(Passed(first + shift, last + shift, reason) for first, last in listed)
        for reason, count in later._more.items():
            self._more[reason] = self._more.get(reason, 0) + count

    def notes(self, name: str, unit: str) -> list[str]:
        """One sentence, or none: "t.csv: passed over lines 1-3 (above the table); line 9 (comment)."."""
        parts = []
        for reason, listed in sorted(self._listed.items(), key=lambda item: item[1]):
            numbers = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in listed)
            more = f" and {self._more[reason]:,} more" if reason in self._more else ""
            parts.append(f"{unit}{'' if numbers.isdigit() else 's'} {numbers}{more} ({reason})")
        return [f"{name}: passed over {'; '.join(parts)}."] if parts else []
