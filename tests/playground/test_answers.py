"""What the playground shows, against the estimators and plain NumPy."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from adaline import AdalineRegressor, InputError, lecture
from adaline.playground.datasets import built_in
from adaline.playground.server import answer
from adaline.playground.table import TableSample
from adaline.tables.readers.options import ReadOptions


class Page:
    """Acts as the browser does, through JSON."""

    def __init__(self, data=None, **settings):
        self.table, self.scene = None if data is None else TableSample.read(data, ReadOptions()), {}
        self.do()
        self.set(**settings)

    def do(self, type=None, **fields):
        reply = answer({"state": self.scene.get("state"), "action": {"type": type, **fields}}, self.table)
        self.scene = json.loads(json.dumps(reply, allow_nan=False))
        return self.scene

    def set(self, **settings):
        for name, value in settings.items():
            self.do("set", name=name, value=value)
        return self.scene

    @property
    def points(self):
        return np.array(self.scene["state"]["points"])

    @property
    def weights(self):
        return [parse(own["weight"].split("= ")[1]) for own in self.scene["neuron"]["inputs"]]

    @property
    def start(self):
        return [own["value"] for name, own in self.scene["controls"].items() if name.startswith("start")]

    def rows(self):
        """The design matrix and the targets."""
        state, (x1, x2, label) = self.scene["state"], self.points.T
        classify = bool(self.scene["points"]["classes"])
        X = np.column_stack([x1, x2, x1 * x2][: 2 + state["product"]] if classify else [x1])
        Z = (X - X.mean(axis=0)) / X.std(axis=0) if state["standardize"] else X
        return np.column_stack([np.ones(len(Z)), Z]), label if classify else x2


def parse(text):
    return float(text.replace("−", "-"))


def read_off(view, places):
    """Values at places of a plot, going by its tick labels as a reader would."""
    scales = [np.polyfit(*np.transpose([(at, parse(text)) for at, text in view[axis]["ticks"]]), 1) for axis in "xy"]
    return np.column_stack([np.polyval(scale, own) for scale, own in zip(scales, np.transpose(places), strict=True)])


@pytest.mark.parametrize("name", built_in())
@pytest.mark.parametrize(("rule", "batch_size"), [("batch", None), ("mini", 3), ("online", 1)])
@pytest.mark.parametrize("standardize", [True, False])
def test_weights_and_loss_are_those_of_the_estimator(name, rule, batch_size, standardize):
    page = Page(dataset=name, rule=rule, batch_size=3, shuffle=False, standardize=standardize, rate=0.002, by="epoch")
    scene, (design, y) = page.do("step", count=7), page.rows()
    options = {"batch_size": batch_size, "shuffle": False, "standardize": False, "init": page.start}
    peer = AdalineRegressor(learning_rate=0.002, epochs=7, **options).fit(design[:, 1:], y)
    np.testing.assert_allclose(page.weights, [peer.intercept_, *peer.coef_], rtol=6e-4, atol=1e-12)
    losses = [np.mean((y - design @ own) ** 2) for own in (page.start, [peer.intercept_, *peer.coef_])]
    np.testing.assert_allclose(read_off(scene["loss"], scene["loss"]["done"])[[0, -1]].T, [[0, 7], losses], 1e-2, 5e-3)
    assert parse(scene["surface"]["summary"].split()[1]) == pytest.approx(losses[1], 1e-3)


@pytest.mark.parametrize("name", built_in())
@pytest.mark.parametrize("rule", ["batch", "mini", "online"])
def test_the_arithmetic_adds_up_and_leads_to_the_next_weights(name, rule):
    page = Page(dataset=name, rule=rule, rate=0.01, by="update")
    lines = page.do("step", count=5)["arithmetic"]["lines"]
    for _, written, result, _ in lines:
        assert eval(written.replace("−", "-").replace("×", "*")) == pytest.approx(parse(result), rel=2e-3, abs=2e-3)
    page.do("step", count=1)
    assert page.weights == [parse(result) for _, _, result, _ in lines[2:]]


@pytest.mark.parametrize("name", ["iris", "xor-product", "overlap", "outlier"])
def test_each_point_lies_on_the_side_that_the_neuron_gives_it(name):
    page = Page(dataset=name)
    view, (design, y) = page.do("step", count=2)["points"], page.rows()
    places, given = [point["at"] for point in view["points"]], design @ page.weights >= 0.5
    orange = sum(Path(ring).contains_points(places) for shade in view["shades"][3:] for ring in shade)
    np.testing.assert_array_equal(orange % 2 == 1, given)
    np.testing.assert_array_equal([point["wrong"] for point in view["points"]], given != y)
    np.testing.assert_allclose(read_off(view, places), page.points[:, :2], atol=0.01)


@pytest.mark.parametrize(("name", "axes"), [("line", [0, 1]), ("or", [1, 2]), ("xor-product", [1, 3])])
def test_rings_have_the_true_loss(name, axes):
    page = Page(dataset=name, axes=",".join(map(str, axes)))
    view, (design, y) = page.do("step", count=3)["surface"], page.rows()
    weights = np.tile(page.weights, (len(view["labels"]) + 1, 1))
    weights[:, axes] = read_off(view, [*(label["at"] for label in view["labels"]), view["level"][5]])
    expected = [*(parse(label["text"]) for label in view["labels"]), parse(view["summary"].split()[1])]
    np.testing.assert_allclose(((y - weights @ design.T) ** 2).mean(axis=1), expected, rtol=1e-2)
    assert len(expected) > 2


@pytest.mark.parametrize("axes", ["1,2", "0,1", "all"])
def test_a_click_on_the_surface_puts_the_start_there(axes):
    page = Page(axes=axes, position=9)
    scene = page.do("start", at=[0.2, 0.7])
    np.testing.assert_allclose(scene["surface"]["done"], [[0.2, 0.7]], atol=0.005)
    assert scene["status"]["clock"].startswith("Epoch 0 ")


@pytest.mark.parametrize("standardize", [True, False])
def test_the_marked_limit_is_where_the_loss_starts_to_explode(standardize):
    page = Page(standardize=standardize, epochs=1000)
    design, y = page.rows()
    limit = len(design) / np.linalg.norm(design, 2) ** 2
    assert parse(page.scene["status"]["limit_text"].split()[-1]) == pytest.approx(limit, 5e-3)
    below, above = (page.set(rate=share * limit, position=1000) for share in (0.99, 1.01))
    losses = [parse(scene["loss"]["summary"].split(";")[0]) for scene in (below, above)]
    assert losses[0] < np.mean((y - design @ page.start) ** 2) and losses[1] > 1e9
    assert not below["status"]["warning"] and above["status"]["warning"]
    stops = above["controls"]["rate_stop"]["max"]
    mark = above["status"]["limit"] * stops
    assert page.set(rate_stop=int(mark))["state"]["rate"] < limit < page.set(rate_stop=int(mark) + 1)["state"]["rate"]


def test_the_perceptron_follows_rosenblatts_rule():
    page = Page(dataset="overlap", shuffle=False)
    (design, y), weights, counts = page.rows(), np.array(page.start), []
    for _ in range(31):
        counts.append(((design @ weights >= 0.5) != y).sum())
        for x, target in zip(design, y, strict=True):
            weights += 2 * page.scene["state"]["rate"] * (target - (x @ weights >= 0.5)) * x
    view = page.scene["mistakes"]
    np.testing.assert_allclose(read_off(view, view["perceptron"])[:, 1], counts, atol=0.05)


def test_xor_needs_the_product():
    assert not Page(dataset="xor", position=999).scene["points"]["summary"].startswith("0 of")
    assert Page(dataset="xor-product", position=999).scene["points"]["summary"].startswith("0 of")


def test_the_outlier_alone_makes_points_wrong():
    page = Page(dataset="outlier", position=100)
    wrong = [point["wrong"] for point in page.scene["points"]["points"]]
    assert sum(wrong) > 1 and not wrong[-1]
    assert page.do("remove", index=len(wrong) - 1)["points"]["summary"].startswith("0 of")


def test_points_are_added_moved_and_removed():
    page = Page(dataset="and")
    page.do("add", at=[0.5, 0.5], label=1)
    page.do("move", index=0, at=[-3, 0.5])
    page.do("remove", index=1)
    assert page.points.tolist() == [[-0.4, 0.5, 0], [1, 0, 0], [1, 1, 1], [0.5, 0.5, 1]]
    for _ in range(3):
        page.do("remove", index=0)
    with pytest.raises(InputError, match="last point"):
        page.do("remove", index=0)
    assert len(page.do("reset")["state"]["points"]) == 4


places = st.lists(st.sampled_from([0, 0.3, 0.5, 1]), min_size=2, max_size=2)
values = {
    "rate": st.sampled_from([1e-12, 0.01, 0.5, 1000]),
    "rule": st.sampled_from(["batch", "mini", "online"]),
    "epochs": st.sampled_from([10, 100]),
    "position": st.sampled_from([0, 3, 10**6]),
    "axes": st.sampled_from(["0,1", "2,3", "all"]),
    "by": st.sampled_from(["epoch", "update"]),
    "start1": st.sampled_from([0, -1e9]),
} | dict.fromkeys(["standardize", "product", "perceptron", "shuffle"], st.booleans())
actions = st.one_of(
    st.fixed_dictionaries({"type": st.just("add"), "at": places, "label": st.integers(0, 1)}),
    st.fixed_dictionaries({"type": st.just("move"), "at": places, "index": st.just(0)}),
    st.fixed_dictionaries({"type": st.just("start"), "at": places}),
    *(st.fixed_dictionaries({"type": st.just("set"), "name": st.just(k), "value": v}) for k, v in values.items()),
)


@pytest.mark.filterwarnings("error")
@given(st.sampled_from(["and", "xor-product", "line"]), st.integers(0, 3), st.lists(actions, min_size=4, max_size=12))
def test_any_actions_give_a_page_of_finite_numbers(name, removed, actions):
    page = Page(dataset=name)
    for action in [{"type": "remove", "index": 0}] * removed + actions:
        assert not re.search(r"\b(nan|inf)\b", json.dumps(page.do(**action)))


def test_any_two_columns_and_classes_of_a_table():
    frame, page = pd.read_csv(lecture.RAW_DATA), Page(lecture.RAW_DATA)
    assert page.scene["points"]["classes"] == ["setosa", "versicolor"] and len(page.points) == 100
    page.set(across="3", up="2", positive="2", negative="1")
    np.testing.assert_array_equal(page.points.T, [*frame.iloc[50:, [3, 2]].T.to_numpy(), np.repeat([0, 1], 50)])
    assert page.set(negative="-1")["points"]["classes"] == ["the others", "virginica"] and len(page.points) == 150
    slope, intercept = np.polyfit(frame.petal_width, frame.petal_length, 1)
    summary = page.set(target="-1", epochs=100, position=100)["points"]["summary"]
    assert summary == f"slope {slope:.4g}, intercept {intercept:.4g}"


def test_a_large_table_is_sampled_evenly_and_the_page_says_so(tmp_path, small_chunks):
    frame = pd.DataFrame({"id": range(12_000), "x": np.arange(12_000.0), "y": np.arange(12_000.0) * 2})
    frame.loc[::2, "y"] = np.nan
    frame.to_csv(tmp_path / "t.csv", index=False)
    page = Page(tmp_path / "t.csv")
    x, y, _ = page.points.T
    assert (y == 2 * x).all() and (x % 2 == 1).all() and np.histogram(x, 4)[0].min() > 90
    assert re.match("Showing 500 of 12,000 rows.*missing.*random sample", page.scene["status"]["hint"])
    assert page.scene["points"]["x"]["label"] == "x"
    assert page.set(epochs=1000, rule="online")["controls"]["epochs"]["value"] == 300
    with pytest.raises(InputError, match="at most 500"):
        page.do("add", at=[0.5, 0.5], label=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x", [[1.7e9 + 60 * i for i in range(9)], [1e-12 * i for i in range(9)], [14.62] * 9])
def test_columns_in_any_units(x):
    page = Page({"x": x, "y": [1e6 * i**2 for i in range(9)]}, position=30)
    final, least = map(parse, re.findall(r"[\d.e−]*\d", page.scene["loss"]["summary"]))
    assert final == pytest.approx(least, 1e-2)
    assert page.set(standardize=False, rate_stop=0)["status"]["warning"] == ""


def test_the_two_commonest_classes_are_shown_first():
    page = Page({"x": range(7), "y": [3, 1, 4, 1, 5, 9, 2], "kind": list("abbcccb")})
    assert page.scene["points"]["classes"] == ["b", "c"] and len(page.points) == 6


def test_a_rare_spelling_joins_its_class():
    page = Page({"a": range(14), "b": np.arange(14) ** 2, "kind": ["no"] * 7 + ["yes"] * 6 + ["Yes."]})
    assert page.scene["points"]["classes"] == ["no", "yes"] and page.points[:, 2].tolist() == [0] * 7 + [1] * 7


def test_a_table_needs_two_columns_of_numbers():
    with pytest.raises(InputError, match="two columns of numbers"):
        Page({"x": [1, 2, 3], "kind": ["a", "b", "a"]})
