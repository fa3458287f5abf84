"""`edged scan`: a door or an enrolment desk on a USB reader."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from edged.api.errors import BadRequestError, BusyError, EdgedError, ExistsError, NotFoundError, PoorQualityError
from edged.api.operations import Operations, given
from edged.api.wire import Mode, Reply, error_fields
from edged.cli import options
from edged.cli.access import reach
from edged.cli.output import ERROR_EXIT, NO_MATCH_EXIT, complain, show_json
from edged.cli.subjects.enroll import MODES
from edged.cli.subjects.record import Fields

if TYPE_CHECKING:
    from edged.formats.fprint import UsbReader

ANSWER_SECONDS = 10
"""Seconds to wait for a decision. A door that opened later would open for whoever came next."""
MOST_PRESSES = 20
"""Most presses in one enrolment, refused ones included: enough to cover a finger with a small sensor."""
EXITS = {"match": 0, "no_match": NO_MATCH_EXIT, "denied": NO_MATCH_EXIT}

Capture = Callable[[], dict[str, Any]]


def scan(
    enroll: Annotated[str | None, Option(metavar="SUBJECT", help="Enrol this subject, guiding each press.")] = None,
    once: Annotated[bool, Option("--once", help="Stop after one press, and exit as `identify` does.")] = False,
    always_on: Annotated[
        bool, Option("--always-on", help="The reader is made to stay on, so libfprint need not rest it.")
    ] = False,
    reader: Annotated[str, Option(metavar="NAME", help="Part of the reader's name, if there are several.")] = "",
    dpi: Annotated[float | None, Option(help="The reader's resolution. By default as its driver or key says.")] = None,
    mirrored: Annotated[bool | None, Option("--mirrored", help="The reader flips its image.")] = None,
    finger: Annotated[int | None, options.finger_option("The finger.")] = None,
    mode: Annotated[Mode, Option("--mode", metavar="MODE", help=MODES)] = "new",
    min_quality: options.MinQuality = None,
    *,
    fields: Fields,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Identify each finger on a USB reader, or enrol one.

    Each decision is one line of JSON. Without --enroll, --group limits the search to that group's members.
    """
    from edged.formats.fprint import UsbReader

    record = fields.record()
    if enroll is None and (record.keys() - {"groups"} or mode != "new" or min_quality is not None):
        raise BadRequestError("Those options are for an enrolment: add --enroll SUBJECT.", reason="usage")
    sensor = given(dpi=dpi, mirrored=mirrored, finger=finger)
    with (
        closing(UsbReader(reader)) as device,
        reach(target.settings(), create=enroll is not None, timeout=ANSWER_SECONDS) as gallery,
    ):
        gallery.info()  # a wrong key or endpoint shows now, and not at the first finger
        capture = partial(_capture, device, sensor, always_on)
        if enroll is not None:
            _enroll(gallery, capture, enroll, mode, min_quality, record)
            return
        complain(f"{device.name} is ready.")
        decide = partial(_decide, gallery, capture, record.get("groups"))
        if once:
            raise Exit(EXITS.get(decide(), ERROR_EXIT))
        with _until_stopped():
            while True:
                decide()


@contextmanager
def _until_stopped() -> Iterator[None]:
    """SIGTERM and Ctrl-C are how a door is meant to end, and both leave the reader closed."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _capture(device: "UsbReader", sensor: dict[str, Any], always_on: bool) -> dict[str, Any]:
    """libfprint knows no reader's temperature, and takes any for too hot after three minutes of waiting."""
    while True:
        try:
            return device.capture() | sensor
        except BusyError as error:
            if always_on:
                device.reopen()
            else:
                _line("resting", ok=False, error=error_fields(error))
                time.sleep(error.details["retry_after_ms"] / 1000)


def _decide(gallery: Operations, capture: Capture, groups: list[str] | None) -> str:
    """A reader that has failed ends the command. A daemon that has may be back for the next finger."""
    try:
        reply = gallery.identify(capture(), groups=groups)
    except PoorQualityError as error:
        return _line("press_again", ok=False, advice=error.message, error=error_fields(error))
    except EdgedError as error:
        _line("error", ok=False, error=error_fields(error))
        if error.reason == "reader":
            complain(f"edged: {error.message} [{error.code}]")
            raise Exit(ERROR_EXIT) from None
        return "error"
    return _line("match" if reply["match"] else "denied" if "denied" in reply else "no_match", ok=True, **reply)


def _enroll(
    gallery: Operations, capture: Capture, subject: str, mode: Mode, min_quality: int | None, record: dict[str, Any]
) -> None:
    from edged.formats.sheets.personnel import laid_over

    record = laid_over(_held(gallery, subject, mode), record)
    complain("Press the finger on the reader.")
    presses: list[dict[str, Any]] = []
    for _ in range(MOST_PRESSES):
        try:
            presses.append(capture())
        except PoorQualityError as error:
            advice = error.message
        else:
            verdict = gallery.assess(presses, min_quality=min_quality)
            presses = [press for press, each in zip(presses, verdict["prints"], strict=True) if not each["refusal"]]
            if verdict["enough"]:
                reply = gallery.enroll(subject, presses, mode=mode, min_quality=min_quality, **record)
                _line("enrolled", ok=True, **reply)
                complain(f"Enrolled {reply['subject']}.")
                return
            advice = verdict["advice"]
        _line("press_again", ok=True, advice=advice, kept=len(presses))
        complain(advice)
    raise PoorQualityError(f"{MOST_PRESSES} presses were not enough. Try another finger.", reason="too_many_presses")


def _held(gallery: Operations, subject: str, mode: Mode) -> Reply:
    """Refuses before anybody presses what would be refused afterwards."""
    try:
        held = gallery.get(subject)
    except NotFoundError:
        if mode != "new":
            raise
        return {}
    if mode == "new":
        raise ExistsError(f"{subject} is already enrolled. Use --mode add for more prints.", reason="name_in_use")
    return held


def _line(outcome: str, **fields: Any) -> str:
    show_json({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "outcome": outcome, **fields})
    return outcome
