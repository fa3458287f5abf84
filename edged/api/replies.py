"""The replies, as an operator sees them. edged/service/table.py says which fields reach the other roles."""

from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # pydantic cannot describe the standard library's before Python 3.12

from edged.api.events import reply_fields
from edged.api.wire import Denial, Role


class Nothing(TypedDict):
    pass


class Info(TypedDict):
    version: str
    subjects: int
    prints: int
    model: str
    role: Role
    groups: list[str] | None
    public_key: NotRequired[str]


class Candidate(TypedDict):
    subject: str
    finger: int
    score: float


class Kept(TypedDict):
    gallery: int
    bins: int
    windows: int


class Denied(TypedDict):
    denied: NotRequired[Denial]
    denied_as: NotRequired[str | None]
    """The subject whose record denies them, or None if that is beyond the caller's groups."""
    needs: NotRequired[list[str]]
    """With `more_needed`: each of these would do, together with what was shown."""


class Holder(TypedDict):
    subject: str
    finger: NotRequired[int]
    score: NotRequired[float]


class Admitted(Denied):
    match: Holder | None
    quality: NotRequired[list[int]]


class Explained(TypedDict):
    passes: bool
    denied: Denial | None
    """None also for a subject who is in none of the key's groups."""
    rule: str
    """The rule that decides, in words."""
    factors: list[str]
    """The key's combinations that the subject can show."""
    local_time: str
    zone: str | None


class Group(TypedDict):
    group: str
    hours: str | None
    country: str | None
    size: int


class GroupWeek(Group):
    zone: str | None
    week: list[list[str]] | None
    """Each time that the group opens and closes in the seven days from today, on the site's wall clock."""


class Groups(TypedDict):
    groups: list[Group]
    zone: str | None


class Identified(Denied):
    match: Candidate | None
    candidates: list[Candidate]
    threshold: float
    kept: Kept
    quality: list[int]


class Verified(Denied):
    verified: bool
    score: float
    threshold: float
    quality: list[int]


class Candidates(TypedDict):
    candidates: list[Candidate]
    kept: Kept


class Classified(TypedDict):
    pattern: str
    confidence: float
    posterior: dict[str, float]
    rejected: bool


class Enhanced(TypedDict):
    image: bytes


class Seen(TypedDict):
    finger: int
    quality: int
    pattern: str | None
    press_again: bool


class Held(Seen):
    digest: str
    group: int
    """The cluster: a number shared by the subject's prints of one finger."""


class Record(TypedDict):
    subject: str
    id: str
    subject_id: str
    """The same as `id`, whose place on the wire the request's own id takes."""
    groups: list[str]
    other_groups: NotRequired[Literal[True]]
    """The subject is also in groups that the caller does not cover, so it can only take them out of its own."""
    details: dict[str, str]
    valid_from: str | None
    valid_until: str | None
    suspended: bool
    erase_at: str | None
    cards: NotRequired[list[str]]
    """Absent with `other_groups`, since a copy of a card would open those groups' doors."""
    has_pin: bool
    duress_finger: int | None
    enrolled_at: str
    changed_at: str


class Subject(Record):
    prints: list[Held]
    skipped: NotRequired[list[str]]
    pin_locked_until: NotRequired[str]
    notices: NotRequired[list[str]]
    """What the caller may not expect of the record, in words."""
    dropped: NotRequired[dict[str, Any]]
    """After a merge: the fields and details of the subject who left that gave way to the other's."""


Fate: TypeAlias = Literal["imported", "returned", "here", "absent", "removed", "merged", "suspended"]


class Adopted(TypedDict):
    fate: Fate
    before: NotRequired[dict[str, Any]]
    after: NotRequired[dict[str, Any]]
    """The subject before and after, if they were here: the fields that can be set, and each print's digest."""
    added_groups: NotRequired[list[str]]
    """The groups that the subject's import gave them, beside the source's."""
    problem: NotRequired[str]
    """What was left out of the subject, and why."""


class Refusal(TypedDict):
    code: str
    reason: str | None


class Assessment(TypedDict):
    quality: int | None
    """The quality of the print's poorest finger."""
    refusal: Refusal | None
    advice: str
    fingers: list[Seen]


class Assessed(TypedDict):
    prints: list[Assessment]
    enough: bool
    advice: str


class Listing(Record):
    fingers: list[int]
    """The position of each print."""


class Listed(TypedDict):
    subjects: list[str]
    next: str | None
    records: NotRequired[list[Listing]]
    groups: NotRequired[dict[str, int]]


class WasRemoved(TypedDict):
    removed: bool
    """Whether the subject once had one of these prints or, if nobody has the name, a removed subject had it or them."""
    fate: str | None
    """In words, what became of a name that was given up."""


class Removed(TypedDict):
    removed: int


class Template(TypedDict):
    finger: int
    template: bytes
    impression: int


class Templates(TypedDict):
    prints: list[Template]


class Fitted(TypedDict):
    classifier: bytes
    cascade: bytes


class Installed(TypedDict):
    prints: int


if TYPE_CHECKING:
    Event = dict[str, Any]
else:
    Event = TypedDict("Event", reply_fields())


class Events(TypedDict):
    events: list[Event]
    next: int
    last: int
    """The sequence number of the journal's newest event."""


class Clock(TypedDict):
    time: str
    """The time by the machine's clock."""
    passed: str
    """The latest time that is known to have passed."""
    due: int
    """The number of subjects whose `erase_at` has come by the machine's clock."""
    jump: Literal["ahead", "behind"] | None
    problem: str | None


class Concern(TypedDict):
    reason: str
    message: str


class Summary(TypedDict):
    since: str
    subjects: int
    prints: int
    groups: dict[str, int]
    outcomes: dict[str, int]
    """The number of requests for a decision with each outcome."""
    hours: list[dict[str, int]]
    """The same counts for each hour from `since`, up to a day."""
    median_ms: float | None
    p95_ms: float | None
    attention: list[Concern]


class Device(TypedDict):
    name: str
    kind: Literal["key", "token"]
    role: Role
    rate: float
    dpi: float | None
    mirrored: bool
    groups: list[str] | None
    exempt: bool
    factors: list[str]


class Issued(Device):
    token: NotRequired[str]
    key_file: NotRequired[str]
    """The text of the key file."""
    endpoint: NotRequired[str]
    public_key: NotRequired[str]


class ListedDevice(Device):
    last_heard: str | None
    quality: int | None
    """The mean quality of the device's latest prints, in which a refused one counts as 0."""
    tightened: bool


class Devices(TypedDict):
    devices: list[ListedDevice]


class Revoked(TypedDict):
    revoked: str
