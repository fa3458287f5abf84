"""What the training commands share: the optimiser, its schedule and the stored form of weights."""

import time
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tools.data import MODEL


def seeded(seed: int) -> np.random.Generator:
    """One thread, so that a run repeats exactly on the same processor."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    return np.random.default_rng(seed)


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised by Newton-Schulz steps. PyTorch's own works in bfloat16, which most CPUs emulate."""

    def __init__(self, parameters: list[Tensor], lr: float, decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.1)
            update = weight.grad.lerp(momentum, 0.9).reshape(len(weight), -1)
            tall = update.shape[0] > update.shape[1]
            update = (update.T if tall else update) / (update.norm() + 1e-9)
            for _ in range(4):
                gram = update @ update.T
                update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_((update.T if tall else update).reshape(weight.shape), alpha=group["lr"])


def fit(
    network: nn.Module,
    losses: Callable[[], dict[str, Tensor]],
    steps: int,
    rate: float = 0.02,
    decay: float = 0.02,
    report: Callable[[], object] = str,
) -> None:
    """Minimise the sum of `losses()`. Ten times on the way, print their means and `report()`."""
    matrices = [p for p in network.parameters() if p.ndim > 1 and len(p) > 8]
    others = [p for p in network.parameters() if p.ndim <= 1 or len(p) <= 8]
    optimisers = [Muon(matrices, rate, decay), torch.optim.Adam(others, rate / 5)]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 30, 1, 1.4 * (1 - step / steps)))
        for optimiser in optimisers
    ]
    history, start = [], time.monotonic()
    for step in range(1, steps + 1):
        network.train().zero_grad()
        parts = losses()
        sum(parts.values()).backward()
        for stepper in optimisers + schedules:
            stepper.step()
        history.append([part.item() for part in parts.values()])
        if step % (steps // 10) == 0:
            network.eval()
            means = ", ".join(f"{name} {mean:.4f}" for name, mean in zip(parts, np.mean(history, 0), strict=True))
            with torch.no_grad():
                print(f"step {step}, {time.monotonic() - start:.0f} s: {means} {report()}", flush=True)
            history.clear()
    network.eval()


class Perceptron(nn.ModuleList):
    """The trainable twin of edged.core.network.Perceptron."""

    def __init__(self, *widths: int, dropout: float = 0) -> None:
        super().__init__(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.dropout = dropout

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self
        for layer in hidden:
            values = nn.functional.dropout(layer(values).relu(), self.dropout, self.training)
        return last(values)


def weights(network: nn.Module, dtype: type = np.float16) -> dict[str, np.ndarray]:
    return {name: value.numpy().astype(dtype) for name, value in network.state_dict().items()}


def save(name: str, arrays: dict[str, np.ndarray]) -> None:
    """Replace one file of the shipped model."""
    draft = MODEL / f"{name}.draft.npz"
    np.savez_compressed(draft, **arrays)
    draft.replace(MODEL / f"{name}.npz")
