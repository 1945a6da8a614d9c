"""Checked reading of the fields of a JSON document."""

from typing import Any

from adaline.errors import InputError

NULL = type(None)


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise InputError(fault)


def field(holder: Any, key: str, *kinds: type) -> Any:
    require(
        isinstance(holder, dict) and key in holder and type(holder[key]) in kinds,
        f"'{key}' is missing or of the wrong type",
    )
    return holder[key]


def choice(holder: Any, key: str, *choices: str | None) -> Any:
    value = field(holder, key, str, NULL)
    require(value in choices, f"'{key}' has the unknown value {value!r}")
    return value


def list_of(holder: Any, key: str, *kinds: type, optional: bool = False) -> Any:
    items = field(holder, key, list, *[NULL] * optional)
    require(all(type(item) in kinds for item in items or ()), f"'{key}' holds a value of the wrong type")
    return items


def numbers(holder: Any, key: str, count: int, optional: bool = False) -> Any:
    """A list of so many finite numbers."""
    items = list_of(holder, key, int, float, optional=optional)
    if items is None:
        return None
    require(len(items) == count, f"'{key}' has {len(items)} values, but needs {count}")
    require(all(abs(item) < 1e308 for item in items), f"'{key}' holds a number that is not finite")
    return [float(item) for item in items]
