"""A summary's figures in words, for the terminal and the report. Each is a name, a value and a remark."""

from typing import Any

from adaline._common.text import counted, percentage

Line = tuple[str, str, str]
_MOST_RECALLS = 8


def quality_lines(figures: dict[str, Any], classes: list[Any] | None) -> list[Line]:
    """For a summary, or for its "cv"."""
    mse = "MSE", f"{figures['mse']:.6g}", ""
    if classes is None:
        baseline = "Baseline MSE", f"{figures['baseline']['mse']:.6g}", "always the mean"
        return [("R²", f"{figures['r2']:.4f}", ""), mse, baseline]
    lines = [
        ("Accuracy", percentage(figures["accuracy"]), f"{figures['misclassified']:,} of {figures['rows']:,} wrong"),
        ("Baseline", percentage(figures["baseline"]["accuracy"]), "always the commonest class"),
    ]
    recalls = {
        str(label): recall for label, recall in zip(classes, figures["recall"], strict=True) if recall is not None
    }
    if len(classes) <= _MOST_RECALLS:
        lines += [(f"Recall of {label}", percentage(recall), "") for label, recall in recalls.items()]
    else:
        worst = min(recalls, key=recalls.__getitem__)
        lines.append(("Mean recall", percentage(sum(recalls.values()) / len(recalls)), ""))
        lines.append(("Lowest recall", percentage(recalls[worst]), f"of {worst}"))
    scores = {"AUC": figures["auc"], "Log loss": figures["log_loss"]}
    return [*lines, *((name, f"{value:.4f}", "") for name, value in scores.items() if value is not None), mse]


def method_lines(summary: dict[str, Any]) -> list[Line]:
    """How the model was reached."""
    lines = []
    added = summary.get("expansion")
    if added and added["features"]:
        terms = f"{counted(added['curves'], 'curve')}, {counted(added['pairs'], 'pair')}"
        terms += f", {counted(added['triples'], 'triple')}" * bool(added["triples"])
        lines.append(("Expansion", terms, f"{counted(added['features'], 'added feature')}"))
    elif added:
        lines.append(("Expansion", "none", "no curve or pair lowers the estimated held-out error"))
    if added and added["features"] and summary["alpha"]:
        lines.append(("Penalty", f"alpha {summary['alpha']:.4g}", "curves and interactions have their own"))
    elif summary.get("alpha_gain") and summary["alpha"]:
        gain = f"chosen; it lowers the estimated held-out error by {percentage(summary['alpha_gain'])}"
        lines.append(("Penalty", f"alpha {summary['alpha']:.4g}", gain))
    elif "alpha_gain" in summary and summary["alpha"]:
        lines.append(
            ("Penalty", f"alpha {summary['alpha']:.4g}", "chosen, since the weights could fit any targets without it")
        )
    elif summary.get("alpha"):
        lines.append(("Penalty", f"alpha {summary['alpha']:.4g}", "as given"))
    elif "alpha_gain" in summary:
        lines.append(("Penalty", "none", "the estimated held-out error would fall by less than 1%"))
    if summary.get("log_loss") is not None and "threshold" in summary:
        lines.append(
            ("Threshold", f"{summary['threshold']:.4g}", "the output at which both classes are equally likely")
        )
    if "epochs" in summary:
        start = "from" if summary["solver"] == "online" else "at"
        lines.append(
            ("Solver", summary["solver"], f"{counted(summary['epochs'], 'epoch')} {start} rate {summary['rate']:.4g}")
        )
    elif "solver" in summary:
        lines.append(("Solver", summary["solver"], f"the {'penalised ' * bool(summary['alpha'])}least-squares optimum"))
    if "gap" in summary:
        lines.append(
            ("Gap left", f"{summary['gap']:.3g}", f"to the optimum, whose MSE is {summary['optimal_mse']:.6g}")
        )
    return lines
