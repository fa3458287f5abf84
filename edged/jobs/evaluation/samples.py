"""Extracts a manifest's prints for an evaluation."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from edged.api.errors import BadRequestError, EdgedError, PoorQualityError
from edged.api.requests import Print
from edged.engine.prints.captures import decoded, template_of
from edged.engine.prints.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.engine.warming import warm_up
from edged.formats.sheets.manifest import Row
from edged.index.columns import Basis
from edged.jobs import Executor
from edged.jobs.evaluation.labels import named_position
from edged.jobs.loading import FILES_A_TASK, load

_thread = threading.local()


@dataclass(frozen=True)
class Sample:
    """One impression, or one file that could not be read."""

    row: Row
    view: int = 0
    """Which of the file's prints this is."""
    position: int = 0
    probe: Probe | None = None
    error: EdgedError | None = None
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def finger(self) -> tuple[str, int]:
        return self.row.subject, self.position

    @property
    def was_read(self) -> bool:
        """A print refused for its quality counts as a miss. A missing or broken file says nothing of accuracy."""
        return self.error is None or isinstance(self.error, PoorQualityError)

    def label(self) -> dict[str, Any]:
        return {"path": str(self.row.path), "view": self.view, "subject": self.row.subject, "finger": self.position}


def extract_rows(rows: Sequence[Row], defaults: dict[str, Any], basis: Basis, jobs: Executor) -> Iterator[list[Sample]]:
    """The samples of each row. `defaults` are fields for the prints whose rows lack them."""
    return jobs.map(_extract, ((row, load(row, defaults)) for row in rows), basis, batch=FILES_A_TASK)


def warm_thread(basis: Basis) -> None:
    """Keeps the loading of kernels and the planning of transforms out of the timings."""
    if not hasattr(_thread, "warm"):
        warm_up(basis)
        _thread.warm = True


def _extract(loaded: tuple[Row, Print | EdgedError], basis: Basis) -> list[Sample]:
    row, print_ = loaded
    if isinstance(print_, EdgedError):
        return [Sample(row, error=print_)]
    warm_thread(basis)
    decoding: dict[str, float] = {}
    try:
        captures = decoded(print_, Stopwatch(decoding))
    except EdgedError as error:
        return [Sample(row, error=error.with_traceback(None))]
    if len(captures) > 1 and any(capture.corner and not capture.finger for capture in captures):
        return [
            Sample(row, error=BadRequestError("Which of its fingers is which is unknown.", reason="several_fingers"))
        ]
    samples = []
    for view, capture in enumerate(captures):
        seconds = {stage: spent / len(captures) for stage, spent in decoding.items()}
        watch = Stopwatch(seconds)
        position = capture.finger or named_position(row)
        try:
            probe = Probe.of(template_of(capture, basis.model, watch), capture.finger, basis, watch)
            samples.append(Sample(row, view, position, probe, seconds=seconds))
        except PoorQualityError as error:
            # A traceback would keep every array of the extraction alive.
            samples.append(Sample(row, view, position, error=error.with_traceback(None)))
    return samples
