"""The report's pictures of an expanded model: each column's curve over its data, and heat maps of interactions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from adaline._common.text import counted
from adaline.linear.statistics.rows import Block
from adaline.plot import look
from adaline.report.page import Cell, Page, Table
from adaline.tables.features.date import DateColumn
from adaline.tables.features.expansion.bases import Group, SplineBasis
from adaline.tables.features.expansion.effects import Part, rank_effects, split_model
from adaline.tables.predictor import Predictor

_MOST_COLUMNS, _MOST_INTERACTIONS, _MOST_RANKED = 30, 18, 100
_MOST_CATEGORIES = 24  # on one axis; the commonest are shown
_MOST_CLASSES = 7
_CELLS = 12  # along a number's side of a heat map, and for its means of rows
_FEW_VALUES = 31  # a number with no more has a cell for each
_PANELS, _PANEL_CELLS = 3, 7  # a triple has so many heat maps, each so many cells high
_RUG_ROWS = 500


def draw_effects(page: Page, trained: Predictor, sample: Block, ranking: list[dict[str, Any]] | None) -> None:
    """Add the ranking and the pictures of the largest effects. `sample` holds encoded rows."""
    schema = trained.schema
    assert schema.expansion is not None
    parts = {part.name: part for part in split_model(schema.groups, schema.expansion, trained.model)}
    ranking = ranking or rank_effects(list(parts.values()), sample)
    painter, ranked = _Painter(trained, sample), [parts[entry["name"]] for entry in ranking if entry["effect"]]
    columns = [part for part in ranked if len(part.groups) == 1]
    interactions = [part for part in ranked if len(part.groups) > 1]
    for part in columns[:_MOST_COLUMNS]:
        page.draw(part.name, painter.column_caption, painter.column, part)
    for part in interactions[:_MOST_INTERACTIONS]:
        plot, others = (
            (painter.pair, "its columns") if part.kind == "pair" else (painter.triple, "its columns and pairs")
        )
        page.draw(
            part.name, f"What the {part.kind} adds to the effects of {others}. Grey cells have no rows.", plot, part
        )
    for own, noun, most in (columns, "column", _MOST_COLUMNS), (interactions, "interaction", _MOST_INTERACTIONS):
        if len(own) > most:
            page.picture_notes.append(f"Of {counted(len(own), noun)}, the {most} with the largest effects are drawn.")
    largest = ranking[0]["effect"] or 1.0
    rows = [
        [
            Cell(entry["name"]),
            Cell(entry["kind"], "name"),
            Cell(f"{entry['effect']:.4g}", "bar", entry["effect"] / largest),
        ]
        for entry in ranking[:_MOST_RANKED]
    ]
    remark = "An effect is the standard deviation of what a column or an interaction adds to the output."
    remark += f" These are the largest {_MOST_RANKED}; --json gives them all." * (len(ranking) > _MOST_RANKED)
    page.tables.append(Table("Effects", remark, ["columns", "kind", "effect"], rows))


class _Cells(NamedTuple):
    """A column's values in ranges or categories."""

    members: np.ndarray  # each row's cell, or −1
    features: np.ndarray  # cells × the group's features: a typical value
    labels: list[str]


class _Layout(NamedTuple):
    """Where a column's effect and its rows lie along the horizontal axis."""

    places: np.ndarray
    added: np.ndarray  # places × outputs
    style: dict[str, Any]
    rows: np.ndarray
    centres: np.ndarray  # of its cells
    members: np.ndarray  # each row's cell, or −1


@dataclass(frozen=True)
class _Painter:
    trained: Predictor
    sample: Block

    @property
    def _output_names(self) -> list[str]:
        schema = self.trained.schema
        if schema.classes is None:
            return [look.plain(schema.target.name or "the target")]
        return [look.plain(label) for label in schema.classes[len(schema.classes) == 2 :]]

    @property
    def column_caption(self) -> str:
        if len(self._output_names) > 1:
            return "What it adds to each class's output."
        if self.trained.schema.classes:
            return "What it adds to the output. Dots are means of rows, with the other effects taken off."
        return "What it adds to the prediction. Dots are rows, with the other effects taken off."

    def _at(self, part: Part, values: Sequence[np.ndarray]) -> np.ndarray:
        """What the part adds, less its mean, where each of its groups has these features."""
        schema = self.trained.schema
        assert schema.expansion is not None
        x = np.zeros((len(values[0]), len(schema.plain_features)))
        for group, own in zip(part.groups, values, strict=True):
            x[:, group.features] = own
        return part.contributions(schema.expansion.encode(x)) - part.contributions(self.sample.x).mean(axis=0)

    def _is_date(self, group: Group) -> bool:
        return any(
            isinstance(column, DateColumn) and column.name == group.name for column in self.trained.schema.columns
        )

    def _present(self, group: Group) -> np.ndarray:
        """The rows whose number is their own, and not filled in."""
        schema = self.trained.schema
        column, span = next(
            own for own in zip(schema.columns, schema.spans, strict=True) if own[0].name == group.column
        )
        return (
            self.sample.x[:, span.stop - 1] == 0
            if group.is_number and column.imputes
            else np.ones(len(self.sample.y), bool)
        )

    def _cells(self, group: Group, most: int = _FEW_VALUES) -> _Cells:
        x = self.sample.x[:, group.features]
        if x.shape[1] > 1:
            shown = np.sort(np.argsort(-x.sum(axis=0), kind="stable")[: min(most, _MOST_CATEGORIES)])
            names = self.trained.schema.plain_features[group.features]
            members = np.where(x[:, shown].max(axis=1) == 1, x[:, shown].argmax(axis=1), -1)
            return _Cells(members, np.eye(x.shape[1])[shown], [names[i][len(group.name) + 1 :] for i in shown])
        present = self._present(group)
        values = np.unique(x[present, 0])
        if len(values) > most:
            count = min(most, _CELLS)
            values = np.unique(np.quantile(x[present, 0], (np.arange(count) + 0.5) / count, method="nearest"))
        members = np.where(present, np.searchsorted((values[1:] + values[:-1]) / 2, x[:, 0]), -1)
        labels = _as_dates(values).astype("datetime64[D]") if self._is_date(group) else [f"{own:.5g}" for own in values]
        return _Cells(members, values[:, None], list(map(str, labels)))

    def column(self, part: Part, ax: Axes) -> None:
        (group,), names = part.groups, self._output_names
        layout = self._along_number(part, ax) if group.is_number else self._by_category(part, ax)
        if len(names) > 1:
            widest = np.sort(np.argsort(-np.ptp(layout.added, axis=0))[:_MOST_CLASSES])
            for place, output in enumerate(widest):
                style = look.stroke(place) | layout.style
                ax.plot(layout.places, layout.added[:, output], label=names[output], **style)
        else:
            self._draw_rows(part, layout, ax)
            ax.plot(layout.places, layout.added[:, 0], color=look.colour(2), linewidth=2, **layout.style)
        look.finish(ax, look.plain(group.name, 40), "added to the output" if len(names) > 1 else self._added_to(0))

    def _along_number(self, part: Part, ax: Axes) -> _Layout:
        (group,) = part.groups
        cells, values = self._cells(group), self.sample.x[:, group.features.start]
        present = values[cells.members >= 0]
        grid, rug = self._grid(group, present), present[:: 1 + len(present) // _RUG_ROWS]
        places = grid, values, cells.features[:, 0], rug
        if self._is_date(group):
            places = tuple(map(_as_dates, places))  # type: ignore[assignment]
            ax.tick_params(axis="x", labelrotation=45)
        else:
            ax.locator_params(axis="x", nbins=6)
        bottom = ax.get_xaxis_transform()
        ax.plot(places[3], np.full(len(rug), 0.015), "|", color=look.INK, alpha=0.2, transform=bottom, rasterized=True)
        return _Layout(places[0], self._at(part, [grid[:, None]]), {}, places[1], places[2], cells.members)

    def _by_category(self, part: Part, ax: Axes) -> _Layout:
        cells = self._cells(part.groups[0])
        places = np.arange(len(cells.labels))
        _label_cells(ax.xaxis, cells.labels)
        ax.set_xlim(-0.6, len(places) - 0.4)
        dashes = {"linestyle": "none", "marker": "_", "markersize": min(40, 200 / len(places)), "markeredgewidth": 2.5}
        jittered = cells.members + np.random.default_rng(0).uniform(-0.25, 0.25, len(cells.members))
        return _Layout(places, self._at(part, [cells.features]), dashes, jittered, places, cells.members)

    def _draw_rows(self, part: Part, layout: _Layout, ax: Axes) -> None:
        """Partial residuals: each row's target, less what the other parts add."""
        added, shown = part.contributions(self.sample.x)[:, 0], layout.members >= 0
        errors = self.sample.y.ravel() - self.trained.model.outputs(self.sample.x)[:, 0]
        residuals = (errors + added - added.mean())[shown]
        if self.trained.schema.classes:  # single rows would only form two bands
            counts, sums = (np.bincount(layout.members[shown], own, len(layout.centres)) for own in (None, residuals))
            filled = counts > 0
            ax.scatter(layout.centres[filled], sums[filled] / counts[filled], **look.dots(0, len(counts)))
            return
        ax.scatter(layout.rows[shown], residuals, **look.dots(0, len(residuals))).set_alpha(0.3)
        low, high = np.quantile(residuals, [0.005, 0.995])  # a few wild rows would flatten the curve
        low, high = min(low, layout.added.min()), max(high, layout.added.max())
        ax.set_ylim(low - (high - low) / 12, high + (high - low) / 20)

    def _grid(self, group: Group, values: np.ndarray) -> np.ndarray:
        """The ends of the rows' range, and every place between them where the curve bends."""
        expansion, feature = self.trained.schema.expansion, group.features.start
        assert expansion is not None
        knots = [own.knots for own in expansion.bases if isinstance(own, SplineBasis) and own.feature == feature]
        return np.unique(np.concatenate([*knots, [-np.inf, np.inf]]).clip(values.min(), values.max()))

    def _added_to(self, output: int) -> str:
        name = self._output_names[output]
        return f"added to the output for {name}" if self.trained.schema.classes else f"added to {name}"

    def pair(self, part: Part, ax: Axes) -> None:
        self._heat_maps(part, [self._cells(group) for group in part.groups], [ax])
        look.finish(ax, *(look.plain(group.name, 40) for group in part.groups))

    def triple(self, part: Part, ax: Axes) -> None:
        """Heat maps of two columns, one for each of a few values of the column that loses least by being cut so."""

        def detail(group: Group) -> float:
            count = len(np.unique(self.sample.x[:, group.features.start])) if group.is_number else 0
            return _PANELS + 0.5 if count > _FEW_VALUES else len(self._cells(group).labels)

        across, up, third = sorted(part.groups, key=detail, reverse=True)
        cells = [self._cells(across), self._cells(up, _PANEL_CELLS), self._cells(third, _PANELS)]
        figure: Any = ax.figure
        ax.remove()
        axes = figure.subplots(len(cells[2].labels), sharex=True, squeeze=False)[::-1, 0].tolist()
        self._heat_maps(replace(part, groups=(across, up, third)), cells, axes)
        for own, label in zip(axes, cells[2].labels, strict=True):
            own.set_title(f"{look.plain(third.name, 30)} = {look.plain(label, 16)}", fontsize="small", pad=3)
            own.tick_params(axis="y", labelsize="x-small")
            look.finish(own, look.plain(across.name, 40) * (own is axes[0]), "")
        figure.supylabel(look.plain(up.name, 40), fontsize="medium")

    def _heat_maps(self, part: Part, cells: Sequence[_Cells], axes: list[Axes]) -> None:
        """The first column runs across and the second up. Each cell of a third has one of `axes`, on the same scale."""
        shape = tuple(len(own.labels) for own in cells)
        places = np.indices(shape).reshape(len(shape), -1)
        added = self._at(part, [own.features[place] for own, place in zip(cells, places, strict=True)])
        output = int(part.contributions(self.sample.x).var(axis=0).argmax())
        seen, members = np.zeros(shape, bool), np.array([own.members for own in cells])
        seen[tuple(members[:, (members >= 0).all(axis=0)])] = True
        heights = np.ma.masked_array(added[:, output].reshape(shape), ~seen).reshape(*shape[:2], -1).T
        reach = float(np.abs(heights).max()) or 1.0
        colours = colormaps["RdBu_r"].with_extremes(bad=look.FAINT)
        for ax, own in zip(axes, heights, strict=True):
            image = ax.imshow(
                own, colours, vmin=-reach, vmax=reach, origin="lower", aspect="auto", interpolation="none"
            )
            _label_cells(ax.xaxis, cells[0].labels)
            _label_cells(ax.yaxis, cells[1].labels)
        ax.figure.colorbar(image, ax=axes, label=self._added_to(output))


def _as_dates(days: np.ndarray) -> np.ndarray:
    return (days * 86_400).astype("datetime64[s]")


def _label_cells(axis: Any, labels: list[str]) -> None:
    crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 30
    axis.set_ticks(range(len(labels)), [look.plain(label, 16) for label in labels])
    axis.set_tick_params(labelrotation=90 * crowded, labelsize="small" if len(labels) <= 16 else "x-small")
