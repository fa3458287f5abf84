"""Searches for duplicates beside the daemon, and settles the pairs that it finds.

The search is a child process at the lowest priority, so it takes neither a core nor Python's lock from a door. What it
found is kept in the gallery's folder, by id alone.
"""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from edged.api import desk, replies
from edged.api.errors import BadRequestError
from edged.api.fields import rfc3339
from edged.api.requests import Request
from edged.api.settings import Settings
from edged.engine.work import Work
from edged.gallery.change import Change
from edged.gallery.person import Person
from edged.jobs.dedupe.findings import FINDINGS, settled
from edged.service.call import Call
from edged.service.journal import queries


class BackgroundDedupe:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._child: subprocess.Popen[str] | None = None
        self._follower: threading.Thread | None = None
        self.done = 0.0
        self.failure: str | None = None

    @property
    def running(self) -> bool:
        return self._follower is not None and self._follower.is_alive()

    def start(self) -> None:
        with self._lock:
            if self.running:
                return
            self.done, self.failure = 0.0, None
            paths = [str(path) for path in (self._settings.data, self._settings.gallery_key) if path]
            command = [sys.executable, "-P", "-m", "edged.jobs.dedupe.child", *paths]
            self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            self._follower = threading.Thread(
                target=self._follow, args=(self._child,), name="edged-dedupe", daemon=True
            )
            self._follower.start()

    def stop(self) -> None:
        """The next start goes on from here."""
        with self._lock:
            child, self._child = self._child, None
            if child and self._follower:
                child.kill()
                self._follower.join()

    def findings(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self._settings.data / FINDINGS).read_bytes()))
        return {"finished": None, "prints": 0, "pairs": []}

    def _follow(self, child: subprocess.Popen[str]) -> None:
        failure = "The search ended unexpectedly. The daemon's log may say why."
        with child:
            for line in child.stdout or ():
                news = json.loads(line)
                self.done, failure = news.get("done", self.done), news.get("failure", failure)
            child.wait()
        if child.returncode and child is self._child:
            self.failure = failure


def start_dedupe(request: Request, call: Call) -> replies.Nothing:
    call.service.desk.dedupe.start()
    return {}


def stop_dedupe(request: Request, call: Call) -> replies.Nothing:
    call.service.desk.dedupe.stop()
    return {}


def dedupe(request: desk.Suspects, call: Call) -> desk.Dedupe:
    job = call.service.desk.dedupe
    running = job.running  # before the findings are read, or a search that ends between the two would seem fruitless
    findings = job.findings()
    pairs: dict[frozenset[int], desk.Suspect] = {}
    with call.service.journal.reading() as database:

        def person(subject: int) -> Person | None:
            """Or whoever they have been merged into."""
            return call.gallery.person(subject) or call.gallery.person(queries.present_id(database, subject))

        for one, finger, other, other_finger, score, matches in findings["pairs"]:
            first, second = person(one), person(other)
            if first and second and first.id != second.id and not settled(first, second):
                pair = desk.Suspect(
                    subject=first.name,
                    finger=finger,
                    other=second.name,
                    other_finger=other_finger,
                    score=score,
                    matches=matches,
                )
                pairs.setdefault(frozenset((first.id, second.id)), pair)
    return {
        "state": "running" if running else "failed" if job.failure else "idle",
        "done": job.done,
        "failure": job.failure,
        "finished": findings["finished"] and rfc3339(findings["finished"]),
        "prints": findings["prints"],
        "unsettled": len(pairs),
        "pairs": list(pairs.values())[: request.limit],
    }


def settle(request: desk.Settle, work: Work) -> replies.Nothing:
    """Each record names the other, so the verdict outlives the merging of either."""
    with work.gallery.transaction():
        one, other = work.person(request.subject), work.person(request.other)
        if one.id == other.id:
            raise BadRequestError("A subject cannot be distinct from itself.", reason="invalid_field")
        work.facts.subject, work.facts.other = one.id, other.id
        if other.id not in one.distinct or one.id not in other.distinct:
            work.commit(Change(people=[_apart(one, other, work), _apart(other, one, work)]))
    return {}


def _apart(person: Person, other: Person, work: Work) -> Person:
    return replace(person, distinct=tuple(sorted({*person.distinct, other.id})), changed_at=work.clock.now())
