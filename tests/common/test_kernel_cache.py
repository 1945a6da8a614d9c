"""Each run is a new process, on a copy of the package that has one small kernel added."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import adaline

KERNEL = """
import numpy as np
from adaline._common.jit import kernel
from adaline.helper import scaled

@kernel
def answer(x):
    return scaled(np.full(3, x).max())
"""
HELPER = """
from adaline._common.jit import inline
from adaline.constant import FACTOR

@inline
def scaled(x):
    return FACTOR * x
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "adaline"
    shutil.copytree(Path(adaline.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in {"looping": KERNEL, "helper": HELPER, "constant": "FACTOR = 2"}.items():
        (package / f"{name}.py").write_text(source)
    return package


def run(package, before_call=""):
    """The kernel's answer for 10, and whether its code came from the disk."""
    program = f"from adaline.looping import answer\n{before_call}\nprint(answer(10), len(answer.stats.cache_hits))"
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    done = subprocess.run(
        [sys.executable, "-B", "-c", program], cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and not done.stderr, done.stderr
    answer, hits = map(int, done.stdout.split())
    return answer, bool(hits)


def test_a_change_two_imports_away_is_compiled_in_and_an_unrelated_one_is_not(package):
    assert run(package) == (20, False)
    (package / "textbook.py").write_text("")
    assert run(package) == (20, True)
    (package / "constant.py").write_text("FACTOR = 3")
    assert run(package) == (30, False)


def test_a_damaged_entry_is_compiled_again_and_replaced(package):
    run(package)
    (entry,) = package.rglob("*.nbc")
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 4] ^= 0xFF
    entry.write_bytes(damaged)
    assert run(package) == (20, False)
    assert run(package) == (20, True)
    entry.write_bytes(b"")
    assert run(package) == (20, False)


def test_a_folder_that_stops_being_writable_costs_only_the_compilation(package):
    block = "import os; os.rmdir('adaline/__pycache__'); open('adaline/__pycache__', 'w').close()"
    assert run(package, block) == (20, False)


def test_a_kernel_from_the_disk_runs_without_the_compiler_and_another_can_still_be_compiled(package):
    run(package)
    loaded = "answer(10); import sys; assert 'numba.np.polynomial.polynomial_core' not in sys.modules"
    assert run(package, f"{loaded}; assert answer(1.5) == 3.0") == (20, True)
