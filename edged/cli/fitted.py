"""The models for a command that works on prints in its own process."""

from typing import TYPE_CHECKING

from edged.cli.access import reach
from edged.errors import NotFoundError
from edged.settings import Settings

if TYPE_CHECKING:
    from edged.search.columns import Basis


def gallery_basis(settings: Settings) -> "Basis":
    """With the gallery's classifier and cascade, which `edged train` may have replaced, or else the shipped ones."""
    from edged.model import Model
    from edged.search.columns import Basis

    try:
        gallery = reach(settings)
    except NotFoundError:
        return Basis.default()
    with gallery:
        fitted = gallery.call("fitted")
    return Basis.of(Model.default(), fitted["classifier"], fitted["cascade"])
