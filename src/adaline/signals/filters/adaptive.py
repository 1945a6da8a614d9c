"""The adaptive filter: an ADALINE fed from a delay line."""

import copy
from typing import Any, NoReturn

import numpy as np
from numpy import empty, ndarray  # looking these up in np would add 5% to a call with a short block
from numpy.typing import ArrayLike

from adaline._common.options import option
from adaline._common.text import counted
from adaline._common.validation import check_choice, check_count, check_number
from adaline.errors import InputError
from adaline.signals.filters import checks
from adaline.signals.filters.guard import TOLERANCE
from adaline.signals.filters.rules import MOST_WEIGHTS, RULES, Kernel, RuleName, bind
from adaline.signals.filters.state import DONE, OUT_OF_RANGE, STATE, Rule, Setup
from adaline.signals.samples import as_columns, as_samples

MOST_HISTORY = 2**27

_MEMORY_TAPS, _LEAST_MEMORY = 100, 1000  # samples that `rls` remembers by default; its excess error is then 0.5%


class AdaptiveFilter:
    """A filter that learns to turn a reference signal into a desired one.

    With ``u`` the last `taps` samples of the reference, ``output = wᵀu`` and ``error = desired − output``.

    Parameters
    ----------
    taps : int
        The length of the filter, for each reference channel.
    step : float, optional
        As in ``w += step·e·conj(u)``. With none, the step is automatic: the filter learns as fast as with a large
        step, settles far lower, and holds still while the wanted signal is loud.
    rule : {"nlms", "lms", "block", "rls"}
        ``nlms`` divides the step by ``‖u‖² + epsilon``. ``block`` steps once a block, divided by the power in each
        frequency bin, and is the quickest for long filters. ``rls`` is recursive least squares: it has no step,
        needs the fewest samples, costs taps² for each, and takes at most 1,024 weights.
    epsilon : float, optional
        With none, it follows the signals' running power. For ``rls``, the inverse correlation matrix starts as
        ``I / epsilon``.
    weights : array-like of shape (taps,) or (taps, channels), optional
        The weights to start from, newest sample first. By default zeros.
    forgetting : float, optional
        For ``rls``: the share of its weight that a past sample keeps with each new one. By default the filter
        remembers ``100·taps`` samples, and at least 1,000.
    secondary_path : array-like of shape (length,), optional
        For filtered-x with ``lms`` or ``nlms``: the impulse response from the output to where the error is measured,
        so that ``error = desired − path * output``.
    leakage : float
        The share of every weight that is lost with each sample.
    record_weights : bool or int
        Keep the weights after every sample, or every so many samples, in `weight_history`.

    Examples
    --------
    >>> import numpy as np
    >>> import adaline
    >>> reference = np.random.default_rng(0).normal(size=1000)
    >>> desired = np.convolve(reference, [0.5, -0.3, 0.1])[:1000]
    >>> f = adaline.AdaptiveFilter(taps=3)
    >>> output, error = f.process(reference, desired)
    >>> f.weights.round(3)
    array([ 0.5, -0.3,  0.1])
    """

    # Once set, vectors of this type and with these strides go to this kernel with no further checks.
    _plain_dtype: np.dtype | None
    _plain_strides: tuple[int]
    _plain_kernel: Kernel

    def __init__(
        self,
        taps: int,
        step: float | None = None,
        rule: RuleName = "nlms",
        epsilon: float | None = None,
        *,
        weights: ArrayLike | None = None,
        forgetting: float | None = None,
        secondary_path: ArrayLike | None = None,
        leakage: float = 0.0,
        record_weights: bool | int = False,
    ) -> None:
        check_choice(option("rule"), rule, tuple(RULES))
        self._rule_name, self._entry = rule, RULES[rule]
        self._taps = check_count(option("taps"), taps, 1, MOST_WEIGHTS)
        checks.check_size(self._rule_name, self._taps, 1)
        every = int(record_weights) if isinstance(record_weights, bool) else record_weights
        self._record_every = check_count(option("record_weights"), every, 0)
        checks.check_applies(self._rule_name, "forgetting", forgetting)
        checks.check_applies(self._rule_name, "secondary_path", secondary_path)
        self._path = None if secondary_path is None else checks.finite_vector(secondary_path, "secondary path")
        self._state = state = np.zeros(1, STATE)
        self._waiting_weights: np.ndarray | None = None
        self._rule: Rule | None = None  # made once the first samples show their type
        state["epsilon"] = -1 if epsilon is None else check_number(option("epsilon"), epsilon, zero=rule != "rls")
        state["keep"] = 1 - check_number(option("leakage"), leakage, zero=True, most=1)
        state["forgetting"] = 1 - 1 / max(_MEMORY_TAPS * taps, _LEAST_MEMORY)
        state["weighted"] = forgetting is None and epsilon is None
        if forgetting is not None:
            state["forgetting"] = check_number(option("forgetting"), forgetting, most=1)
        state["learning"], self.step = True, step
        self._start = None if weights is None else checks.checked_weights(weights, self._taps)
        self.reset()

    def __copy__(self) -> "AdaptiveFilter":
        return copy.deepcopy(self)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_plain_dtype": None, "_plain_kernel": None}  # machine code cannot be pickled

    @property
    def taps(self) -> int:
        """The length of the filter, for each reference channel."""
        return self._taps

    @property
    def rule(self) -> RuleName:
        """The name of the update rule."""
        return self._rule_name

    @property
    def step(self) -> float | None:
        """The step, or None for automatic. It may be changed between calls."""
        return self._step

    @step.setter
    def step(self, step: float | None) -> None:
        checks.check_applies(self._rule_name, "step", step)
        self._step = None if step is None else check_number(option("step"), step, zero=True)
        state, entry = self._state, self._entry
        switched = self._rule is not None and (step is None) != (state["step"][0] < 0)
        weights = self.weights if switched else None
        state["step"], state["tolerance"] = -1 if step is None else step, 0
        if step is None and ("step" in entry.settings or state["epsilon"] < 0):
            state["tolerance"] = TOLERANCE
        elif step and step < entry.guarded_below and state["epsilon"] < 0 and self._path is None:
            # Room for the excess error that this step causes by itself, twice over.
            state["tolerance"] = TOLERANCE + 2 * step / (2 - step)
        if weights is not None:
            self.weights, self._plain_dtype = weights, None

    @property
    def frozen(self) -> bool:
        """Set it to filter without learning, and still get the error."""
        return not self._state["learning"][0]

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._state["learning"] = not frozen

    @property
    def weights(self) -> np.ndarray:
        """A copy of the weights, newest sample first: shape (taps,), or (taps, channels) if the reference has two axes.

        Assign to it to replace them. The delay line stays as it is.
        """
        if self._rule is not None:
            return self._rule.get_weights().reshape(self._taps, *self._channel_shape)
        return np.zeros(self._taps) if self._waiting_weights is None else self._waiting_weights.copy()

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        array = checks.checked_weights(weights, self._taps)
        if self._rule is None:
            self._waiting_weights = array
            return
        if array.size != self.weights.size:
            raise InputError(f"The weights must have shape {self.weights.shape}, not {array.shape}.")
        self._refuse_complex(array)
        self._rule.set_weights(as_columns(array))

    @property
    def weight_history(self) -> np.ndarray:
        """The recorded weights since the last reset: shape (records, taps) or (records, taps, channels)."""
        return np.array(self._history).reshape(-1, *self.weights.shape)

    @property
    def record_weights(self) -> int:
        """The number of samples between the rows of `weight_history`; 0 if none are recorded."""
        return self._record_every

    def reset(self) -> None:
        """Return to the start weights, and forget the delay line, the history and the signals' type."""
        settings = ["step", "epsilon", "keep", "forgetting", "weighted", "tolerance", "learning"]
        previous, self._state = self._state, np.zeros(1, STATE)
        self._state[settings] = previous[settings]
        self._rule = None
        self._waiting_weights, self._dtype, self._samples = self._start, np.dtype(float), 0
        self._channel_shape: tuple[int, ...] = ()
        self._history: list[np.ndarray] = []
        self._plain_dtype = None

    def process(
        self, reference: ArrayLike, desired: ArrayLike | None = None, *, constellation: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Filter and learn from the next samples. Any chunking gives the same result.

        Parameters
        ----------
        reference : array-like of shape (samples,) or (samples, channels)
            The first samples fix the type: float32 and complex64 are kept, integers become float64.
        desired : array-like of shape (samples,)
        constellation : array-like of shape (points,), optional
            In place of `desired`, for a decision-directed equaliser: the point nearest to each output is its desired
            value. Train on known symbols first, or give start weights.

        Returns
        -------
        output, error : ndarray of shape (samples,)
            The filtered reference, and ``desired − output``.

        Raises
        ------
        InputError
            The filter is then as it was before the call.
        DivergenceError
            The filter is then reset.
        """
        # Short blocks of a running stream must not pay for checks that they plainly pass, nor for a call of `_run`.
        if (
            type(reference) is type(desired) is ndarray
            and reference.dtype is (dtype := desired.dtype) is self._plain_dtype
            and reference.strides == desired.strides == self._plain_strides
            and len(reference) == (count := len(desired))
            and constellation is None
        ):
            outputs, errors = empty(count, dtype), empty(count, dtype)
            if (status := self._plain_kernel(reference, desired, outputs, errors)) != DONE:
                self._fail(status, reference, desired, errors)
            self._samples += count
            return outputs, errors
        if (desired is None) == (constellation is None):
            raise InputError("Give either a desired signal or a constellation.")
        reference = as_samples(reference, "reference")
        if constellation is None:
            return self._process_checked(reference, as_samples(desired, "desired signal"), None)
        if self._path is not None:
            raise InputError("A constellation cannot be used with a secondary path.")
        return self._process_checked(reference, None, checks.finite_vector(constellation, "constellation"))

    def filter(self, reference: ArrayLike) -> np.ndarray:
        """Filter the next samples with the present weights, and learn nothing. The delay line carries over.

        Parameters
        ----------
        reference : array-like of shape (samples,) or (samples, channels)

        Returns
        -------
        ndarray of shape (samples,)
        """
        samples = as_samples(reference, "reference")
        frozen, self.frozen = self.frozen, True
        try:  # a frozen filter ignores the desired signal, so one that is at hand spares a long array of zeros
            return self._process_checked(samples, samples if samples.ndim == 1 else None, None)[0]
        finally:
            self.frozen = frozen

    def _process_checked(
        self, reference: np.ndarray, desired: np.ndarray | None, points: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        desired = np.zeros(len(reference), reference.dtype) if desired is None else desired
        checks.check_shapes(reference, desired)
        channels = as_columns(reference).shape[1]
        dtype = self._working_type(reference, desired, points, channels)
        with np.errstate(over="ignore"):
            reference, desired = np.ascontiguousarray(reference, dtype), np.asarray(desired, dtype).ravel()
        checks.check_size(self._rule_name, self._taps, channels)
        every, size = self._record_every, self._taps * channels
        if every and (self._samples + len(desired)) // every * size > MOST_HISTORY:
            raise InputError(
                f"The weight history would pass {MOST_HISTORY:,} values. Raise {option('record_weights')}."
            )
        if not len(desired):
            return desired.copy(), desired.copy()
        if every:  # the kernel would see a bad sample only after learning from the pieces before it
            checks.check_range(reference, desired)
        if self._rule is None:
            self._dtype, self._channel_shape = dtype, reference.shape[1:]
            self._rule = self._entry.make(Setup(self._taps, channels, dtype, self._path), self._state)
            if self._waiting_weights is not None:
                self._rule.set_weights(as_columns(self._waiting_weights))
        kernel = bind(dtype, *self._rule.kernel(None if points is None else points.astype(dtype)))
        if every:
            return self._run_recording(kernel, reference, desired)
        if points is None and not self._channel_shape:
            self._plain_dtype, self._plain_strides, self._plain_kernel = np.dtype(dtype.char), (dtype.itemsize,), kernel
        return self._run(kernel, reference, desired)

    def _working_type(
        self, reference: np.ndarray, desired: np.ndarray, points: np.ndarray | None, channels: int
    ) -> np.dtype:
        if self._rule is None:
            weights = self._waiting_weights
            if weights is not None and channels != (given := as_columns(weights).shape[1]):
                raise InputError(f"The reference has {counted(channels, 'channel')}, but the weights are for {given}.")
            single = reference.dtype.char in "efF" and desired.dtype.char in "efF"
            is_complex = _any_complex(reference, desired, points, weights, self._path)
            return np.dtype(("F" if single else "D") if is_complex else ("f" if single else "d"))
        self._refuse_complex(reference, desired, points)
        if (channels,) != (before := self._channel_shape or (1,)):
            raise InputError(f"The reference has {counted(channels, 'channel')}, but had {before[0]} before.")
        return self._dtype

    def _refuse_complex(self, *arrays: np.ndarray | None) -> None:
        if self._dtype.kind != "c" and _any_complex(*arrays):
            raise InputError("This filter began on real signals. Reset it before passing complex numbers.")

    def _run_recording(
        self, kernel: Kernel, reference: np.ndarray, desired: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        results, start, every = np.empty((2, len(desired)), self._dtype), 0, self._record_every
        while start < len(desired):
            piece = slice(start, start := start + every - self._samples % every)
            results[:, piece] = self._run(kernel, reference[piece], desired[piece])
            if self._samples % every == 0:
                self._history.append(self.weights)
        return results[0], results[1]

    def _run(self, kernel: Kernel, reference: np.ndarray, desired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, errors = np.empty_like(desired), np.empty_like(desired)
        if (status := kernel(reference.ravel(), desired, outputs, errors)) != DONE:
            self._fail(status, reference, desired, errors)
        self._samples += len(desired)
        return outputs, errors

    def _fail(self, status: int, reference: np.ndarray, desired: np.ndarray, errors: np.ndarray) -> NoReturn:
        """A kernel has refused the samples, or stopped because learning diverged."""
        assert self._rule is not None
        if status == OUT_OF_RANGE:
            if not self._samples:  # refused samples must not fix the type
                weights = self._waiting_weights
                self.reset()
                self._waiting_weights = weights
            checks.check_range(reference, desired)
        sample, stable = self._samples + status, self._rule.stable_step()
        if self._path is not None:  # the path's delay lets the steps pile up before their effect is heard
            stable /= 1 + 2 * len(self._path) / self._taps
        self.reset()
        raise checks.divergence(sample, self._step, stable, errors[: status + 1])


def _any_complex(*arrays: np.ndarray | None) -> bool:
    return any(array is not None and array.dtype.kind == "c" for array in arrays)
