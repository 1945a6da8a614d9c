"""The one set of training options that every front fills in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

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
        check_choice(option("solver"), self.solver, SOLVERS)
        check_choice(option("multiclass"), self.multiclass, MULTICLASS)
        check_choice(option("on_divergence"), self.on_divergence, get_args(OnDivergence))
        for switch in ("standardize", "fit_intercept", "shuffle", "record_weights", "calibrate"):
            check_choice(option(switch), getattr(self, switch), (True, False))
        if not (isinstance(self.alpha, str) and self.alpha == "auto"):
            check_number(f"{option('alpha')}, unless it is 'auto',", self.alpha, zero=True)
        if self.learning_rate is not None:
            check_number(option("learning_rate"), self.learning_rate)
        if self.batch_size is not None:
            check_count(option("batch_size"), self.batch_size)
        if self.epochs is not None:
            check_count(option("epochs"), self.epochs)
            if self.epochs > MAX_EPOCHS:
                raise InputError(
                    f"{self.epochs:,} epochs are more than the limit of {MAX_EPOCHS:,}. "
                    "The exact solver goes straight to where they would end."
                )
        if isinstance(self.init, str):
            check_choice(f"{option('init')}, unless it is a list of numbers,", self.init, ("zeros", "random"))
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator | None):
            check_count(option("random_state"), self.random_state, 0)
        if isinstance(self.class_weight, Mapping):
            for weight in self.class_weight.values():
                check_number("A class weight", weight, zero=True)
        else:
            check_choice(f"{option('class_weight')}, unless it is a dict,", self.class_weight, (None, "balanced"))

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
