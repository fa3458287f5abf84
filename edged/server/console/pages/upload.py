"""Upload: enrols a folder or a manifest, as `edged enroll` does, with no print touching this machine's disk."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from pydantic import NonNegativeInt, TypeAdapter, ValidationError
from starlette.responses import Response

from edged.api.errors import BadRequestError, EdgedError
from edged.api.operations import Operations, given
from edged.api.requests import Print, RecordFields, validated
from edged.api.wire import MOST_REQUEST_BYTES, Mode, Reply
from edged.jobs.bulk import enroll_people
from edged.server.console.batches import MOST_FILES, Upload, planned, too_many
from edged.server.console.pages.events import as_csv, attached
from edged.server.console.records import chosen_groups, known_groups
from edged.server.console.visit import Page, Visit

MOST_PLAN_BYTES = 16 * 2**20
_SIZES = TypeAdapter(dict[Path, NonNegativeInt])


class _AsVisitor(Operations):
    """Lets the bulk job, on its own thread, call the service as the signed-in token."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._loop = asyncio.get_running_loop()

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        return asyncio.run_coroutine_threadsafe(self._visit.call(**message), self._loop).result()

    def close(self) -> None:
        pass


def _progress(visit: Visit, key: str, upload: Upload, error: EdgedError | None = None) -> Response:
    following = [str(row.path) for row in upload.waiting]
    return visit.page("upload", error, upload=upload, key=key, following=following, groups={})


async def form(visit: Visit) -> Response:
    return visit.page("upload", upload=None, groups=await known_groups(visit))


async def plan(visit: Visit) -> Response:
    try:
        listing = b"".join(content for _, content in visit.files("listing"))
        if listing.count(b'":') > 2 * MOST_FILES:
            raise too_many()
        try:
            sizes = await asyncio.to_thread(_SIZES.validate_json, listing)
        except ValidationError:
            raise BadRequestError("The list of files could not be read. Choose them again.") from None
        manifest = next(((visit.text("source"), content) for _, content in visit.files("manifest")), None)
        upload = await asyncio.to_thread(planned, {path: size for path, size in sizes.items() if path.name}, manifest)
        visit.sessions.require_room(upload.size)
    except EdgedError as error:
        return visit.page("upload", error, upload=None, groups={})
    return _progress(visit, visit.session.keep(upload), upload)


async def batch(visit: Visit) -> Response:
    """Enrols a batch. One that arrives twice does no harm: the gallery knows the files that it holds."""
    key, number = visit.text("upload"), visit.whole("batch")
    upload = visit.session.kept(key, Upload)
    visit.session.keep(upload, key)
    if number != upload.sent or number >= len(upload.batches):
        return _progress(visit, key, upload)
    try:
        files, rows = visit.files("files"), upload.waiting
        mode: Any = visit.text("mode")
        if len(files) != len(rows) or mode not in get_args(Mode):
            raise BadRequestError("The files did not all arrive. Choose them again.")
        record = given(groups=chosen_groups(visit) or None)
        validated(RecordFields, {"subject": "anybody", **record})  # a bad option is one error, not one for every file
        validated(Print, {"data": b"", **visit.sensor()})
        contents = (data for _, data in files)
        people = [
            replace(person, rows=[replace(row, data=next(contents)) for row in person.rows])
            for person in upload.batches[number]
        ]
        anyway = bool(visit.text("allow_duplicate"))
        job = enroll_people(_AsVisitor(visit), None, people, visit.sensor(), mode, anyway, record=record)
        applicants = await asyncio.to_thread(list, job)
    except EdgedError as error:
        return _progress(visit, key, upload, error)
    if number == upload.sent:
        for applicant in applicants:
            upload.note(applicant)
        upload.sent += 1
    return _progress(visit, key, upload)


async def problems(visit: Visit) -> Response:
    upload = visit.session.kept(visit.text("upload"), Upload)
    rows = ((path, *problem) for problem, paths in upload.problems.items() for path in paths)
    table = "\N{BYTE ORDER MARK}" + as_csv(("path", "subject", "problem"), rows)
    return Response(table, headers=attached("refused"), media_type="text/csv")


PAGES = [
    Page("GET", "/upload", form),
    Page("POST", "/upload", plan, MOST_PLAN_BYTES),
    Page("POST", "/upload/batch", batch, MOST_REQUEST_BYTES),
    Page("GET", "/upload/refused.csv", problems),
]
