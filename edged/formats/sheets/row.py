"""One file of a folder or a manifest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from edged.api.files import MOST_BYTES, at_most, read_file


@dataclass(frozen=True, slots=True)
class Row:
    """One file and what is stated of it. None means that the manifest does not say."""

    path: Path
    subject: str
    dpi: float | None = None
    finger: int | None = None
    width: int | None = None
    height: int | None = None
    mirrored: bool | None = None
    pattern: str | None = None
    named_by: Literal["manifest", "folder", "file"] = "manifest"
    guessed: bool = False
    """The names leave it open whether the subject's files are one person's."""
    line: int | None = field(default=None, compare=False)
    data: bytes | None = field(default=None, repr=False)
    """The bytes of a file that was uploaded, and is not on this machine's disk."""

    def options(self) -> dict[str, Any]:
        """The fields of a request's print that the row sets, which are also keywords of `edged.formats.read`."""
        fields = {name: getattr(self, name) for name in ("dpi", "finger", "width", "height", "mirrored")}
        return {name: value for name, value in fields.items() if value is not None}

    def print(self) -> dict[str, Any]:
        """The print for a request. Raises UnreadableError or TooLargeError for a file that cannot be had."""
        data = read_file(self.path) if self.data is None else self.data
        at_most(MOST_BYTES, len(data), "bytes", "bytes")
        return {"data": data, **self.options()}
