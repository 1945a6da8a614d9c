"""Polars' threads do not survive a fork, and a child that hands them work waits for ever. It is refused instead."""

import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from adaline.errors import InputError

_MOST_WAITS, _WAIT_SECONDS = 500, 0.001
_TIMES = slice(11, 13)  # user and system time, among the fields that follow a thread's name

_started = False  # Polars' threads, in this process or in one that it was forked from
_lost = False


def check_polars_can_run() -> None:
    """Call before any work on a table."""
    global _started
    if _lost:
        raise InputError(
            "Tables cannot be read in a process that was forked after its parent had used Polars, which would hang. "
            "Start workers with the spawn method: multiprocessing.get_context('spawn')."
        )
    _started = True


def _has_pool_thread() -> bool:
    """Finds the program's own use of Polars too, where the system names threads as Linux does.

    A thread names itself when it first runs, so one that is awake but has had no processor time is waited for.
    """
    for _ in range(_MOST_WAITS):
        starting = False
        for status in Path("/proc/self/task").glob("*/stat"):
            with suppress(OSError, ValueError):  # the thread has just ended
                head, tail = status.read_bytes().rsplit(b") ", 1)
                (thread, name), fields = head.split(b" (", 1), tail.split()
                if re.fullmatch(rb"polars-\d+", name):
                    return True
                unused = fields[_TIMES] == [b"0", b"0"] and int(thread) != threading.get_native_id()
                starting |= unused and fields[0] != b"S"
        if not starting:
            break
        time.sleep(_WAIT_SECONDS)
    return False


def _before_fork() -> None:
    global _started
    _started = _started or ("polars" in sys.modules and _has_pool_thread())


def _in_child() -> None:
    global _lost
    _lost = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
