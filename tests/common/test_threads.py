import threading

import pytest

from adaline._common import threads
from adaline._common.threads import in_turns, one_blas_thread, ordered_reduce, thread_map


@pytest.fixture(autouse=True)
def four_threads(monkeypatch):
    monkeypatch.setattr(threads, "_allowed_threads", lambda _: 4)


def test_items_are_prepared_side_by_side_and_used_in_order():
    together, used = threading.Barrier(4, timeout=60), []
    in_turns(lambda item: (together.wait(), item)[1], lambda _, item: used.append(item), range(40), 4)
    assert used == list(range(40))


def test_results_are_merged_in_order_though_the_first_comes_last():
    last_done = threading.Event()

    def listed(item):
        if item == 15:
            last_done.set()
        assert item or last_done.wait(60)
        return [item]

    assert ordered_reduce(listed, list.__add__, range(16)) == list(range(16))


def test_the_earliest_failure_is_raised_even_if_it_comes_last():
    later_failed = threading.Event()

    def fail(item):
        if item == 0:
            assert later_failed.wait(60)
        later_failed.set()
        raise ValueError(item)

    with thread_map() as on_threads, pytest.raises(ValueError, match=r"^0$"):
        on_threads(fail, range(3))


def test_an_interruption_leaves_no_thread_waiting():
    together, before = threading.Barrier(4, timeout=60), threading.active_count()

    def prepare(item):
        if item < 4:
            together.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_turns(prepare, lambda *_: None, range(1000), 4)
    assert threading.active_count() == before


def test_the_passes_of_one_fit_share_their_threads_which_end_with_it():
    together, before = threading.Barrier(4, timeout=60), threading.active_count()
    with one_blas_thread():
        first, second = (
            ordered_reduce(lambda _: (together.wait(), {threading.current_thread()})[1], set.union, range(4))
            for _ in range(2)
        )
    assert first == second and len(first) == 4 and threading.active_count() == before


def test_a_task_can_map_in_turn_while_all_threads_are_busy():
    together = threading.Barrier(4, timeout=60)

    def total(count):
        together.wait()
        result = ordered_reduce(int, int.__add__, range(count))
        together.wait()
        return result

    with thread_map() as on_threads:
        assert on_threads(total, [5, 6, 7, 8]) == [10, 15, 21, 28]
