"""The table of operations. Validation, access, lanes, metrics, the journal, OpenAPI and the manual's tests all read it.

A scanner is shown only the fields that are named here. With scores a thief could refine a fake, and with names read the
roster.
"""

from edged.api import desk, replies, requests
from edged.api.errors import NotFoundError, StorageError
from edged.api.fleet import Fleet
from edged.api.requests import Named, Request
from edged.api.wire import Role
from edged.engine import fitting
from edged.engine.enrol import assessment, batches, enrolment
from edged.engine.importing import adoption, removal
from edged.engine.passing import admitting
from edged.engine.prints import single
from edged.engine.search import recognising
from edged.engine.subjects import editing, groups, listing
from edged.service.admission import access
from edged.service.call import Call
from edged.service.handlers import clock, devices, duplicates, events, explaining, overview, pictures, presses, sign_in
from edged.service.operation import EVERYTHING, Lane, Operation, Shown

UNKNOWN_OP = "unknown"
MOST_PROMPT_MATCHES = 1000
"""The most matches that a search may list, over all its prints, without being long work."""


def _search_lane(request: requests.Identify) -> Lane:
    long = request.search == "exhaustive" or request.limit * len(request.prints) > MOST_PROMPT_MATCHES
    return "long" if long else "decision"


def _admit_lane(request: requests.Admit) -> Lane:
    return "pin" if request.pin else "decision"


def _candidates_lane(request: requests.Candidates) -> Lane:
    return "long" if request.limit > MOST_PROMPT_MATCHES else "read"


def _events_lane(request: requests.Events) -> Lane:
    return "waiting" if request.wait_ms else "read"


def _verify(request: requests.Verify, call: Call) -> replies.Verified:
    """Verifies, but tells no scanner that a name is unknown or its print damaged: a stolen one could test names."""
    try:
        return recognising.verify(request, call)
    except (NotFoundError, StorageError) as error:
        if call.principal.role != "scanner" or error.reason not in ("no_subject", "damaged"):
            raise
        reason = "other_group" if error.reason == "no_subject" and call.facts.subject else error.reason
        call.facts.outcome, call.facts.reason, call.missed = "no_match", reason, True
        return {"verified": False, "score": 0, "threshold": 0, "quality": []}


_SHOWN_OF_MATCH: dict[Role, Shown] = {
    "scanner": ("match.subject", "match.finger", "denied", "needs", "quality"),
    "examiner": EVERYTHING,
}
_ENROLLERS: dict[Role, Shown] = {"enroller": EVERYTHING}
_DESK: dict[Role, Shown] = {"examiner": EVERYTHING, "enroller": EVERYTHING}

_TABLE = [
    Operation(
        "ping",
        Request,
        replies.Nothing,
        overview.ping,
        None,
        {"scanner": (), **_DESK},
        summary="Answer at once, whatever is queued",
        logged=False,
    ),
    Operation(
        "info",
        Request,
        replies.Info,
        overview.info,
        "read",
        {"scanner": ("version", "subjects", "prints", "model", "role", "groups", "public_key"), **_DESK},
        summary="Give the gallery's size, and the caller's role",
        logged=False,
    ),
    Operation(
        "identify",
        requests.Identify,
        replies.Identified,
        recognising.identify,
        _search_lane,
        _SHOWN_OF_MATCH,
        summary="Find whose prints these are",
        restrict=access.restrict_identify,
        decides=True,
    ),
    Operation(
        "verify",
        requests.Verify,
        replies.Verified,
        _verify,
        "decision",
        {"scanner": ("verified", "denied", "needs"), "examiner": EVERYTHING},
        summary="Check that prints are a subject's",
        restrict=access.restrict_verify,
        decides=True,
    ),
    Operation(
        "admit",
        requests.Admit,
        replies.Admitted,
        admitting.admit,
        _admit_lane,
        _SHOWN_OF_MATCH,
        summary="Decide on a finger, a card and a PIN, in any combination",
        restrict=access.restrict_admit,
        decides=True,
    ),
    Operation(
        "explain",
        requests.Explain,
        replies.Explained,
        explaining.explain,
        "read",
        summary="Say whether a subject would pass at a device, and by which rule",
        journalled=True,
        sitewide=True,
    ),
    Operation(
        "classify",
        requests.Classify,
        replies.Classified,
        single.classify,
        "read",
        {"scanner": ("pattern", "confidence", "posterior", "rejected"), **_DESK},
        summary="Name a print's pattern class",
    ),
    Operation(
        "enhance",
        requests.Enhance,
        replies.Enhanced,
        single.enhance,
        "read",
        {"scanner": ("image",), **_DESK},
        summary="Clean up a print's ridges",
    ),
    Operation(
        "candidates",
        requests.Candidates,
        replies.Candidates,
        recognising.candidates,
        _candidates_lane,
        {"examiner": EVERYTHING},
        summary="List the likeliest subjects, with no decision",
        journalled=True,
    ),
    Operation(
        "assess",
        requests.Assess,
        replies.Assessed,
        assessment.assess,
        "read",
        _ENROLLERS,
        summary="Judge prints for an enrolment, and store nothing",
    ),
    Operation(
        "enroll",
        requests.Enroll,
        replies.Subject,
        enrolment.enroll,
        "change",
        _ENROLLERS,
        summary="Store a subject's prints, all or none",
        guard=access.guard_record,
        changes=True,
    ),
    Operation(
        "get",
        requests.About,
        replies.Subject,
        listing.get,
        "read",
        _ENROLLERS,
        summary="Give a subject's record and prints",
        journalled=True,
    ),
    Operation(
        "list",
        requests.List,
        replies.Listed,
        listing.list_,
        "read",
        _ENROLLERS,
        summary="List or search the subjects, a page at a time",
    ),
    Operation(
        "update",
        requests.Update,
        replies.Subject,
        editing.update,
        "change",
        _ENROLLERS,
        summary="Change a subject's record or name",
        guard=access.guard_record,
        changes=True,
    ),
    Operation(
        "merge", requests.Merge, replies.Subject, editing.merge, "change", summary="Make two subjects one", changes=True
    ),
    Operation(
        "remove",
        requests.Remove,
        replies.Removed,
        editing.remove,
        "change",
        summary="Erase a subject, their prints or one of their fingers",
        changes=True,
    ),
    Operation(
        "unlock_pin",
        requests.About,
        replies.Subject,
        editing.unlock_pin,
        "change",
        summary="Forget the wrong guesses at a subject's PIN",
        changes=True,
    ),
    Operation(
        "set_group",
        requests.SetGroup,
        replies.GroupWeek,
        groups.set_group,
        "change",
        summary="Set the hours in which a group lets its members in",
        changes=True,
    ),
    Operation(
        "groups",
        Request,
        replies.Groups,
        groups.groups,
        "read",
        _ENROLLERS,
        summary="List the groups, with their hours and sizes",
        logged=False,
    ),
    Operation(
        "events",
        requests.Events,
        replies.Events,
        events.events,
        _events_lane,
        summary="Search or follow the journal",
        logged=False,
    ),
    Operation(
        "summary",
        requests.Summary,
        replies.Summary,
        overview.summary,
        "read",
        summary="Count today's decisions, and say what needs attention",
        sitewide=True,
        logged=False,
    ),
    Operation(
        "clock",
        Request,
        replies.Clock,
        clock.clock,
        "read",
        summary="Give the time that the gallery goes by, and any jump of the clock",
        sitewide=True,
        logged=False,
    ),
    Operation(
        "confirm_clock",
        Request,
        replies.Clock,
        clock.confirm_clock,
        "read",
        summary="Take the machine's clock for right after a jump",
        journalled=True,
        sitewide=True,
    ),
    Operation(
        "keys",
        Request,
        replies.Devices,
        devices.keys,
        "read",
        summary="List the keys and tokens",
        sitewide=True,
        logged=False,
    ),
    # Keys are files beside the gallery. A revocation does not queue behind the gallery's changes.
    Operation(
        "add_key",
        requests.AddKey,
        replies.Issued,
        devices.add_key,
        "read",
        summary="Issue a key or a token",
        sitewide=True,
    ),
    Operation(
        "update_key",
        requests.UpdateKey,
        replies.Device,
        devices.update_key,
        "read",
        summary="Change what a key or token may do",
        sitewide=True,
    ),
    Operation(
        "revoke_key",
        Named,
        replies.Revoked,
        devices.revoke_key,
        "read",
        summary="Shut a key or token out",
        sitewide=True,
    ),
    Operation(
        "fleet",
        Request,
        Fleet,
        overview.fleet,
        "read",
        summary="Give each door's lag, and when it was last heard",
        sitewide=True,
        logged=False,
    ),
    Operation("sign_in", Request, replies.Nothing, sign_in.sign_in, "read", _ENROLLERS, journalled=True, public=False),
    Operation(
        "sign_in_link", Named, desk.Link, sign_in.sign_in_link, "read", journalled=True, sitewide=True, public=False
    ),
    Operation("picture", desk.Picture, desk.Pictured, pictures.picture, "read", _ENROLLERS, public=False),
    Operation("compare", desk.Compare, desk.Compared, pictures.compare, "long", journalled=True, public=False),
    Operation("scanners", Request, desk.Scanners, presses.scanners, "read", _ENROLLERS, logged=False, public=False),
    Operation(
        "take_presses", Named, desk.Borrowed, presses.take_presses, "read", _ENROLLERS, journalled=True, public=False
    ),
    Operation("presses", desk.Collect, desk.Collected, presses.presses, "read", _ENROLLERS, logged=False, public=False),
    Operation(
        "start_dedupe",
        Request,
        replies.Nothing,
        duplicates.start_dedupe,
        "read",
        journalled=True,
        sitewide=True,
        public=False,
    ),
    Operation("stop_dedupe", Request, replies.Nothing, duplicates.stop_dedupe, "read", sitewide=True, public=False),
    Operation(
        "dedupe", desk.Suspects, desk.Dedupe, duplicates.dedupe, "read", sitewide=True, logged=False, public=False
    ),
    Operation("settle", desk.Settle, replies.Nothing, duplicates.settle, "change", changes=True, public=False),
    Operation("store", requests.Store, replies.Subject, enrolment.store, "change", changes=True, public=False),
    Operation(
        "store_many", batches.StoreMany, batches.StoredMany, batches.store_many, "change", changes=True, public=False
    ),
    Operation(
        "adopt", requests.Adopt, replies.Adopted, adoption.adopt, "change", changes=True, sitewide=True, public=False
    ),
    Operation(
        "adopt_removal",
        requests.AdoptRemoval,
        replies.Adopted,
        removal.adopt_removal,
        "change",
        changes=True,
        sitewide=True,
        public=False,
    ),
    Operation(
        "was_removed",
        requests.WasRemoved,
        replies.WasRemoved,
        listing.was_removed,
        "read",
        _ENROLLERS,
        logged=False,
        public=False,
    ),
    Operation("templates", requests.About, replies.Templates, listing.templates, "read", journalled=True, public=False),
    Operation("fitted", Request, replies.Fitted, fitting.fitted, "read", public=False),
    Operation(
        "install",
        requests.Install,
        replies.Installed,
        fitting.install,
        "long",
        changes=True,
        sitewide=True,
        public=False,
    ),
]
OPERATIONS = {operation.name: operation for operation in _TABLE}
