"""Run the benchmarks, all or those named, and write their rows into docs/performance.md."""

import os
import subprocess
import sys
from pathlib import Path

MODULES = ["textbook", "estimators", "tuning", "tables", "real_tables", "report", "filters", "hum", "echo", "cluster"]
HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
TABLE = "| Job | Adaline | Fastest peer | Its time | Ratio | Goal | Machine's limit | Remark |\n" + "|---" * 8 + "|\n"


def publish(module: str, rows: list[str]) -> None:
    before, mark, rest = PAGE.read_text("utf-8").partition(f"<!-- {module} -->\n")
    after = rest[rest.index("<!-- end -->") :]
    PAGE.write_text(f"{before}{mark}\n{TABLE}{''.join(rows)}\n{after}", "utf-8")


def main() -> None:
    # Two pin OpenBLAS to old, slow kernels. The third would have each process compile Adaline's source, which an
    # installed package never does.
    unwanted = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if key not in unwanted}
    for module in sys.argv[1:] or MODULES:
        # A process each, so that one peer's idle threads never slow down the next benchmark.
        with subprocess.Popen(
            [sys.executable, HERE / f"{module}.py"], stdout=subprocess.PIPE, encoding="utf-8", env=environment
        ) as process:
            rows = []
            for line in process.stdout or ():
                print(line, end="", flush=True)
                rows += [line] * line.startswith("|")
        if process.returncode:
            sys.exit(f"benchmarks/{module}.py failed")
        publish(module, rows)


if __name__ == "__main__":
    main()
