"""Calibrated probabilities, against scikit-learn's calibration and logistic regression, and on noise."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adaline import InputError
from adaline.linear.calibration import Calibration, couple_pairs
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.train import train


def calibrated(x, y, weight=None, **options):
    return train(Rows.of(Block(x, y, weight), y.max() + 1), Settings(calibrate=True, **options)).model


def probabilities(model, x):
    return model.probabilities(model.outputs(x))


def logistic(rows, features=5, offset=0.0, seed=0):
    """Features, labels and their true probabilities."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features))
    truth = expit(2 * x[:, 0] - x[:, 1] + offset)
    return x, (random.random(rows) < truth).astype(int), truth


def test_two_classes_get_platt_scaling_of_leave_one_out_outputs():
    x, y, _ = logistic(80)
    outputs = cross_val_predict(LinearRegression(), x, y, cv=LeaveOneOut()) + (y - y.mean()) / 79
    positives = y.sum()
    soft = np.where(y, (positives + 1) / (positives + 2), 1 / (80 - positives + 2))
    platt = LogisticRegression(C=1e12, tol=1e-10)
    platt.fit(np.tile(outputs, 2)[:, None], np.repeat([1, 0], 80), np.append(soft, 1 - soft))
    expected = platt.predict_proba(LinearRegression().fit(x, y).predict(x)[:, None])
    assert probabilities(calibrated(x, y), x) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("rows", [3000, 200_000])
@pytest.mark.parametrize(
    "options", [{}, {"solver": "batch", "epochs": 3}, {"solver": "online", "epochs": 5, "random_state": 0}]
)
def test_a_rare_class_gets_its_true_probabilities_from_every_solver(rows, options):
    x, y, truth = logistic(rows, offset=-4)
    model = calibrated(x, y, **options)
    assert np.abs(probabilities(model, x)[:, 1] - truth).mean() < 0.7 / rows**0.5
    assert (model.decide(model.outputs(x)) == (truth > 0.5)).mean() > 0.985 and model.threshold < 0.45


def test_the_sample_does_not_depend_on_how_rows_fall_into_blocks(monkeypatch):
    x, y, _ = logistic(5000)
    monkeypatch.setattr("adaline.linear.tuning.sample._MOST_ROWS", 500)
    whole = calibrated(x, y)
    monkeypatch.setattr("adaline.linear.statistics.rows.part_rows", lambda *_: 333)
    assert probabilities(calibrated(x, y), x) == pytest.approx(probabilities(whole, x))


def test_heavy_rows_count_in_a_sample(monkeypatch):
    x, y, _ = logistic(20_000)
    weight = np.where(np.arange(20_000) % 200, 1.0, 150.5)
    y = np.where(weight > 1, np.arange(20_000) // 200 % 2, y)  # the heavy rows are noise
    whole = calibrated(x, y, weight)
    monkeypatch.setattr("adaline.linear.tuning.sample._MOST_ROWS", 2000)
    assert np.abs(probabilities(calibrated(x, y, weight), x) - probabilities(whole, x)).mean() < 0.015


@pytest.mark.parametrize("shape", [(60, 3), (60, 55), (60, 400), (3000, 4)])
@pytest.mark.parametrize("classes, multiclass", [(2, "auto"), (4, "pairs"), (4, "rest")])
@pytest.mark.parametrize("options", [{"alpha": "auto"}, {}, {"solver": "batch", "epochs": 30}])
def test_noise_scores_as_noise(shape, classes, multiclass, options):
    excess = []
    for seed in range(4):
        x = np.random.default_rng(seed).normal(size=(shape[0] + 400, shape[1]))
        y = np.arange(len(x)) % classes
        model = calibrated(x[400:], y[400:], multiclass=multiclass, **options)
        excess.append(log_loss(y[:400], probabilities(model, x[:400])) - np.log(classes))
    assert np.mean(excess) < 14 / (2 * shape[0]) + 0.005  # the price of 14 fitted numbers, and the test rows' luck


@pytest.mark.parametrize("classes, multiclass", [(2, "auto"), (3, "pairs"), (3, "rest")])
def test_the_mean_leverage_stands_in_for_each_rows_own_where_that_is_costly(classes, multiclass, monkeypatch):
    x, y, _ = logistic(900, features=150)
    y = np.where((x[:, 2] > 0.5) & (classes == 3), 2, y)
    exact = probabilities(calibrated(x, y, multiclass=multiclass), x)
    monkeypatch.setattr("adaline.linear.tuning.held_out._CHEAP_PASS", 0)
    assert 0 < np.abs(probabilities(calibrated(x, y, multiclass=multiclass), x) - exact).mean() < 0.005


@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_an_outlier_cannot_rule_out_a_class(multiclass):
    x, y = load_iris(return_X_y=True)
    model = calibrated(x, y, multiclass=multiclass)
    outputs = model.outputs(100 * x[:1])
    assert model.probabilities(outputs).min() == pytest.approx(1 / 151 / 3)


def test_skewed_outputs_get_a_second_slope():
    random = np.random.default_rng(0)
    x = random.lognormal(size=(4000, 1), sigma=1.5)
    y = (random.random(4000) < expit(2 * np.log(x[:, 0]))).astype(int)
    model = calibrated(x, y)
    straight = LogisticRegression(C=1e9).fit(x, y)
    assert log_loss(y, probabilities(model, x)) < log_loss(y, straight.predict_proba(x)) - 0.02
    assert model.probabilities(np.array([[model.threshold]]))[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_many_classes_come_close_to_logistic_regression(load, multiclass):
    x, y = load(return_X_y=True)
    x, new_x, y, new_y = train_test_split(x, y, test_size=0.5, stratify=y, random_state=0)
    model = calibrated(x, y, alpha="auto", multiclass=multiclass)
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(x, y)
    assert (model.decide(model.outputs(new_x)) == new_y).mean() > peer.score(new_x, new_y) - 0.03
    assert log_loss(new_y, probabilities(model, new_x)) < log_loss(new_y, peer.predict_proba(new_x)) + 0.06


def test_mixing_uncovers_a_class_between_two_others():
    y = np.arange(300) % 3
    x = (y + 0.15 * np.random.default_rng(0).normal(size=300))[:, None]
    model = calibrated(x, y, multiclass="rest")
    assert (model.multiclass.decide(model.outputs(x)) == y).mean() < 0.8
    assert (model.decide(model.outputs(x)) == y).mean() > 0.98


def test_too_many_classes_to_mix_get_a_temperature():
    random, y = np.random.default_rng(0), np.arange(1200) % 120
    x = random.normal(size=(120, 40))[y] + random.normal(size=(1200, 40))
    model = calibrated(x[:720], y[:720])
    chances = probabilities(model, x[720:])
    assert "mixing" not in model.calibration.to_json()
    assert chances.max(axis=1).mean() == pytest.approx((chances.argmax(axis=1) == y[720:]).mean(), abs=0.1)


@pytest.mark.parametrize("classes, multiclass", [(2, "auto"), (3, "pairs"), (3, "rest")])
def test_class_weights_still_move_the_decisions(classes, multiclass):
    x, y, _ = logistic(4000, offset=-4)
    y = np.where((y == 0) & (x[:, 2] > 0) & (classes == 3), 2, y)
    plain, balanced = (calibrated(x, y, multiclass=multiclass, class_weight=weight) for weight in (None, "balanced"))
    recalls = [(model.decide(model.outputs(x[y == 1])) == 1).mean() for model in (plain, balanced)]
    assert recalls[0] < 0.45 and recalls[1] > 2 * recalls[0]


@given(
    seed=st.integers(0, 9999),
    rows=st.integers(4, 30),
    features=st.sampled_from([1, 3, 40, 150]),
    classes=st.integers(2, 4),
    signal=st.sampled_from([0.0, 1.0, 1e6]),
    constant=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "multiclass": st.sampled_from(["pairs", "rest"]),
            "alpha": st.sampled_from(["auto", 0.0, 1e12]),
            "epochs": st.sampled_from([None, 2]),
            "class_weight": st.sampled_from([None, "balanced"]),
        }
    ),
)
@pytest.mark.filterwarnings("error")
def test_tiny_separable_and_constant_data_give_a_sound_map(seed, rows, features, classes, signal, constant, options):
    random = np.random.default_rng(seed)
    y = np.append(np.arange(classes), random.integers(0, classes, rows - classes))
    x = (random.normal(size=(rows, features)) + signal * y[:, None]) * (not constant)
    weight = np.append([1.0, 1.0], random.random(rows - 2) < 0.9)
    model = calibrated(x, y, weight, **options)
    outputs = model.outputs(np.vstack([x, 1e6 * random.normal(size=(3, features))]))
    chances = model.probabilities(outputs)
    assert (chances >= 0).all() and chances.sum(axis=1) == pytest.approx(1)
    assert chances[np.arange(len(chances)), model.decide(outputs)] == pytest.approx(chances.max(axis=1))
    reloaded = Calibration.from_json(json.loads(json.dumps(model.calibration.to_json())), model.multiclass)
    assert (reloaded.probabilities(outputs) == chances).all()


def test_coupling_recovers_the_probabilities_behind_consistent_odds():
    logits = np.random.default_rng(0).normal(size=(20, 5)) * 3
    first, second = np.triu_indices(5, 1)
    assert couple_pairs(logits[:, second] - logits[:, first], 5) == pytest.approx(log_softmax(logits, axis=1))


@pytest.mark.parametrize("classes, multiclass", [(2, "auto"), (3, "pairs"), (3, "rest")])
@pytest.mark.parametrize("bad", [None, "1", True, float("nan"), [1.0], [[1.0]] * 3])
def test_a_damaged_calibration_is_refused_by_name(classes, multiclass, bad):
    x, y = load_iris(return_X_y=True)
    model = calibrated(x[y < classes], y[y < classes], multiclass=multiclass)
    for key in (data := model.calibration.to_json()):
        with pytest.raises(InputError, match=f"'{key}' must be"):
            Calibration.from_json(data | {key: bad}, model.multiclass)


def test_an_uncalibrated_model_says_how_to_get_probabilities():
    x, y, _ = logistic(50)
    with pytest.raises(InputError, match="calibrate=True"):
        probabilities(train(Rows.of(Block(x, y), 2), Settings()).model, x)
