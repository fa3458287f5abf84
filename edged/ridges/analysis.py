"""From a grey image to its ridge field."""

from dataclasses import dataclass

from edged.core.template import Floats, Grey, RidgeField
from edged.ridges.contrast import normalise
from edged.ridges.field import fit_field
from edged.ridges.filters import contextual
from edged.ridges.flow import Flow, FlowNetwork, estimate_flow


@dataclass(frozen=True)
class Ridges:
    """Each stage's result. The images are darkness, at half resolution."""

    normalised: Floats
    restored: Floats
    flow: Flow
    waves: Floats
    field: RidgeField


def analyse(image: Grey, network: FlowNetwork) -> Ridges:
    channels = normalise(image)
    flow, restored = estimate_flow(channels, network)
    waves = contextual(restored, flow)
    return Ridges(channels[..., 0], restored, flow, waves, fit_field(waves, flow))
