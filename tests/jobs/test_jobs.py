import itertools
import sys
import time

import pytest

from edged.api.errors import BadRequestError, UnreadableError
from edged.core.cores import usable_cores
from edged.jobs import open_executor
from edged.jobs.executor import TASKS_A_CORE


def test_results_keep_the_order_of_their_items():
    def late_if_even(item, offset):
        time.sleep(0.005 * (item % 2 == 0))
        return item + offset

    with open_executor() as jobs:
        assert list(jobs.map(late_if_even, range(30), 100)) == list(range(100, 130))
        assert list(jobs.map(late_if_even, [], 100)) == []


def test_items_are_drawn_only_as_results_are_taken():
    endless = itertools.count()
    with open_executor() as jobs:
        assert list(itertools.islice(jobs.map(abs, endless), 5)) == [0, 1, 2, 3, 4]
    assert next(endless) <= 5 + TASKS_A_CORE * usable_cores()


def test_an_error_ends_the_job():
    def refuse(item):
        raise UnreadableError(f"item {item}")

    with open_executor() as jobs, pytest.raises(UnreadableError, match="item 0"):
        list(jobs.map(refuse, itertools.count()))


def test_a_scheduler_without_dask_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "edged.jobs.cluster", raising=False)
    with pytest.raises(BadRequestError, match=r"\[cluster\]"):
        open_executor("tcp://127.0.0.1:8786")
