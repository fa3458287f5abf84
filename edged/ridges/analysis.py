"""From a grey image to its ridge field."""

from dataclasses import dataclass, replace

from edged.core.template import Floats, Grey, RidgeField
from edged.ridges.contrast import normalise
from edged.ridges.field import fit_field
from edged.ridges.filters import contextual
from edged.ridges.flow import Flow, estimate_flow
from edged.ridges.masks import Mask
from edged.ridges.patches import Patches, patches_of
from edged.ridges.unet import FlowNetwork


@dataclass(frozen=True)
class Ridges:
    """Each stage's result. The images are darkness, at half resolution."""

    normalised: Floats
    restored: Floats
    flow: Flow
    waves: Floats
    patches: Patches
    field: RidgeField


def analyse(image: Grey, network: FlowNetwork) -> Ridges:
    channels = normalise(image)
    flow, restored = estimate_flow(channels, network)
    waves = contextual(restored, flow)
    patches = patches_of(waves, flow)
    return Ridges(channels[..., 0], restored, flow, waves, patches, fit_field(patches, flow))


def within(ridges: Ridges, mask: Mask) -> Ridges:
    """The same ridges, of a print that ends at a smaller mask."""
    flow = ridges.flow._replace(mask=mask)
    patches = patches_of(ridges.waves, flow)
    return replace(ridges, flow=flow, patches=patches, field=fit_field(patches, flow))
