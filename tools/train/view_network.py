"""The trainable twin of edged.pattern.embedding.Embedding, and views kept small enough to train on."""

import numpy as np
import torch
from torch import Tensor, nn

from edged.pattern.registration import Directions
from edged.pattern.views import VIEW_LENGTH, views
from tools.train.learning import Perceptron

VIEW_SCALE = 80


def stored_views(flow: Directions) -> np.ndarray:
    """As bytes: a training set of them is a few hundred megabytes even so."""
    return np.rint(views(flow) * VIEW_SCALE).clip(-127, 127).astype(np.int8)


class ViewNetwork(nn.Module):
    def __init__(self, hidden: int, pooled: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.view = Perceptron(VIEW_LENGTH, hidden, pooled + 1, dropout=dropout)
        self.pooled = Perceptron(pooled, pooled, outputs)

    def forward(self, stored: np.ndarray) -> Tensor:
        hidden = self.view(torch.from_numpy(stored) / VIEW_SCALE)
        return self.pooled((hidden[..., -1:].softmax(-2) * hidden[..., :-1].relu()).sum(-2))
