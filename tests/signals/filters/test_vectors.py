"""The compiled vector operations against their NumPy forms, which also fail on any read or write past an array."""

import os
import subprocess
import sys

import numpy as np

SCRIPT = """
import sys
import numpy as np
from adaline import AdaptiveFilter

rng, results = np.random.default_rng(0), []
for taps, channels, unit, path in [(1, 1, 0, None), (17, 2, 1j, None), (47, 1, 0, None), (5, 1, 0, np.ones(40) / 40)]:
    reference = rng.normal(size=(700, channels)) + unit * rng.normal(size=(700, channels))
    desired = reference[:, 0] + 0.1 * rng.normal(size=700)
    for step in (None, 0.01):
        adaptive = AdaptiveFilter(taps, step, secondary_path=path)
        results += adaptive.process(reference[:333], desired[:333])
        results += [adaptive.filter(reference[333:340]), *adaptive.process(reference[340:], desired[340:])]
np.save(sys.argv[1], np.concatenate(results))
"""


def test_filters_give_the_same_without_compiling(tmp_path):
    for disabled in "01":
        command = [sys.executable, "-c", SCRIPT, tmp_path / disabled]
        subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": disabled}, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), np.load(tmp_path / "1.npy"), atol=1e-9)
