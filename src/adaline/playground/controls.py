"""The value, the choices and the range of each control, by its name in the page."""

from __future__ import annotations

from typing import Any

import numpy as np

from adaline._common.text import counted
from adaline.playground.datasets import built_in
from adaline.playground.frame import Json, number, short
from adaline.playground.run import Run
from adaline.playground.state import OWN_TABLE, Session
from adaline.playground.table import NONE, Columns

_STOPS_IN_A_DECADE = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
_TOP_STOP = 2  # no stable limit is above 1, because the bias alone has an eigenvalue of 1


def rate_stops(run: Run) -> list[float]:
    """The rates of the slider. They reach at least a decade below the stable limit."""
    lowest = min(-4, int(np.floor(np.log10(run.stable_rate))) - 1)
    stops = (float(f"{stop}e{power}") for power in range(lowest, 1) for stop in _STOPS_IN_A_DECADE)
    return [stop for stop in stops if stop <= _TOP_STOP]


def controls(session: Session) -> dict[str, Json]:
    """A control that is not named is hidden."""
    state, run, table = session.state, session.run, session.table
    names = ["standardize", "rule", "rate", "by"]
    names += ["product", "perceptron"] * session.classify + ["batch_size"] * (state.rule == "mini")
    shown: dict[str, Json] = {name: {"value": getattr(state, name)} for name in names}
    if state.rule != "batch":
        shown["shuffle"] = {"value": state.shuffle}
    titles = {name: dataset.title for name, dataset in built_in().items()}
    shown["dataset"] = _choice(state.dataset, ({OWN_TABLE: table.name} if table else {}) | titles)
    shown["epochs"] = _choice(session.epochs, {count: str(count) for count in session.epochs_offered})
    views = {
        key: " and ".join(session.weight_names[i] for i in pair) if pair else "all weights"
        for key, pair in session.axes_offered.items()
    }
    shown["axes"] = _choice(session.axes, views)
    for index, weight in enumerate(run.start):
        shown[f"start{index}"] = {"value": float(f"{weight:.6g}"), "label": session.weight_names[index]}
    stops = np.log(rate_stops(run))
    nearest = int(np.abs(stops - np.log(state.rate)).argmin())
    shown["rate_stop"] = {"value": nearest, "max": len(stops) - 1, "text": number(state.rate)}
    steps, last = (-(-updates // session.stride) for updates in (session.position, run.last))
    shown["position"] = {"value": steps, "max": last, "text": _clock(session)}
    return shown | (_column_controls(session, state.columns) if state.columns else {})


def _choice(value: Any, options: dict[Any, str]) -> Json:
    return {"value": value, "options": [[key, short(text, 40)] for key, text in options.items()]}


def _column_controls(session: Session, columns: Columns) -> dict[str, Json]:
    table = session.table
    assert table is not None
    numeric = {position: table.names[position] for position in table.numbers}
    targets = {NONE: "none: fit a line"} | {position: table.names[position] for position in table.classes}
    shown = {
        "across": _choice(columns.across, numeric),
        "up": _choice(columns.up, numeric),
        "target": _choice(columns.target, targets),
    }
    if columns.target != NONE:
        labels = dict(enumerate(table.classes[columns.target][0]))
        shown["positive"] = _choice(columns.positive, labels)
        shown["negative"] = _choice(columns.negative, {NONE: "the others"} | labels)
    return shown


def _clock(session: Session) -> str:
    epoch, update = divmod(session.position, session.run.per_epoch)
    return f"Epoch {epoch} of {session.epochs}" + f" + {counted(update, 'update')}" * bool(update)


def status(session: Session) -> Json:
    run, stops = session.run, np.log(rate_stops(session.run))
    limit, exact = run.stable_rate, run.per_epoch == 1
    warning = ""
    if session.state.rate > limit * (1 + 1e-9) and exact:
        warning = "The rate is above the stable limit, so each step overshoots and the loss grows."
    elif session.state.rate > limit and run.losses[-1] > 10 * run.losses[0]:
        warning = "At this rate the updates overshoot, and the loss grows."
    return {
        "hint": session.dataset.hint,
        "warning": warning,
        "clock": _clock(session),
        "finished": session.position == run.last,
        "limit": float(np.interp(np.log(limit), stops, np.linspace(0, 1, len(stops)))),
        "limit_text": f"{'Stable' if exact else 'Always stable'} below {number(limit, 3)}",
    }
