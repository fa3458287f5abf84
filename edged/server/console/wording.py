"""The protocol's values in the words of a reception desk. A tone is `good`, `warn`, `bad`, `brand` or `plain`."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from edged.api.errors import EdgedError
from edged.api.fields import DAY
from edged.engine.enrol.advice import GOOD_QUALITY
from edged.formats.export.changes import changes_in_words

LABELS = {
    "subject": "Name",
    "rename": "Name",
    "name": "Name",
    "groups": "Groups",
    "details": "Details",
    "valid_from": "Valid from",
    "valid_until": "Valid until",
    "erase_at": "Erase on",
    "suspended": "Suspension",
    "dpi": "Resolution",
    "width": "Width",
    "height": "Height",
    "rate": "Requests a second",
    "endpoint": "Address",
}
DENIALS = {
    "suspended": "Suspended",
    "expired": "Expired",
    "not_yet_valid": "Not yet valid",
    "outside_hours": "Outside their hours",
    "more_needed": "A finger is not enough",
}
OUTCOMES = {
    "match": ("good", "Match"),
    "no_match": ("warn", "No match"),
    "denied": ("bad", "Denied"),
    "poor_quality": ("plain", "Poor print"),
    "ok": ("brand", "Change"),
    "duplicate": ("warn", "Duplicate"),
    "forbidden": ("bad", "Not allowed"),
    "unreadable": ("plain", "Unreadable"),
    "busy": ("warn", "Busy"),
    "damaged": ("bad", "Damage found"),
    "storage": ("bad", "Storage fault"),
    "internal": ("bad", "Fault"),
}
_DONE = {
    "enroll": "Enrolled",
    "store": "Enrolled",
    "adopt": "Imported",
    "update": "Edited",
    "merge": "Merged",
    "remove": "Erased",
    "get": "Viewed",
    "unlock_pin": "PIN unlocked",
    "set_group": "Hours set",
    "explain": "Access checked",
    "templates": "Exported",
    "settle": "Two people",
    "compare": "Prints viewed",
    "add_key": "Device added",
    "update_key": "Device edited",
    "revoke_key": "Device revoked",
    "take_presses": "Scanner borrowed",
    "start_dedupe": "Duplicate search",
    "backup": "Backed up",
    "restore": "Restored",
    "amend": "Amended",
    "fleet_init": "Fleet started",
    "fleet_add": "Door added",
    "fleet_update": "Door updated",
    "fleet_revoke": "Door revoked",
    "confirm_clock": "Clock confirmed",
    "sign_in": "Signed in",
    "sign_in_link": "Sign-in link",
}
_ASKED = {
    "identify": "",
    "verify": "",
    "admit": "",
    "outsider": "",
    "unknown": "",
    "enroll": "enrolment",
    "store": "enrolment",
    "update": "edit",
}
"""What a refused request was, where its operation's name would not do."""
_CAUSES = {
    "unknown_key": "unknown key or token",
    "revoked": "a revoked key or token",
    "other_group": "not in this door's groups",
    "wrong_pin": "wrong PIN",
    "no_pin": "has no PIN",
    "locked": "PIN locked",
    "role": "not in its role",
    "origin": "sent by another site",
    "erase_at": "on the date set",
    "restore": "by a restore",
    "no_ridges": "no finger seen",
    "no_subject": "no such person",
}
_ADVICE = re.compile(r" (Use (--)?mode|To erase the subject now, use) .*")
"""The part of a message about options that the pages offer as buttons."""
FAIR_QUALITY = 20
_UNITS = (("day", DAY), ("hour", 3600), ("minute", 60), ("second", 1))


def worded(error: EdgedError) -> str:
    message = _ADVICE.sub("", error.message)
    if found := re.match(r"(?:prints?(?:\.\d+)?\.)?(\w+)[.\d]*: ", message):
        message = f"{LABELS.get(found[1], found[1])}: {message[found.end() :]}"
    if error.reason == "invalid_field":
        message = re.sub(r"valid_from|valid_until|erase_at", lambda field: f"“{LABELS[field[0]]}”", message)
    return message


def happening(event: Mapping[str, Any]) -> tuple[str, str, str]:
    """An event's tone, its title, and what more there is to say."""
    op, outcome, reason, note = event["op"], event["outcome"], event.get("reason", ""), event.get("note", "")
    cause = _CAUSES.get(reason, reason.replace("_", " "))
    if reason == "enrolling":
        return "brand", "Press taken", "for enrolment, so no door opened"
    if outcome != "ok":
        tone, title = OUTCOMES.get(outcome, ("plain", "Refused"))
        why = cause or ("" if outcome in OUTCOMES else outcome.replace("_", " "))
        shown = "" if (factors := event.get("factors", ["finger"])) == ["finger"] else " and ".join(factors)
        more = ": ".join(filter(None, (_ASKED.get(op, op.replace("_", " ")), shown.replace("pin", "PIN"), why)))
        return ("bad", f"{title}, under duress", more) if event.get("duress") else (tone, title, more)
    changes = event.get("changes", {})
    if op == "update":
        others = (LABELS.get(field, field).lower() for field in note.split(", ") if field not in changes)
        note = "; ".join(filter(None, (changes_in_words(changes), *others)))
    elif op == "set_group":
        note = f"{note}, {changes_in_words(changes)}"
    elif op == "merge":
        note = "with another record of theirs"
    elif op in ("enroll", "store"):
        note = {"new": "", "add": "more prints"}.get(note, note and "prints replaced")
    return "brand", _DONE.get(op, op.replace("_", " ").capitalize()), note or cause


def standing(record: Mapping[str, Any]) -> tuple[str, str]:
    def passed(name: str) -> bool:
        return record[name] is not None and _local(record[name]) <= datetime.now().astimezone()

    if record["suspended"]:
        return "bad", DENIALS["suspended"]
    if passed("valid_until") or passed("erase_at"):
        return "warn", DENIALS["expired"]
    if record["valid_from"] and not passed("valid_from"):
        return "warn", DENIALS["not_yet_valid"]
    return "good", "Active"


def keeping_up(door: Mapping[str, Any]) -> tuple[str, str]:
    lag = "" if door["lag_seconds"] is None else f" by {_duration(door['lag_seconds'])}"
    return {
        "new": ("plain", "Not started yet"),
        "loading": ("brand", "Loading"),
        "current": ("good", "Up to date"),
        "behind": ("warn", f"Behind{lag}"),
        "silent": ("warn", f"Out of touch, and behind{lag}" if door["lag_seconds"] else "Out of touch"),
        "lapsed": ("bad", "Out of touch too long"),
    }[door["state"]]


def grade(quality: int) -> tuple[str, str]:
    if quality >= GOOD_QUALITY:
        return "good", "Good"
    return ("warn", "Fair") if quality >= FAIR_QUALITY else ("bad", "Poor")


def initials(name: str) -> str:
    words = re.findall(r"[^\W_]+", name)
    return "".join(word[0] for word in words[:1] + words[1:][-1:]).upper() or "?"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def zone() -> str:
    return f"{datetime.now().astimezone():%Z}"


def day(rfc3339: str, timed: bool = False) -> str:
    """A date in words. With `timed` it has the time too, unless it is the day's first or last minute."""
    when = _local(rfc3339)
    time = f", {when:%H:%M}" if timed and f"{when:%H:%M}" not in ("00:00", "23:59") else ""
    return f"{when.day} {when:%b %Y}{time}"


def clock(rfc3339: str) -> str:
    when = _local(rfc3339)
    recent = {date.today(): "Today", date.today() - timedelta(1): "Yesterday"}
    return f"{recent.get(when.date()) or day(rfc3339)} {when:%T}"


def ago(rfc3339: str) -> str:
    seconds = (datetime.now().astimezone() - _local(rfc3339)).total_seconds()
    return f"{_duration(seconds)} ago" if seconds >= 60 else "Just now"


def _duration(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return counted(int(seconds // length), unit)


def _local(rfc3339: str) -> datetime:
    when = datetime.fromisoformat(rfc3339)
    return when.astimezone() if 1 < when.year < date.max.year else when
