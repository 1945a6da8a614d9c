"""ADALINE, Widrow and Hoff's adaptive linear neuron."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaline.errors import DivergenceError as DivergenceError
    from adaline.errors import InputError as InputError
    from adaline.estimators.classifier import AdalineClassifier as AdalineClassifier
    from adaline.estimators.regressor import AdalineRegressor as AdalineRegressor
    from adaline.signals.cancelling import cancel as cancel
    from adaline.signals.filter import AdaptiveFilter as AdaptiveFilter
    from adaline.signals.hum import remove_hum as remove_hum
    from adaline.signals.hum import track_hum as track_hum
    from adaline.table_model import TableModel as TableModel
    from adaline.table_model import load as load
    from adaline.table_training import train_table as train_table
    from adaline.textbook import Adaline as Adaline
    from adaline.textbook import standardize as standardize

# Imported on first use, so that the command line never pays for scikit-learn or Numba.
_HOMES = {
    "Adaline": "textbook",
    "standardize": "textbook",
    "AdalineClassifier": "estimators.classifier",
    "AdalineRegressor": "estimators.regressor",
    "TableModel": "table_model",
    "load": "table_model",
    "train_table": "table_training",
    "AdaptiveFilter": "signals.filter",
    "DivergenceError": "errors",
    "InputError": "errors",
    "cancel": "signals.cancelling",
    "remove_hum": "signals.hum",
    "track_hum": "signals.hum",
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
