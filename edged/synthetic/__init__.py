"""Fingers that belong to nobody, for the demo, the tests and the pictures in the docs."""

from edged.synthetic.finger import Finger
from edged.synthetic.flow import Flow, random_flow

__all__ = ["Finger", "Flow", "random_flow"]
