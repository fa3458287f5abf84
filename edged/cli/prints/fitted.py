"""The models for a command that works on prints in its own process."""

from typing import TYPE_CHECKING

from edged.api.errors import NotFoundError
from edged.api.settings import Settings
from edged.cli.access import reach

if TYPE_CHECKING:
    from edged.index.columns import Basis


def gallery_basis(settings: Settings) -> "Basis":
    """The gallery's basis, in which `edged train` may have replaced parts. With no gallery, the shipped one."""
    from edged.extraction.model import Model
    from edged.index.columns import Basis

    try:
        gallery = reach(settings)
    except NotFoundError:
        return Basis.default()
    with gallery:
        fitted = gallery.call("fitted")
    return Basis.of(Model.default(), fitted["classifier"], fitted["cascade"])
