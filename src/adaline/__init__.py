"""ADALINE, Widrow and Hoff's adaptive linear neuron."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaline.errors import DivergenceError as DivergenceError
    from adaline.errors import InputError as InputError
    from adaline.signals.cancelling import cancel as cancel
    from adaline.signals.filter import AdaptiveFilter as AdaptiveFilter
    from adaline.signals.hum import remove_hum as remove_hum

# Imported on first use, so that the command line never pays for scikit-learn or Numba.
_HOMES = {
    "AdaptiveFilter": "signals.filter",
    "DivergenceError": "errors",
    "InputError": "errors",
    "cancel": "signals.cancelling",
    "remove_hum": "signals.hum",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("adaline.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'adaline' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"adaline.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "plot"]
