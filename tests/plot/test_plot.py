"""What the plots hold, against plain NumPy, SciPy and scikit-learn."""

import base64
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.path import Path
from PIL import Image
from scipy import signal, sparse
from scipy.spatial.distance import pdist
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, load_iris, make_blobs, make_circles
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from adaline import Adaline, AdalineClassifier, AdalineRegressor, InputError, lecture, plot, train_table
from adaline.linear.statistics.rows import Block, join
from adaline.plot import look
from adaline.plot.sample import MOST_ROWS, drawn
from adaline.plot.trace import Trace


def new_axes():
    figure = Figure(figsize=(4.5, 4.3), layout="constrained")
    FigureCanvasAgg(figure)
    return figure.subplots()


def labelled(artists, start):
    (found,) = (artist for artist in artists if artist.get_label().startswith(start))
    return found


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def dots(ax):
    scatters = (own for own in ax.collections if isinstance(own, PathCollection))
    return np.vstack([own.get_offsets() for own in scatters if not own.get_label().startswith("wrong")])


def regression(rows=60, features=3):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features)) + random.normal(size=(rows, 1)) / 2 + 0.3
    return X, X @ random.normal(size=features) + 1 + random.normal(size=rows) / 2


def blobs(classes=2, features=2, rows=300):
    return make_blobs(rows, features, centers=classes, cluster_std=3.0, random_state=1)


def descend_by_hand(X, y, rate, epochs):
    design, points = np.column_stack([np.ones(len(X)), X]), [np.zeros(1 + X.shape[1])]
    for _ in range(epochs):
        points.append(points[-1] + 2 * rate * design.T @ (y - design @ points[-1]) / len(y))
    return design, np.array(points)


@pytest.mark.parametrize("textbook", [False, True])
def test_loss_curve_and_its_floor(textbook):
    X, y = regression()
    model = Adaline(0.002, 25).train(X, y)
    if not textbook:
        model = AdalineRegressor(learning_rate=0.06, epochs=25, standardize=False).fit(X, y)
    design, points = descend_by_hand(X, y, 0.06, 25)
    unit = 1 / 2 if textbook else 1 / len(y)
    curve, floor = plot.loss_curve(model, ax=new_axes()).lines
    np.testing.assert_array_equal(curve.get_xdata(), np.arange(26))
    np.testing.assert_allclose(curve.get_ydata(), unit * ((y - points @ design.T) ** 2).sum(axis=1))
    np.testing.assert_allclose(floor.get_ydata(), unit * np.linalg.lstsq(design, y)[1][0])


@pytest.mark.filterwarnings("error", "ignore:Learning diverged")
@pytest.mark.parametrize("epochs", [10, 5_000])
@pytest.mark.parametrize("solver", ["batch", "online"])
def test_an_explosion_is_drawn_from_its_start(solver, epochs):
    X, y = blobs(features=3, rows=20)
    options = {"standardize": False, "record_weights": solver == "online", "on_divergence": "warn"}
    model = AdalineClassifier(solver=solver, learning_rate=0.05, epochs=epochs, random_state=0, **options).fit(X, y)
    ax = plot.loss_curve(model, ax=new_axes())
    steps, losses = labelled(ax.lines, "diverges").get_data()
    np.testing.assert_array_equal(losses[1:], model.loss_curve_[steps[1:] - 1])
    assert ax.get_yscale() == "log" and ax.get_ylim()[0] < 0.5 and ax.get_ylim()[1] > losses.max() > 1e9
    path = plot.descent_path(model, ax=new_axes())
    assert "diverges" in path.get_legend().get_title().get_text()
    history, boundary = plot.weight_history(model, ax=new_axes()), plot.decision_boundary(model, X, y, ax=new_axes())
    np.testing.assert_allclose(labelled(history.lines, "x1").get_ydata()[-1], model.coef_[0, 1], rtol=1e-9)
    assert_rows_lie_in_their_regions(boundary, y, model.predict(X))
    for axes in (ax, path, history, boundary):
        axes.figure.canvas.draw()


def test_a_table_model_is_drawn_from_its_table():
    model = train_table(lecture.DATA, epochs=20)
    species = pd.read_csv(lecture.DATA).species.to_numpy()
    ax = plot.decision_boundary(model, lecture.DATA, ax=new_axes())
    assert_rows_lie_in_their_regions(ax, species == "virginica", model.predict(lecture.DATA) == "virginica")
    assert plot.loss_curve(model, ax=new_axes()).lines[0].get_ydata()[-1] == pytest.approx(model.summary["mse"])


def test_curves_share_axes_and_one_floor():
    X, y = regression()
    ax = new_axes()
    for rate in (0.01, 0.1):
        plot.loss_curve(AdalineRegressor(learning_rate=rate, epochs=5).fit(X, y), label=f"_{rate}", ax=ax)
    assert [text.split(",")[0].strip() for text in legend_texts(ax)] == ["_0.01", "_0.1", "optimum"]
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_a_long_curve_is_thinned_but_keeps_its_ends():
    model = AdalineRegressor(learning_rate=1e-5, epochs=300_000).fit(*regression())
    epochs, losses = plot.loss_curve(model, ax=new_axes()).lines[0].get_data()
    assert len(epochs) <= 2_001 and (epochs[0], epochs[-1]) == (0, 300_000)
    np.testing.assert_array_equal(losses[1:], model.loss_curve_[epochs[1:] - 1])


@pytest.mark.parametrize("record", [False, True])
def test_weights_over_the_epochs_recorded_or_not(record):
    X, y = regression()
    model = AdalineRegressor(learning_rate=0.01, epochs=700, record_weights=record).fit(X, y)
    points = descend_by_hand((X - X.mean(axis=0)) / X.std(axis=0), y, 0.01, 700)[1]
    ax = plot.weight_history(model, names=["a", "b", "c"], ax=new_axes())
    assert legend_texts(ax) == ["bias", "a", "b", "c"]
    for line, expected in zip(ax.lines, points.T, strict=True):
        np.testing.assert_allclose(line.get_ydata(), expected[line.get_xdata()], atol=1e-10)


@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_weights_of_a_chosen_neuron(multiclass):
    model = AdalineClassifier(epochs=9, multiclass=multiclass, standardize=False).fit(*blobs(4))
    ax = plot.weight_history(model, neuron=3, ax=new_axes())
    np.testing.assert_allclose([labelled(ax.lines, name).get_ydata()[-1] for name in ("x0", "x1")], model.coef_[3])
    assert ("2 vs 1" if multiclass == "pairs" else "3 vs rest") in ax.get_legend().get_title().get_text()


def test_a_stream_is_plotted_by_call():
    X, y = regression()
    model = AdalineRegressor(solver="online", record_weights=True)
    for rows in np.split(np.arange(60), 6):
        model.partial_fit(X[rows], y[rows])
    (curve,) = plot.loss_curve(model, ax=new_axes()).lines
    np.testing.assert_array_equal(curve.get_data(), [np.arange(1, 7), model.loss_curve_])
    weights = labelled(plot.weight_history(model, ax=new_axes()).lines, "x2")
    np.testing.assert_array_equal(weights.get_ydata(), model.weight_history_[:, 3])
    with pytest.raises(InputError, match="Train with fit"):
        plot.descent_path(model)


def rings_of(ax):
    (rings,) = (own for own in ax.collections if isinstance(own, ContourSet) and not own.filled)
    return rings


def height_on_the_contours(ax, places):
    """The height that a reader would find: that of the quadratic through the rings that were drawn."""
    rings = rings_of(ax)
    vertices = [np.vstack(segments) for segments in rings.allsegs]
    levels = np.repeat(rings.levels, [len(own) for own in vertices])
    return make_pipeline(PolynomialFeatures(), LinearRegression()).fit(np.vstack(vertices), levels).predict(places)


@pytest.mark.parametrize(("choice", "pair"), [((2, 0), [3, 1]), (("bias", "x1"), [0, 2])])
def test_chosen_weights_lie_over_a_slice_without_numbers(choice, pair):
    X, y = regression()
    design, points = descend_by_hand(X, y, 0.06, 25)
    best = np.linalg.lstsq(design, y)[0]
    ax = plot.descent_path(Adaline(0.002, 25).train(X, y), choice, ax=new_axes())
    np.testing.assert_allclose(labelled(ax.lines, "path").get_xydata(), points[:, pair], atol=1e-12)
    np.testing.assert_allclose(labelled(ax.lines, "optimum").get_xydata(), [best[pair]])
    for level, segments in zip(rings_of(ax).levels, rings_of(ax).allsegs, strict=True):
        on_ring = np.tile(best, (len(vertices := np.vstack(segments)), 1))
        on_ring[:, pair] = vertices
        np.testing.assert_allclose(((y - on_ring @ design.T) ** 2).sum(axis=1) / 2, level, rtol=2e-3)
    assert not ax.texts and ax.get_aspect() == 1


@pytest.mark.parametrize("solver", ["batch", "online"])
@pytest.mark.parametrize(("features", "standardize"), [(1, False), (2, True), (2, False), (7, True)])
def test_the_path_lies_on_its_true_loss(solver, features, standardize):
    X, y = regression(features=features)
    options = {"standardize": standardize, "record_weights": True, "init": (start := np.full(1 + features, 0.5))}
    model = AdalineRegressor(solver=solver, learning_rate=0.02, epochs=30, random_state=0, **options).fit(X, y)
    design = np.column_stack([np.ones(60), (X - X.mean(axis=0)) / X.std(axis=0) if standardize else X])
    losses = ((y - np.vstack([start, model.weight_history_]) @ design.T) ** 2).mean(axis=1)
    ax = plot.descent_path(model, ax=new_axes())
    np.testing.assert_allclose(height_on_the_contours(ax, labelled(ax.lines, "path").get_xydata()), losses, rtol=5e-3)
    assert np.isclose(rings_of(ax).levels, losses[0]).any() and ax.texts
    assert ("standardised" in ax.get_xlabel()) == ("standardised" in ax.get_ylabel()) == standardize
    assert (ax.get_xlabel() == "bias") == (features == 1)


def test_with_collinear_features_the_star_is_where_descent_ends():
    X, y = regression(features=1)
    model = AdalineRegressor(init=[0, 3, -1], standardize=False).fit(np.hstack([X, 2 * X]), y)
    star = labelled(plot.descent_path(model, (0, 1), ax=new_axes()).lines, "optimum")
    np.testing.assert_allclose(star.get_xydata(), [model.coef_], atol=1e-7)


def regions_at(ax, places):
    """The class whose tint lies under each place; −1 where there is none."""
    codes = np.full(len(places), -1)
    for tint in (own for own in ax.collections if (own.get_gid() or "").startswith("region")):
        outlines = [Path(polygon) for polygon in tint.get_paths()[0].to_polygons()]
        inside = sum(outline.contains_points(places).astype(int) for outline in outlines) % 2 == 1
        codes[inside] = [to_rgb(colour) for colour in look.COLOURS].index(tuple(tint.get_facecolor()[0, :3]))
    return codes


def assert_rows_lie_in_their_regions(ax, y, predicted):
    by_class = np.argsort(y, kind="stable")
    np.testing.assert_array_equal(regions_at(ax, dots(ax)), predicted[by_class])
    rings = labelled(ax.collections, "wrong").get_offsets()
    assert sorted(map(tuple, rings)) == sorted(map(tuple, dots(ax)[(predicted != y)[by_class]]))


@pytest.mark.parametrize(("classes", "multiclass"), [(2, "auto"), (4, "pairs"), (4, "rest")])
def test_regions_and_rings_follow_predict(classes, multiclass):
    X, y = blobs(classes)
    model = AdalineClassifier(multiclass=multiclass).fit(X, y)
    ax = plot.decision_boundary(model, X, y, ax=new_axes())
    places = np.random.default_rng(0).uniform(*np.transpose([ax.get_xlim(), ax.get_ylim()]), (5_000, 2))
    assert (regions_at(ax, places) == model.predict(places)).mean() > 0.999
    np.testing.assert_array_equal(dots(ax), X[np.argsort(y, kind="stable")])
    assert_rows_lie_in_their_regions(ax, y, model.predict(X))


@pytest.mark.parametrize("features", [None, (0, 1), (2, 3)])
@pytest.mark.parametrize(("first", "multiclass"), [(50, "auto"), (0, "pairs"), (0, "rest")])
def test_with_more_features_each_row_still_lies_in_its_region(first, multiclass, features):
    X, y = (values[first:] for values in load_iris(return_X_y=True))
    model = AdalineClassifier(multiclass=multiclass).fit(X, y := y - y.min())
    ax = plot.decision_boundary(model, X, y, features, ax=new_axes())
    assert_rows_lie_in_their_regions(ax, y, model.predict(X))
    unmoved = all(np.isin(column, X).all() for column in dots(ax).T)
    assert ("adjusted" in ax.get_xlabel()) != unmoved


def test_a_calibrated_threshold_moves_the_boundary():
    X, y = make_blobs([270, 30], cluster_std=4.0, random_state=1)
    model = AdalineClassifier(calibrate=True).fit(X, y)
    assert (model.predict(X) != AdalineClassifier().fit(X, y).predict(X)).any()
    assert_rows_lie_in_their_regions(plot.decision_boundary(model, X, y, ax=new_axes()), y, model.predict(X))
    ax = plot.class_outputs(model, X, y, ax=new_axes())
    above = dots(ax)[:, 0] >= labelled(ax.lines, "threshold").get_xdata()[0]
    np.testing.assert_array_equal(above, model.predict(X)[np.argsort(y, kind="stable")])


def test_a_real_table_of_three_classes_gets_regions_over_measurements(shared):
    model = train_table(table := shared / "tables" / "penguins.csv", target="species")
    ax, codes = plot.decision_boundary(model, table, ax=new_axes()), np.vectorize(model.classes.index)
    assert_rows_lie_in_their_regions(ax, codes(pd.read_csv(table).species), codes(model.predict(table)))
    assert "=" not in ax.get_xlabel() + ax.get_ylabel()


def test_regions_that_would_mislead_are_left_out():
    X, y = load_digits(return_X_y=True)
    ax = plot.decision_boundary(AdalineClassifier().fit(X, y), X, y, ax=new_axes())
    assert (regions_at(ax, dots(ax)) == -1).all() and "no regions" in ax.get_legend().get_title().get_text()


def test_xor_with_the_product_shows_four_quadrants():
    corners, xor = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2), np.array([0, 1, 1, 0] * 2)
    X = np.column_stack([corners, corners.prod(axis=1)])
    ax = plot.decision_boundary(AdalineClassifier().fit(X, xor), X, xor, ax=new_axes())
    np.testing.assert_array_equal(regions_at(ax, 0.4 + 0.2 * corners), xor)
    np.testing.assert_allclose(np.abs(rings_of(ax).get_paths()[0].vertices - 0.5).min(axis=1), 0, atol=1e-4)


@pytest.mark.parametrize("frame", [np.asarray, lambda X: pd.DataFrame(X, columns=["x0", "x1"])])
def test_a_pipeline_is_drawn_over_its_own_inputs(frame):
    X, y = make_circles(200, noise=0.1, factor=0.5, random_state=0)
    X = frame(X + 7)
    model = make_pipeline(StandardScaler(), PolynomialFeatures(), AdalineClassifier(epochs=50)).fit(X, y)
    ax = plot.decision_boundary(model, X, y, (1, 0), names=["p", "q"], ax=new_axes())
    assert_rows_lie_in_their_regions(ax, y, model.predict(X))
    on_boundary = rings_of(ax).get_paths()[0].vertices[:, ::-1]
    np.testing.assert_allclose(model.decision_function(frame(on_boundary)), 0, atol=1e-3)
    assert (ax.get_xlabel(), ax.get_aspect()) == ("q", 1)
    assert "x0 x1" in legend_texts(plot.weight_history(model, ax=new_axes()))
    np.testing.assert_array_equal(plot.loss_curve(model, ax=new_axes()).lines[0].get_ydata()[1:], model[-1].loss_curve_)


def test_a_pipeline_that_standardises_says_so_and_one_with_text_is_drawn_over_its_features():
    X, y = blobs()
    scaled = make_pipeline(StandardScaler(), AdalineClassifier(epochs=5, standardize=False)).fit(X, y)
    assert all(
        "standardised" in draw(scaled, ax=new_axes()).get_ylabel() for draw in (plot.descent_path, plot.weight_history)
    )
    frame = pd.DataFrame({"size": X[:, 0], "mass": X[:, 1], "shop": ["a", "b", "c"] * 100})
    columns = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(columns, AdalineClassifier()).fit(frame, y)
    assert_rows_lie_in_their_regions(plot.decision_boundary(model, frame, y, ax=new_axes()), y, model.predict(frame))


def test_textbook_boundary_lies_at_output_zero():
    X, y = blobs()
    model = Adaline(2e-5, 300).train(X, 2 * y - 1)
    ax = plot.decision_boundary(model, pd.DataFrame(X, columns=["p", "q"]), 2 * y - 1, ("q", "p"), ax=new_axes())
    np.testing.assert_allclose(model.predict(rings_of(ax).allsegs[0][0][:, ::-1]), 0, atol=1e-4)
    assert (ax.get_xlabel(), ax.get_ylabel(), legend_texts(ax)[:2]) == ("q", "p", ["-1", "1"])


def test_of_many_features_the_telling_two_are_shown():
    X = np.random.default_rng(0).normal(size=(500, 8)) * np.arange(1, 9)
    y = X[:, 1] / 2 - X[:, 5] / 6 > 0
    model = AdalineClassifier().fit(X, y)
    ax = plot.decision_boundary(model, sparse.csr_array(X), y, ax=new_axes())
    assert (ax.get_xlabel()[:2], ax.get_ylabel()[:2]) == ("x1", "x5")
    assert_rows_lie_in_their_regions(ax, y, model.predict(X))


def test_outputs_of_two_classes():
    X, y = blobs()
    model = AdalineClassifier().fit(X, y)
    ax, outputs = plot.class_outputs(model, X, y, ax=new_axes()), model.decision_function(X) + 0.5
    for code in (0, 1):
        np.testing.assert_allclose(ax.collections[code].get_offsets()[:, 0], outputs[y == code])
    np.testing.assert_allclose(labelled(ax.collections, "wrong").get_offsets()[:, 0], outputs[model.predict(X) != y])


@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_of_several_classes_a_row_above_the_threshold_is_right(multiclass):
    X, y = blobs(3)
    model = AdalineClassifier(multiclass=multiclass).fit(X, y)
    ax, margins = plot.class_outputs(model, X, y, ax=new_axes()), (X @ model.coef_.T + model.intercept_)[y == 1]
    if multiclass == "pairs":  # the neurons are 1 vs 0, 2 vs 0 and 2 vs 1
        lead = np.minimum(margins[:, 0], -margins[:, 2])
    else:
        lead = (margins[:, 1] - margins[:, [0, 2]].max(axis=1)) / 2
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], 0.5 + lead)
    wrong = labelled(ax.collections, "wrong").get_offsets()
    assert len(wrong) == (model.predict(X) != y).sum() > 0 and wrong[:, 0].max() < 0.5


def test_predictions_and_residuals():
    X, y = regression()
    model, design = AdalineRegressor().fit(X, np.column_stack([-y, y])), np.column_stack([np.ones(60), X])
    fitted, rows = design @ np.linalg.lstsq(design, y)[0], (X, np.column_stack([-y, y]))
    np.testing.assert_allclose(dots(plot.predicted_actual(model, *rows, neuron=1, ax=new_axes())).T, [y, fitted])
    np.testing.assert_allclose(dots(plot.residuals(model, *rows, neuron=1, ax=new_axes())).T, [fitted, y - fitted])


def test_many_rows_are_sampled_evenly_and_the_plot_says_so():
    y = np.arange(100_000.0)
    model = AdalineRegressor().fit(y[:, None], y)
    first, second = (plot.predicted_actual(model, y[:, None], y, ax=new_axes()) for _ in range(2))
    np.testing.assert_array_equal(dots(first), dots(second))
    assert "2,000 of 100,000 rows" in first.get_legend().get_title().get_text()
    assert np.abs(np.histogram(dots(first)[:, 0], 10, (0, 1e5))[0] - 200).max() < 4 * 200**0.5


@given(st.integers(0, 99), st.sampled_from([3, 150, 400]), st.integers(1, 19_999))
def test_a_sample_has_every_class_however_the_rows_are_split(seed, classes, cut):
    y = np.random.default_rng(seed).zipf(2.0 if classes > 3 else 9.0, 20_000) % classes
    whole = Block(np.zeros((len(y), 1)), y, numbers=np.arange(1, len(y) + 1))
    sample = drawn(whole)
    merged = drawn(join([drawn(whole.take(part)) for part in np.split(np.arange(len(y)), [cut])]))
    assert len(sample.y) == MOST_ROWS and merged.numbers.tolist() == sample.numbers.tolist()
    assert (np.bincount(sample.y, minlength=y.max() + 1) >= np.bincount(y).clip(max=10)).all()


@pytest.mark.parametrize(("last", "most"), [(30, 1), (40, 30), (10**7, 200)])
def test_thinned_epochs_keep_the_first_and_the_last(last, most):
    epochs = look.shown_epochs(last, most)
    assert (epochs[0], epochs[-1]) == (0, last) and len(epochs) <= most + 1


def test_animation_has_a_frame_for_each_epoch_and_moves(tmp_path):
    X, y = blobs(rows=60)
    path = plot.animate_boundary(AdalineClassifier(learning_rate=0.2, epochs=2).fit(X, y), X, y, tmp_path / "a.gif")
    with Image.open(path) as gif:
        assert gif.n_frames == 3
        first = np.asarray(gif.convert("RGB"), int)
        gif.seek(2)
        # At the start all is one class; by the end much of the plane has changed hands.
        assert (np.abs(np.asarray(gif.convert("RGB"), int) - first).max(axis=2) > 20).mean() > 0.15
    assert list(tmp_path.iterdir()) == [path]


def test_an_animation_plays_in_a_notebook_with_or_without_a_file(tmp_path):
    X, y = blobs(features=3, rows=60)
    model = AdalineClassifier(learning_rate=0.2, epochs=1).fit(X, y)
    path, held = plot.animate_boundary(model, X, y, tmp_path / "a.gif"), plot.animate_boundary(model, X, y)
    assert held.gif == path.read_bytes() and held._repr_html_() == path._repr_html_()
    assert f'src="data:image/gif;base64,{base64.b64encode(held.gif).decode()}"' in held._repr_html_()


@pytest.mark.parametrize(("samples", "segment"), [(50_001, 1024), (1_500, 256)])
def test_spectra_are_welchs(samples, segment):
    both = np.random.default_rng(0).normal(size=(2, samples, 2)).cumsum(axis=1)
    ax = plot.spectra(*both, 1000, channel=1, ax=new_axes())
    for line, own in zip(ax.lines, both, strict=True):
        frequencies, power = signal.welch(own[:, 1], 1000, nperseg=segment)
        np.testing.assert_allclose(line.get_data(), [frequencies[1:], 10 * np.log10(power[1:])], atol=1e-8)


def test_a_trace_keeps_every_peak_whatever_the_blocks():
    random = np.random.default_rng(0)
    both, whole, pieces = random.normal(size=(2, 64 * 1_500)), Trace(500), Trace(500)
    whole.add(*both)
    for block in np.split(both, np.sort(random.integers(0, both.shape[1], 300)), axis=1):
        pieces.add(*block)
    times, lows, highs = pieces.envelope()
    np.testing.assert_array_equal(times, np.arange(1_500) * 64 / 500)
    np.testing.assert_array_equal([lows, highs], [f(both.reshape(2, -1, 64), axis=2) for f in (np.min, np.max)])
    np.testing.assert_allclose(pieces.spectrum()[1], whole.spectrum()[1])
    band = plot.signals(*both, 500, ax=new_axes()).collections[1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (both[1].min(), both[1].max())


def test_a_short_signal_is_drawn_sample_by_sample():
    before, after = plot.signals([1, 3, 2], [0, 1, 0], 10, ax=new_axes()).lines
    np.testing.assert_allclose([*before.get_data(), after.get_ydata()], [[0, 0.1, 0.2], [1, 3, 2], [0, 1, 0]])


ODD = ["<b>", "$x^$", "[/b]", "\x1b[31m", "_hidden", r"\$\frac$", "a name that goes on and on " * 5]


@pytest.mark.parametrize(("features", "classes"), [(2, 2), (60, 10)])
def test_odd_names_stay_text_and_nothing_is_clipped_or_covered(features, classes):
    X, y = blobs(classes, features, rows=200)
    frame = pd.DataFrame(X, columns=[f"{ODD[(i + 1) % 7]}{i}" for i in range(features)])
    labels = np.array([f"{ODD[i % 7]}{i}" for i in range(classes)])[y]
    model, drawn = AdalineClassifier(epochs=20).fit(frame, labels), []
    plots = [plot.weight_history, plot.descent_path, plot.decision_boundary, plot.class_outputs]
    for draw, rows in zip(plots, [(), (), (frame, labels), (frame, labels)], strict=True):
        ax = draw(model, *rows, ax=new_axes())
        ax.figure.canvas.draw()
        assert ax.get_xlabel() and ax.get_ylabel()
        texts = [ax.xaxis.label, ax.yaxis.label]
        boxes = [part.get_window_extent() for part in (ax, ax.get_legend(), *texts)]
        for index, box in enumerate(boxes):
            assert ax.figure.bbox.contains(*box.p0) and ax.figure.bbox.contains(*box.p1)
            assert not box.count_overlaps(boxes[:index])
        drawn += [*legend_texts(ax), *(text.get_text() for text in ax.get_yticklabels())]
    assert r"\$x^\$1" in drawn and "<b>0" in drawn and not any("\x1b" in text for text in drawn)


def test_japanese_names_find_a_font():
    if "Noto Sans CJK JP" not in fontManager.get_font_names():
        pytest.skip("no Japanese font is installed")
    X, y = blobs()
    model = AdalineClassifier().fit(X, labels := np.array(["あやめ", "菖蒲"])[y])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plot.decision_boundary(model, X, labels, names=["気温", "湿度"], ax=new_axes()).figure.canvas.draw()
        plot.class_outputs(model, X, labels, ax=new_axes()).figure.canvas.draw()
    assert not [warning for warning in caught if "Glyph" in str(warning.message)]


@pytest.mark.parametrize(
    "vision",  # Machado, Oliveira and Fernandes's matrices for protanopia and deuteranopia
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
)
def test_colours_stay_apart_for_colour_blind_readers(vision):
    linear = np.array([to_rgb(colour) for colour in look.COLOURS]) ** 2.2
    seen = np.clip(linear @ np.transpose(vision), 0, 1) ** (1 / 2.2)
    assert pdist(255 * seen).min() > 30
    assert len({look.dots(index, 1)["marker"] for index in range(10)}) == 10


def test_without_axes_a_figure_is_made_and_no_setting_changes():
    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    ax = plot.loss_curve(Adaline(0.002).train(*regression()))
    assert ax.figure is pyplot.gcf() and dict(matplotlib.rcParams) == before
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: plot.loss_curve(AdalineRegressor().fit(X, y)), "exact solver has no epochs"),
        (lambda X, y: plot.loss_curve(Adaline()), "not been trained"),
        (lambda X, y: plot.loss_curve([1, 2]), "not a list"),
        (lambda X, y: plot.weight_history(AdalineRegressor(solver="online", epochs=2).fit(X, y)), "record_weights"),
        (lambda X, y: plot.weight_history(Adaline(0.002).train(X, y), neuron=1), "from 0 to 0"),
        (lambda X, y: plot.weight_history(Adaline(0.002).train(X, y), names=["a"]), "each of the 3"),
        (lambda X, y: plot.descent_path(Adaline(0.002).train(X, y), (0, 7)), "no feature 7"),
        (lambda X, y: plot.descent_path(Adaline(0.002).train(X, y), (1, "x1")), "two different"),
        (lambda X, y: plot.descent_path(AdalineRegressor(epochs=2, fit_intercept=False).fit(X[:, :1], y)), "no bias"),
        (lambda X, y: plot.class_outputs(AdalineRegressor().fit(X, y), X, y), "two values"),
        (lambda X, y: plot.residuals(AdalineClassifier().fit(X, y > 1), X, y > 1), "for regression"),
        (lambda X, y: plot.residuals(Adaline(0.002).train(X, y), X[:, :2], y), "rows of 3 features"),
        (lambda X, y: plot.residuals(Adaline(0.002).train(X, y), X * np.nan, y), "NaN at row 0"),
        (lambda X, y: plot.decision_boundary(AdalineClassifier().fit(X[:, :1], y > 1), X[:, :1], y > 1), "two feat"),
        (lambda X, y: plot.animate_boundary(Adaline(0.002).train(X, y), X, y, "a.png"), "end in .gif"),
        (lambda X, y: plot.signals(y, y[1:], 100), "same shape"),
        (lambda X, y: plot.spectra(y, y, 0), "sample rate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(*regression())
