"""The package works away from the checkout, however it was installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-build-isolation", "--no-index")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_read_only(tmp_path, origin):
    if origin == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
        source = next(tmp_path.glob("adaline_lms-*.whl"))
    elif (ROOT / ".git").exists() and shutil.which("git"):
        source = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    pip("install", source, "--target", site := tmp_path / "site", "--no-compile")

    # A file where each cache folder would go stops even root from writing there.
    for folder in [path for path in site.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA_", "XDG_"))}
    options = {"cwd": tmp_path, "env": environment | {"PYTHONPATH": str(site), "HOME": str(home)}}

    assert run(sys.executable, "-c", "import adaline; print(adaline.__file__)", **options).startswith(str(site))
    assert "1.239302" in run(site / "bin" / "adaline", "demo", **options)
    assert (tmp_path / "adaline-demo.html").exists()
    table = site / "adaline" / "data" / "iris.csv"
    assert "online" in run(site / "bin" / "adaline", "train", table, "--solver", "online", **options)
