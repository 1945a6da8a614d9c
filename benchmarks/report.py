"""`adaline train --report`, start-up included, against a script that makes a like page with the usual libraries."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import ADALINE, Row, best_process, show

PEER = """
import base64, io, sys
import numpy as np, pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

table = pd.read_csv(sys.argv[1], engine="pyarrow")
X, y = table.iloc[:, :-1], table.iloc[:, -1]
model = Ridge(1e-9).fit(X, y)
rows = pd.DataFrame({"actual": y, "predicted": model.predict(X)}).eval("error = actual - predicted")
sample = rows.sample(min(2000, len(rows)), random_state=0)
parts = [f"<p>R² {r2_score(y, rows.predicted):.4f}</p>", pd.DataFrame({"weight": model.coef_}, X.columns).to_html()]
parts.append(rows.loc[rows.error.abs().nlargest(20).index].to_html())
for across, up, slope in ("actual", "predicted", 1), ("predicted", "error", 0):
    figure, file = Figure(figsize=(4.5, 4.3), layout="constrained"), io.BytesIO()
    ax = figure.subplots(subplot_kw={"xlabel": across, "ylabel": up})
    ax.scatter(sample[across], sample[up], s=14)
    ax.axline((0, 0), slope=slope, color="black", label="perfect")
    ax.legend()
    figure.savefig(file, format="png", dpi=150)
    parts.append(f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">')
open(sys.argv[2], "w", encoding="utf-8").write("".join(parts))
"""


def _time(script: str, *arguments: str | Path) -> tuple[float, str]:
    """The seconds taken, and the R² on the page, which is the last argument."""
    seconds = best_process(script, *arguments).seconds
    return seconds, re.findall(r"R²\D*(\d\.\d{4})", Path(arguments[-1]).read_text("utf-8"))[0]


def run() -> Iterator[Row]:
    random = np.random.default_rng(0)
    for rows in (1_000, 2_000_000):
        with tempfile.TemporaryDirectory() as folder:
            table, page = Path(folder, "table.csv"), Path(folder, "report.html")
            x = random.normal(size=(rows, 20))
            y = x @ random.normal(size=20) + random.normal(size=rows)
            pl.DataFrame(x).with_columns(y=y).write_csv(table, float_precision=6)
            seconds, r2 = _time(ADALINE, "train", table, "--report", page)
            size = page.stat().st_size
            peer_seconds, peer_r2 = _time(PEER, table, page)
        assert r2 == peer_r2, (r2, peer_r2)
        job, peer = f"`train --report`, CSV of {rows:,} × 20, whole process", "pandas + scikit-learn + Matplotlib"
        yield Row(job, seconds, peer, peer_seconds, remark=f"page of {size / 1e3:.0f} kB")


if __name__ == "__main__":
    show(run())
