"""The console's lines in the table of operations."""

from edged.api import desk, replies
from edged.api.requests import Named, Request
from edged.api.wire import Role
from edged.service.desk import dedupe, links, pictures, presses
from edged.service.operation import EVERYTHING, Operation, Shown

_ENROLLERS: dict[Role, Shown] = {"enroller": EVERYTHING}

DESK_OPERATIONS = [
    Operation("sign_in", Request, replies.Nothing, links.sign_in, "read", _ENROLLERS, journalled=True, public=False),
    Operation(
        "sign_in_link", Named, desk.Link, links.sign_in_link, "read", journalled=True, sitewide=True, public=False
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
        dedupe.start_dedupe,
        "read",
        journalled=True,
        sitewide=True,
        public=False,
    ),
    Operation("stop_dedupe", Request, replies.Nothing, dedupe.stop_dedupe, "read", sitewide=True, public=False),
    Operation("dedupe", desk.Suspects, desk.Dedupe, dedupe.dedupe, "read", sitewide=True, logged=False, public=False),
    Operation("settle", desk.Settle, replies.Nothing, dedupe.settle, "change", changes=True, public=False),
]
