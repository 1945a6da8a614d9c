"""When a pass that NumPy can do is given to a compiled kernel instead.

Loading Numba takes longer than most fits, so a process starts with NumPy, and changes over once the kernels would have
saved it a good part of that time. The two sum in different orders, so their last bits differ. The choice follows from
the passes made so far and never from a clock, so a program gives the same bits each time it runs.
"""

import sys

from adaline.linear.statistics.rows import Rows

_WORTH_LOADING = 0.2  # seconds; loading takes about 0.3, but a process that has come this far is usually in a loop
_LEAST_VALUES = 2**17  # smaller passes are mostly Python's time either way

_missed_seconds = 0.0


def worth_compiling(rows: Rows, saved_per_value: float, passes: int = 1) -> bool:
    """Ask once for each job. The first large one in a process is always NumPy's, and so is any on a table."""
    global _missed_seconds
    values = rows.count * rows.features
    if not rows.from_array or values < _LEAST_VALUES:
        return False
    missed, _missed_seconds = _missed_seconds, _missed_seconds + passes * values * saved_per_value
    return missed > (0 if "adaline._common.jit" in sys.modules else _WORTH_LOADING)
