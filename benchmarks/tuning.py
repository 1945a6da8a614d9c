"""alpha="auto" against scikit-learn's RidgeCV, and calibration against CalibratedClassifierCV."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import sklearn
from harness import Row, best_time, first_and_later, show
from machine import gram_seconds
from samples import shape
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.metrics import log_loss

from adaline import AdalineClassifier, AdalineRegressor

NEW_ROWS = 5_000
ALPHAS = np.logspace(-3, 6, 10)  # one a decade; Adaline tries four
WIDE_GRID = {"`RidgeCV`, 10 alphas": partial(RidgeCV, ALPHAS)}
DEFAULT_GRID = {"`RidgeCV`, its default 3 alphas": RidgeCV}  # these end at 10, which is too low where a penalty matters


def noisy(rows: int, features: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Training and new rows. The features are standardised already, which spares the peers a scaler."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows + NEW_ROWS, features))
    y = x @ random.normal(size=features) / features**0.5 + 2 * random.normal(size=len(x))
    return x[:rows], y[:rows], x[rows:], y[rows:]


def penalty(rows: int, features: int, peers: dict[str, Callable[[], RidgeCV]], goal: float = 2) -> Iterator[Row]:
    x, y, new_x, new_y = noisy(rows, features)
    seconds, model, later = first_and_later(partial(AdalineRegressor(alpha="auto").fit, x, y))
    products = x.T @ x if rows > features else x @ x.T
    limit = gram_seconds(x) + (best_time(partial(np.linalg.eigh, products), 0.3)[0] if model.alpha_ else 0)
    for name, kind in peers.items():
        peer_seconds, peer = best_time(partial(kind().fit, x, y), least=2)
        ours, theirs = model.score(new_x, new_y), peer.score(new_x, new_y)
        assert ours > theirs - 0.01
        remark = f"alpha {model.alpha_:g}; held-out R² {ours:.3f} against {theirs:.3f}"
        remark += f"; {later}" * bool(later)
        yield Row(f'`alpha="auto"`, {shape(rows, features)}', seconds, name, peer_seconds, goal, limit, remark)


def calibration(rows: int, features: int, classes: int) -> Row:
    x, y, new_x, new_y = noisy(rows, features)
    cuts = np.quantile(y, np.arange(1, classes) / classes)
    y, new_y = np.digitize(y, cuts), np.digitize(new_y, cuts)
    seconds, model, _ = first_and_later(partial(AdalineClassifier(calibrate=True).fit, x, y))
    peer_seconds, peer = best_time(partial(CalibratedClassifierCV(RidgeClassifier(), cv=2).fit, x, y), least=2)
    ours, theirs = (log_loss(new_y, fitted.predict_proba(new_x)) for fitted in (model, peer))
    assert ours < theirs + 0.005
    job = f"`calibrate=True`, {shape(rows, features)}, {classes} classes"
    remark = f"held-out log loss {ours:.3f} against {theirs:.3f}"
    return Row(job, seconds, "`CalibratedClassifierCV`, 2 folds", peer_seconds, remark=remark)


def run() -> Iterator[Row]:
    with sklearn.config_context(assume_finite=True):
        yield from penalty(200_000, 70, WIDE_GRID | DEFAULT_GRID, goal=25)
        for size in ((10_000, 800), (2_000, 300), (300, 5_000)):  # here a penalty matters
            yield from penalty(*size, WIDE_GRID)
        yield calibration(200_000, 70, 2)
        yield calibration(20_000, 50, 5)


if __name__ == "__main__":
    show(run())
