"""The pattern class of a print, after Watson, Candela and Grother (NISTIR 5493), and the bins that it gives."""

from edged.pattern.classes import CLASSES, NATURAL_SHARES, bin_weights, bins
from edged.pattern.classifier import Classifier

__all__ = ["CLASSES", "NATURAL_SHARES", "Classifier", "bin_weights", "bins"]
