import threading
from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from edged.service.scheduling.backlog import Backlog


@dataclass(eq=False)
class Item:
    client: str
    size: int = 1
    deadline: float = 100


def drain(backlog):
    return [backlog.take() for _ in range(backlog.depth)]


def test_clients_take_turns_and_each_keeps_its_order():
    backlog = Backlog(10)
    items = [Item(client) for client in "aaabbc"]
    for item in items:
        assert backlog.put(item) == []
    assert drain(backlog) == [items[index] for index in (0, 3, 5, 1, 4, 2)]


def test_a_full_backlog_drops_the_newest_of_its_greediest_client():
    backlog = Backlog(3)
    flood = [Item("greedy") for _ in range(4)]
    assert [backlog.put(item) for item in flood] == [[], [], [], [flood[3]]]
    assert backlog.put(Item("modest")) == [flood[2]]


def test_a_newcomer_does_not_displace_an_equal():
    backlog = Backlog(2)
    late = Item("c")
    assert [backlog.put(item) for item in (Item("a"), Item("b"), late)] == [[], [], [late]]


def test_bytes_are_bounded_at_the_cost_of_the_largest_client():
    backlog = Backlog(10, most_bytes=100)
    large = Item("large", size=90)
    assert [backlog.put(item) for item in (large, Item("small", 6), Item("small", 6))] == [[], [], [large]]


def test_expired_and_closed():
    backlog = Backlog(10)
    early, late = Item("a", deadline=1), Item("a", deadline=9)
    backlog.put(late)
    backlog.put(early)
    assert backlog.expired(5) == [early]
    assert backlog.close() == [late]
    assert backlog.take() is None


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.builds(Item, st.sampled_from("abc"), st.integers(0, 60))))
def test_every_item_is_served_or_dropped_once_within_the_bounds(items):
    backlog = Backlog(4, most_bytes=100)
    dropped = [loser for item in items for loser in backlog.put(item)]
    served = drain(backlog)
    assert len(served) <= 4
    assert sum(item.size for item in served) <= 100
    assert sorted(map(id, served + dropped)) == sorted(map(id, items))


def test_the_worker_that_rested_least_is_woken_first(eventually):
    backlog, taken = Backlog(10), {}

    def work(name):
        taken[name] = backlog.take()

    workers = [threading.Thread(target=work, args=[name]) for name in ("early", "late")]
    for count, worker in enumerate(workers, 1):
        worker.start()
        eventually(lambda count=count: len(backlog._idle) == count)
    backlog.put(item := Item("a"))
    eventually(lambda: taken)
    backlog.close()
    for worker in workers:
        worker.join()
    assert taken == {"early": None, "late": item}
