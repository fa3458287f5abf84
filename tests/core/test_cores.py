import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from edged.core import cores
from edged.core.cores import Occupying, meanwhile, spread
from edged.core.pool import Pool


def test_spread_keeps_the_order_and_raises_what_a_helper_raised():
    assert spread(abs, range(0, -50, -1)) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        spread(lambda number: 1 / number, range(-20, 20))


def test_work_goes_to_another_core_only_while_one_is_idle(monkeypatch):
    monkeypatch.setattr(cores, "CORES", 2)
    monkeypatch.setattr(cores, "_occupiers", set())
    begun = threading.Event()
    helped = meanwhile(lambda: begun.set() or threading.get_ident())
    assert begun.wait(60)
    assert helped() != threading.get_ident()

    monkeypatch.setattr(cores, "_helpers", None)
    with Occupying(), ThreadPoolExecutor(1) as other:
        assert other.submit(lambda: meanwhile(lambda: 7)() + sum(spread(abs, [-1, -2]))).result() == 10


def test_a_failure_is_raised_only_once_the_helper_has_stopped(monkeypatch):
    monkeypatch.setattr(cores, "CORES", 2)
    monkeypatch.setattr(cores, "_occupiers", set())
    caller, begun, ended = threading.get_ident(), threading.Event(), []

    def work():
        if threading.get_ident() == caller:
            assert begun.wait(60)
            raise KeyError
        begun.set()
        time.sleep(0.05)
        ended.append(True)

    with pytest.raises(KeyError):
        cores.together(work, 2)
    assert ended
    assert not cores._occupiers


def test_a_task_runs_once_whoever_comes_first():
    pool, runs = Pool(3, "test"), []
    tasks = [pool.offered(lambda number=number: runs.append(number) or number) for number in range(2000)]
    assert [task.result() for task in tasks[::-1]] == list(range(2000))[::-1]
    assert sorted(runs) == list(range(2000))
