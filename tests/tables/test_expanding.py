"""`expand=True`, as users call it."""

import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import adaline
from adaline import InputError, plot, train_table
from adaline.tables.features.expansion.terms import MAX_ADDED_FEATURES


def table(law, rows=600, columns=4, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, (rows, columns))
    y = law(*x.T[:3])
    y = y + noise * random.normal(size=rows) if y.dtype.kind == "f" else y
    return pl.DataFrame(x, [f"x{i}" for i in range(columns)]).with_columns(y=y)


def bent(a, b, c):
    return np.sin(2 * a) + b * c


def mixed(rows=900, seed=0):
    """A curve, a pair of a number and a category, gaps, and a date whose weekday matters."""
    random = np.random.default_rng(seed)
    x, size, kind = random.uniform(-2, 2, rows), random.normal(size=rows), random.choice(["a", "b", "c"], rows)
    day = np.datetime64("2021-01-01") + random.integers(0, 700, rows)
    y = 2 * x**2 + 1.5 * size * (kind == "b") + np.is_busday(day) + 0.2 * random.normal(size=rows)
    spare = pl.Series(random.normal(size=rows)).scatter(np.arange(0, rows, 9), None)
    return pl.DataFrame({"x": x, "size": size, "kind": kind, "day": day, "spare": spare, "y": y})


@pytest.mark.parametrize("columns", [3, 100])
@pytest.mark.parametrize(
    "law", [lambda a, b, _: a * b > 0, lambda a, b, _: np.abs(np.hypot(a, b) - 1.3) < 0.45], ids=["xor", "ring"]
)
def test_xor_and_a_ring_are_learnt(law, columns):
    model, new = train_table(table(law, 1500, columns), expand=True), table(law, 3000, columns, seed=1)
    assert model.evaluate(new)["accuracy"] > 0.93
    assert_allclose(model.predict_proba(new).sum(axis=1), 1)


@pytest.mark.parametrize("copies", [1, 2, 3, 50])
def test_the_truth_table_of_xor(copies):
    rows = {"a": [0, 0, 1, 1] * copies, "b": [0, 1, 0, 1] * copies, "y": [0, 1, 1, 0] * copies}
    assert train_table(rows, expand=True).predict(rows).tolist() == rows["y"]


@pytest.mark.parametrize(("rows", "columns"), [(60, 3), (300, 10), (200, 80), (3000, 5)])
@pytest.mark.parametrize("slope", [0.0, 1.0], ids=["noise", "straight"])
def test_noise_and_a_straight_law_cost_nothing(rows, columns, slope):
    def law(a, b, c):
        return slope * (a - 2 * b + c)

    new, ratios = table(law, 3000, columns, seed=99), []
    for seed in range(4):
        models = (train_table(table(law, rows, columns, seed), expand=expand) for expand in (True, False))
        ratios.append(np.divide(*(model.evaluate(new)["mse"] for model in models)))
    assert np.mean(ratios) < 1.02
    assert np.median(ratios) == 1


@pytest.mark.parametrize("noise", ["uneven", "very uneven", "heavy-tailed"])
def test_a_straight_law_stays_straight_under_noise_that_is_not_normal(noise):
    taken = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = random.normal(size=(500, 8))
        scales = {
            "uneven": np.exp(x[:, 0] / 2),
            "very uneven": np.exp(x[:, 0]),
            "heavy-tailed": random.lognormal(size=500),
        }
        y = x @ random.normal(size=8) + scales[noise] * random.normal(size=500)
        taken += train_table(np.column_stack([x, y]), expand=True).summary["expansion"]["features"] > 0
    assert taken <= 1


def test_a_curve_is_found_beside_wild_rows():
    rows = table(bent, 800)
    wild = rows.with_columns(y=rows["y"].clone().scatter([3, 400], [25.0, -25.0]))
    assert train_table(wild, expand=True).evaluate(table(bent, seed=1))["r2"] > 0.8


def threefold(a, b, c):
    return a * b * (1 + c)


def test_three_columns_interact(tmp_path):
    model, new = train_table(table(threefold, 1000, 6), expand=True), table(threefold, 1000, 6, seed=1)
    largest = model.summary["effects"][0]
    assert (largest["kind"], sorted(largest["columns"])) == ("triple", ["x0", "x1", "x2"])
    assert largest["effect"] == pytest.approx((4 / 3) ** 1.5, rel=0.1)
    assert model.summary["expansion"]["triples"] == 1
    assert model.evaluate(new)["r2"] > 0.96  # pairs alone reach 0.42
    model.save(path := tmp_path / "model.json")
    assert_array_equal(adaline.load(path).predict(new), model.predict(new))


def test_many_weak_pairs_help_together(monkeypatch):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (2400, 8))
    products = np.einsum("ri,ij,rj->r", x, np.triu(random.choice([-0.08, 0.08], (8, 8)), 1), x)
    rows = np.column_stack([x, np.abs(x).sum(axis=1) + products + random.normal(size=2400)])
    error = train_table(rows[:400], expand=True).evaluate(rows[400:])["mse"]
    monkeypatch.setattr("adaline.tables.features.expansion.search._MAX_WEAK_FEATURES", 0)
    assert error < 0.93 * train_table(rows[:400], expand=True).evaluate(rows[400:])["mse"]


def test_an_exact_line_stays_a_line_and_goes_on():
    model = train_table(table(lambda a, b, _: 1 + 2 * a + 3 * b, columns=3, noise=0), expand=True)
    assert model.features == ["x0", "x1", "x2"]
    assert_allclose(model.predict({"x0": [100], "x1": [0], "x2": [0]}), 201)


def test_a_curve_is_not_reported_as_collinear_with_its_column():
    x = np.linspace(-2, 2, 500)
    assert train_table({"x": x, "y": np.abs(x) + x}, expand=True).summary["notes"] == []


def test_a_product_of_skewed_numbers_is_learnt():
    x = np.random.default_rng(0).lognormal(size=(300, 2))
    model = train_table({"width": x[:, 0], "depth": x[:, 1], "area": x.prod(axis=1)}, expand=True)
    assert "width × depth" in model.features
    assert_allclose(model.predict({"width": [0.5, 2, 5], "depth": [3, 2, 4]}), [1.5, 4, 20], rtol=0.02)


def test_repeated_rows_of_noise_do_not_pass_for_a_curve():
    rows = table(lambda a, *_: 0 * a, 150)
    assert train_table(pl.concat([rows] * 5), expand=True).summary["expansion"]["features"] == 0


def test_a_curved_column_is_held_outside_its_range():
    rows = table(bent)
    far = {"x0": [rows["x0"].max(), 5, 1e100], "x1": [1] * 3, "x2": [rows["x2"].min(), -9, -1e100], "x3": [0] * 3}
    predicted = train_table(rows, expand=True).predict(far)
    assert_allclose(predicted, predicted[0])


def test_the_ranking_names_the_law_and_gives_its_sizes():
    rows = mixed(3000)
    effects = train_table(rows, expand=True).summary["effects"]
    assert [(own["name"], own["kind"], own["columns"]) for own in effects[:2]] == [
        ("x", "curve", ["x"]),
        ("size × kind", "pair", ["size", "kind"]),
    ]
    sizes = {own["name"]: own["effect"] for own in effects}
    expected = {"x": (2 * rows["x"] ** 2).std(), "size × kind": 0.5**0.5, "size": 0.5, "day:weekday": 10**0.5 / 7}
    assert {name: sizes.pop(name) for name in expected} == pytest.approx(expected, rel=0.06)
    assert max(sizes.values()) < 0.05


def test_the_final_fit_is_ridge_regression_with_the_chosen_penalties():
    model = train_table(rows := mixed(), expand=True)
    block, scales = model.inspect().encode(rows), model._predictor.schema.penalty_scales
    peer = Ridge(model.summary["alpha"]).fit(block.x / scales, block.y[:, 0])
    assert_allclose(model.predict(rows), peer.predict(block.x / scales), atol=1e-6)


def test_units_and_the_order_of_columns_change_nothing():
    rows = table(bent)
    other = rows.select("x3", "x2", pl.col("x1") * 1e-9, pl.col("x0") * 1e7 + 1e9, pl.col("y") * 1000)
    assert_allclose(
        train_table(other, expand=True).predict(other) / 1000, train_table(rows, expand=True).predict(rows), atol=1e-4
    )


def test_weights_count_as_copies_in_any_unit_and_weight_zero_as_no_row():
    rows = table(bent).with_columns(w=pl.int_range(600) % 3)
    copied = rows[np.repeat(np.arange(600), rows["w"])].drop("w")
    rows = rows.with_columns(y=pl.when(pl.col("w") > 0).then("y").otherwise(1e6))
    expected = train_table(copied, expand=True).predict(copied)
    for unit in (1, 1000):
        model = train_table(rows.with_columns(pl.col("w") * unit), target="y", weight="w", expand=True)
        assert_allclose(model.predict(copied), expected, atol=1e-6)


def test_a_table_of_counts_is_as_good_as_its_rows():
    cases = pl.DataFrame({"a": list("ppppqqqq"), "b": list("rrssrrss"), "y": [0, 1] * 4})
    model = train_table(
        cases.with_columns(n=np.array([91, 9, 20, 80, 30, 70, 85, 15])), target="y", weight="n", expand=True
    )
    assert_allclose(model.predict_proba(cases[::2])[:, 1], [0.09, 0.8, 0.7, 0.15], atol=0.04)


@pytest.mark.parametrize("options", [{}, {"multiclass": "rest"}, {"balanced": True}, {"calibrate": False}])
def test_three_rings_of_classes(options):
    def law(a, b, _):
        return np.array(["in", "mid", "out"])[np.digitize(np.hypot(a, b), [0.9, 1.6])]

    assert train_table(table(law, 1200), expand=True, **options).evaluate(table(law, 2000, seed=1))["accuracy"] > 0.92


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 1.0}, {"solver": "batch"}, {"solver": "online"}])
def test_learning_options_go_with_it(options):
    model = train_table(table(bent), expand=True, **options)
    assert model.evaluate(table(bent, seed=1))["r2"] > 0.88
    assert model.summary["alpha"] == options.get("alpha", model.summary["alpha"])


def test_each_fold_chooses_from_its_own_training_rows():
    """The last fold's rows are only ever tested, so its error is that of a model of the rows before them."""
    rows = table(bent, 600)
    held_out = train_table(rows, expand=True, cv=2, ordered=True).summary["cv"]
    errors = [train_table(rows[:end], expand=True).evaluate(rows[end : end + 200])["mse"] for end in (200, 400)]
    assert held_out["rows"] == 400
    assert held_out["mse"] == pytest.approx(np.mean(errors))


def test_cross_validation_scores_noise_as_noise():
    assert train_table(table(lambda a, *_: 0 * a, 200, 30), expand=True, cv=5).summary["cv"]["r2"] < 0.02


def test_a_streamed_file_gives_the_model_of_a_frame(tmp_path, monkeypatch, request):
    monkeypatch.setattr("adaline.tables.features.expansion.sample.MAX_SAMPLE_ROWS", 300)
    (rows := mixed()).write_csv(path := tmp_path / "rows.csv")
    whole = train_table(rows, expand=True)
    request.getfixturevalue("small_chunks")
    streamed = train_table(path, expand=True)
    assert streamed.summary["rows"] == len(rows)
    assert streamed.features == whole.features
    assert_allclose(streamed.predict(rows), whole.predict(rows), atol=1e-6)


def test_a_sparse_file(tmp_path):
    rows = table(bent).to_numpy()
    lines = (" ".join([str(row[-1]), *(f"{i + 1}:{value}" for i, value in enumerate(row[:-1]))]) for row in rows)
    (path := tmp_path / "rows.libsvm").write_text("\n".join(lines))
    assert_allclose(
        train_table(path, expand=True).predict(path), train_table(rows, expand=True).predict(rows), atol=1e-6
    )


@pytest.mark.filterwarnings("ignore:.*nearly collinear")
@pytest.mark.parametrize("seed", range(3))
def test_a_spectrum_does_as_well_as_in_the_plain_model(seed, shared):
    rows = (
        pl.read_csv(shared / "quality" / "meats.csv")
        .drop("water", "protein", "rownames")
        .sample(215, shuffle=True, seed=seed)
    )
    plain, expanded = (train_table(rows[:160], expand=expand).evaluate(rows[160:])["r2"] for expand in (False, True))
    assert expanded > plain - 0.01


def test_the_budget_holds_when_every_pair_matters():
    x = np.random.default_rng(0).uniform(-2, 2, (3000, 12))
    y = np.sin(3 * x).sum(axis=1) + np.sin(2 * x * np.roll(x, 1, axis=1)).sum(axis=1)
    added = train_table(np.column_stack([x, y]), expand=True).summary["expansion"]["features"]
    assert MAX_ADDED_FEATURES / 2 < added <= MAX_ADDED_FEATURES


@pytest.mark.parametrize(
    "rows",
    [
        {"x": [1, 2, 3], "y": [1, 4, 9]},
        {"x": [14.62] * 30, "z": [0] * 30, "y": list(range(30))},
        {"x": list("abc") * 10, "y": list(range(30))},
        {"x": list(range(30)), "y": ["rare"] + ["common"] * 29},
    ],
)
def test_degenerate_tables_get_a_prediction_for_every_row(rows):
    assert not pl.Series(train_table(rows, expand=True).predict(rows)).has_nulls()


def test_what_cannot_be_expanded_is_refused(monkeypatch):
    with pytest.raises(InputError, match="standardize=False"):
        train_table(table(bent), expand=True, standardize=False)
    monkeypatch.setattr("adaline.tables.expanding.MAX_EXPANDED_FEATURES", 20)
    with pytest.raises(InputError, match="features are too many for expand=True; the limit is 20"):
        train_table(mixed(), expand=True)


def test_the_model_file_predicts_the_same_bits_and_gaps_get_predictions(tmp_path):
    model = train_table(mixed(), expand=True)
    model.save(path := tmp_path / "model.json")
    new = mixed(50, seed=1).with_columns(pl.col("kind").replace("a", "new"), x=pl.when(pl.col("x") > 0).then("x"))
    assert adaline.load(path).features == model.features
    assert len(set(model.features)) == len(model.features)
    assert_array_equal(adaline.load(path).predict(new), model.predict(new))
    assert np.isfinite(model.predict(new)).all()


def test_every_damaged_value_of_an_expansion_is_refused(tmp_path):
    train_table(mixed(), expand=True).save(path := tmp_path / "model.json")
    document = json.loads(path.read_text("utf-8"))
    for holder in [own for owns in document["expansion"].values() for own in owns]:
        for key, value in list(holder.items()):
            for damaged in (None, -1, [], [10**6, -(10**6), 0], ["1"]):
                holder[key] = damaged
                if key != "means" or damaged != [10**6, -(10**6), 0]:
                    path.write_text(json.dumps(document))
                    with pytest.raises(InputError, match="damaged"):
                        adaline.load(path)
            holder[key] = value


def test_the_boundary_of_a_ring_is_drawn_over_the_users_columns():
    rows = table(lambda a, b: np.hypot(a, b) < 1.3, columns=2)
    ax = plot.decision_boundary(train_table(rows, expand=True), rows, ax=Figure().subplots())
    (inside,) = (shape for shape in ax.collections if shape.get_gid() == "region-1")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x0", "x1")
    assert_allclose(np.hypot(*inside.get_paths()[0].vertices.T), 1.3, atol=0.2)


def test_the_command_ranks_effects_and_draws_them(cli, tmp_path):
    mixed().rename({"kind": "<$k_ind$>"}).write_csv(tmp_path / "rows.csv")
    done = cli("train", "rows.csv", "--expand", "--model", "model.json", "--report", "train.html")
    ranking = done.out[done.out.index("ranked by") :].splitlines()
    assert ranking[1].split()[:2] == ["x", "curve"]
    assert ranking[2].split()[:4] == ["size", "×", "<$k_ind$>", "pair"]
    assert cli("evaluate", "model.json", "rows.csv", "--report", "evaluate.html").code == 0
    for name in ("train.html", "evaluate.html"):
        page = (tmp_path / name).read_text("utf-8")
        assert "not drawn" not in page and "<$k" not in page
        for title in ("x", "day", "day:weekday", "spare", "size × &lt;$k_ind$&gt;"):
            assert f'<img alt="{title}"' in page


def test_the_command_names_and_draws_a_triple(cli, tmp_path):
    rows = table(lambda a, b, c: a * b * (1 + 2 * (c > 0)), 1000, 3)
    rows.with_columns(x2=np.where(rows["x2"] > 0, "$hi$", "lo")).write_csv(tmp_path / "rows.csv")
    done = cli("train", "rows.csv", "--expand", "--report", "train.html")
    page = (tmp_path / "train.html").read_text("utf-8")
    assert "1 triple" in done.out
    assert '<img alt="x0 × x1 × x2"' in page and "not drawn" not in page


@pytest.mark.parametrize(("rows", "columns"), [(400, 500), (150, 1000)])
def test_a_wide_table_gains_its_one_curve_and_no_other(rows, columns):
    def law(a, b, _):
        return a + np.abs(a) * 2 + b

    model, new = train_table(table(law, rows, columns), expand=True), table(law, 500, columns, seed=1)
    assert [own["name"] for own in model.summary["effects"] if own["kind"] == "curve"] == ["x0"]
    assert model.evaluate(new)["mse"] < train_table(table(law, rows, columns)).evaluate(new)["mse"] / 2


def test_a_class_too_rare_for_an_even_sample_gets_its_curve(monkeypatch):
    monkeypatch.setattr("adaline.tables.features.expansion.sample.MAX_SAMPLE_ROWS", 1000)

    def law(a, b, _):
        return (np.abs(a) < 0.4) & (np.random.default_rng(len(a)).uniform(size=len(a)) < 0.015)

    model = train_table(table(law, 40_000, 3), expand=True)  # an even sample would hold three of its rows
    assert model.evaluate(table(law, 30_000, 3, seed=1))["auc"] > 0.85


def test_a_strong_line_is_not_shrunk_with_the_noise_of_a_wide_table():
    def law(a, b, _):
        return a + np.abs(a) * 2 + b

    model = train_table(table(law, 300, 500), expand=True)
    assert model.summary["weights"][1] == pytest.approx(1, abs=0.1)
