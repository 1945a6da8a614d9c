"""The one set of training options that every front fills in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from adaline._common.limits import MAX_EPOCHS
from adaline._common.options import option
from adaline._common.validation import check_choice, check_count, check_number
from adaline.errors import InputError
from adaline.linear.solvers.registry import SolverName

Init: TypeAlias = Literal["zeros", "random"] | Sequence[float] | Sequence[Sequence[float]] | np.ndarray | None
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"  # quoted: predicting needs no np.random
OnDivergence: TypeAlias = Literal["raise", "warn"]
MulticlassName: TypeAlias = Literal["auto", "pairs", "rest"]

SOLVERS, MULTICLASS = get_args(SolverName), get_args(MulticlassName)
_CHOICES = {"solver": SOLVERS, "multiclass": MULTICLASS, "on_divergence": get_args(OnDivergence)}
_RANDOM_START = 0.5  # random start weights are uniform within this of 0, as in the lecture example


@dataclass(frozen=True)
class Settings:
    """Checked when it is made. The estimators' docstrings describe each field."""

    solver: SolverName = "auto"
    learning_rate: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    alpha: float | Literal["auto"] = 0.0
    standardize: bool = True
    fit_intercept: bool = True
    init: Init = None
    shuffle: bool = True
    random_state: Seed = None
    record_weights: bool = False
    class_weight: Mapping[int, float] | Literal["balanced"] | None = None  # by class code
    multiclass: MulticlassName = "auto"
    on_divergence: OnDivergence = "raise"
    calibrate: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not getattr(Settings, name):  # a default needs no check
                _check(name, value)

    @property
    def method(self) -> str:
        """The solver, with "auto" worked out."""
        if self.solver != "auto":
            return self.solver
        if self.batch_size is not None:
            return "online"
        return "exact" if self.learning_rate is None and self.epochs is None and self.init is None else "batch"

    def random(self) -> "np.random.Generator":
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31 - 1))
        return np.random.default_rng(self.random_state)

    def start(self, neurons: int, features: int) -> np.ndarray:
        """Start weights, neurons × (1 + features) with the bias first."""
        shape = (neurons, 1 + features)
        if self.init is None or isinstance(self.init, str):
            start = np.zeros(shape)
            if self.init == "random":
                start = self.random().uniform(-_RANDOM_START, _RANDOM_START, shape)
                start[:, 0] *= self.fit_intercept
            return start
        try:
            given = np.atleast_2d(np.asarray(self.init, dtype=np.float64))
        except (TypeError, ValueError):
            raise InputError(f"The start weights must be numbers, not {self.init!r}.") from None
        if not self.fit_intercept and given.shape[-1] == features:
            given = np.insert(given, 0, 0.0, axis=-1)
        if given.shape not in (shape, (1, 1 + features)):
            raise InputError(
                f"The start weights must be {1 + features} numbers, the bias and then a weight for each of "
                f"{features} features; got {' × '.join(map(str, np.shape(self.init)))}."
            )
        if not np.isfinite(given).all():
            raise InputError("The start weights must be finite numbers.")
        if not self.fit_intercept and given[:, 0].any():
            raise InputError("With no intercept, the start bias must be 0.")
        return np.broadcast_to(given, shape).copy()


def _check(name: str, value: Any) -> None:
    match name:
        case "alpha":
            if not (isinstance(value, str) and value == "auto"):
                check_number(f"{option(name)}, unless it is 'auto',", value, zero=True)
        case "learning_rate":
            check_number(option(name), value)
        case "batch_size":
            check_count(option(name), value)
        case "epochs":
            if check_count(option(name), value) > MAX_EPOCHS:
                raise InputError(
                    f"{value:,} epochs are more than the limit of {MAX_EPOCHS:,}. "
                    "The exact solver goes straight to where they would end."
                )
        case "init":
            if isinstance(value, str):
                check_choice(f"{option(name)}, unless it is a list of numbers,", value, ("zeros", "random"))
        case "random_state":
            if not isinstance(value, (np.random.RandomState, np.random.Generator)):
                check_count(option(name), value, 0)
        case "class_weight" if isinstance(value, Mapping):
            for weight in value.values():
                check_number("A class weight", weight, zero=True)
        case "class_weight":
            check_choice(f"{option(name)}, unless it is a dict,", value, (None, "balanced"))
        case _:
            check_choice(option(name), value, _CHOICES.get(name, (True, False)))
