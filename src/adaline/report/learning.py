"""The report on a model and a table, after training or evaluating."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adaline import plot
from adaline._common.options import as_flag
from adaline._common.text import counted, listing
from adaline.linear.fit import Fit
from adaline.linear.scores import ClassScore, Score
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.train import train
from adaline.plot.boundary import MOST_NAMED_CLASSES
from adaline.plot.sample import Sample
from adaline.plot.subject import Names, Subject, can_replay, subject_of
from adaline.report.digest import Digest, Digester
from adaline.report.effects import draw_effects
from adaline.report.page import Page, source_name
from adaline.report.tables import confusion_table, weights_table, worst_table
from adaline.tables.predictor import Predictor
from adaline.tables.summary import spelled
from adaline.tables.training import Training
from adaline.tables.wording import Line, method_lines, quality_lines

# Training is repeated, to record its weights, only up to these sizes.
_MOST_REPEATED_PRODUCTS, _MOST_RECORDED_WEIGHTS = 1e9, 2e6


def training_page(done: Training, sources: Sequence[str], axis_names: Names = None) -> Page:
    """Needs the rows, so call it inside the `training` block. `axis_names` name the features in plots of rows."""
    rows, settings = done.data.rows, done.fit.problems[0].settings
    digester = Digester(done.fit.model, seed if isinstance(seed := settings.random_state, int) else 0)
    digest = rows.reduce(digester, digester.merge)
    fit = _recorded(done.fit, rows)
    return _page("train", done.predictor, done.summary, done.score, digest, sources, fit, axis_names)


class Evaluation:
    """Is shown each block of rows, and then makes the page."""

    def __init__(self, trained: Predictor) -> None:
        self.trained, self.digester = trained, Digester(trained.model)
        self.digest: Digest | None = None

    def __call__(self, block: Block) -> None:
        own = self.digester(block)
        self.digest = self.digester.merge(self.digest, own) if self.digest else own

    def page(self, summary: dict[str, Any], score: Score, model_path: str, source: str) -> Page:
        assert self.digest is not None
        page = _page("evaluate", self.trained, summary, score, self.digest, [source], None)
        page.read.insert(0, f"The model in {source_name(model_path)}.")
        return page


def _recorded(fit: Fit, rows: Rows) -> Fit:
    """Recording in the first run could lower its cap on epochs, and so change the model."""
    weights = len(fit.losses) * (fit.model.weights.size + fit.model.bias.size)
    small = weights <= _MOST_RECORDED_WEIGHTS and weights * rows.count <= _MOST_REPEATED_PRODUCTS
    if fit.method == "exact" or fit.history is not None or can_replay(fit) or not small:
        return fit
    again = train(rows, replace(fit.problems[0].settings, record_weights=True), fit.class_statistics)
    return replace(fit, history=again.history) if len(again.losses) == len(fit.losses) else fit


def _page(
    kind: str,
    trained: Predictor,
    summary: dict[str, Any],
    score: Score,
    digest: Digest,
    sources: Sequence[str],
    fit: Fit | None,
    axis_names: Names = None,
) -> Page:
    summary = spelled(summary, as_flag)
    schema, target = trained.schema, summary["target"] or "target"
    classes, features = schema.classes, counted(len(schema.features), "feature")
    if classes is None:
        lead = f"Regression on {features}."
    elif len(classes) == 2:
        lead = f"{classes[1]} (target 1) against {classes[0]} (target 0), from {features}."
    else:
        scheme = "pair of classes" if summary["multiclass"] == "pairs" else "class against the rest"
        lead = f"{len(classes):,} classes from {features}, with a neuron for each {scheme}."
    places = listing([source_name(source) for source in sources], 6)
    read = [f"{counted(score.rows, 'row')} used from {places}.", *summary["decisions"]]
    for source in set(sources) - {"-"}:
        read = [line.replace(source, source_name(source)) for line in read]
    if not summary["ignored"] and not summary["skipped_rows"]:
        read.append("No row or column was left out.")
    title = f"{'Learning' if fit else 'Predicting'} '{target}'"
    page = Page(kind, title, lead, _figures(summary, trained_on=fit is not None), read, summary.get("notes", []))

    subject = Subject(trained.model, schema.features, classes, target, fit, expansion=schema.expanding)
    if fit:
        _draw_learning(page, subject, fit)
    if schema.expansion:
        draw_effects(page, trained, digest.sample, summary.get("effects"))
    _draw_rows(page, subject_of(subject, axis_names), Sample(digest.sample.x, digest.sample.y, score.rows))
    page.tables.append(weights_table(trained, summary.get("std")))
    if classes is not None and isinstance(score, ClassScore):
        page.tables.append(confusion_table(score, classes))
    page.tables.append(worst_table(digest.misses, classes))
    return page


def _figures(summary: dict[str, Any], trained_on: bool) -> list[Line]:
    """Recall stands beside the confusion matrix."""

    def quality(figures: dict[str, Any], suffix: str, scope: str) -> list[Line]:
        lines = quality_lines(figures, summary.get("classes"))
        return [(name + suffix, value, remark or scope) for name, value, remark in lines if "Recall of" not in name]

    shown = quality(summary, "", "on the training rows" if trained_on else "on all rows used")
    if cv := summary.get("cv"):
        held_out = quality(cv, ", held out", f"in {cv['folds']} {'ordered ' * cv['ordered']}folds")
        shown += [line for line in held_out if cv["ordered"] or not line[0].startswith("Baseline")]
    return shown + method_lines(summary)


def _draw_learning(page: Page, subject: Subject, fit: Fit) -> None:
    if fit.method == "exact":
        page.picture_notes.append("The exact solver needs no epochs. To watch the neuron learn, add --solver batch.")
        return
    page.draw("Loss curve", "The loss after each epoch, and the lowest possible loss.", plot.loss_curve, subject)
    if fit.history is None and not can_replay(fit):
        page.picture_notes.append("This run is large, so its weights are plotted only if you add --history.")
        return
    page.draw("Weights over the epochs", "The bias and each weight after each epoch.", plot.weight_history, subject)
    if fit.problems[0].statistics.has_gram:
        caption = "The weights move downhill towards the optimum. Each ring joins weights of equal loss."
        page.draw("Path of descent", caption, plot.descent_path, subject)


def _draw_rows(page: Page, subject: Subject, sample: Sample) -> None:
    if len(sample.y) < sample.total:
        page.picture_notes.append(
            f"Plots of rows show a seeded random sample of {len(sample.y):,}. "
            f"The figures, the tables and any curves cover all {sample.total:,} rows."
        )
    rows = subject, sample, None
    if subject.classes is None:
        caption = "The closer a dot is to the diagonal, the better that row's prediction."
        page.draw("Predicted against actual", caption, plot.predicted_actual, *rows)
        caption = "Each row's error. A curved pattern means that the relation is not linear."
        page.draw("Residuals", caption, plot.residuals, *rows)
        return
    # A curved boundary in more than two features cannot be shown usefully in a plane.
    flat = subject.expansion.plain == 2 if subject.expansion else len(subject.features) > 1
    if flat and len(subject.classes) <= MOST_NAMED_CLASSES:
        page.draw("Decision boundary", "Rows that the model gets wrong are ringed.", plot.decision_boundary, *rows)
    page.draw("Outputs by class", "The model is least sure of the rows near the threshold.", plot.class_outputs, *rows)
