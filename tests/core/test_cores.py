import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from edged.core import cores
from edged.core.cores import Occupying, meanwhile, spread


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
