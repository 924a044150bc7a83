"""The baseline: a preset as a careful newcomer would train it, in eager PyTorch."""

import copy
from collections.abc import Callable, Iterator
from itertools import chain, repeat

import torch
from torch.utils.data import DataLoader, TensorDataset

import ct_physics as ct
from ct_physics.methods.function import ConsistencyFunction, one_step
from ct_physics.methods.losses import consistency_loss, physics_loss
from ct_physics.methods.schedule import curriculum, draw_intervals, interval_weights, noise_levels


def plain_loop(
    f: ConsistencyFunction, data: torch.Tensor, residual: Callable, stage: ct.Stage, batch: int
) -> Iterator[float]:
    """Train `f` for one stage, and yield the loss of each update."""
    device, average = next(f.parameters()).device, copy.deepcopy(f)
    loader = DataLoader(TensorDataset(data), batch, shuffle=True, drop_last=True)
    kind = torch.optim.RAdam if stage.optimiser == "radam" else torch.optim.Adam
    optimiser = kind(f.parameters(), stage.rate)
    for k, (x,) in zip(range(stage.updates), chain.from_iterable(repeat(loader)), strict=False):
        x = x.to(device)
        levels = noise_levels(curriculum(k, stage.updates, *stage.intervals)).to(device)
        low, high = draw_intervals(levels, interval_weights(levels), len(x))
        loss = consistency_loss(f, x, low, high, torch.randn_like(x))
        if stage.physics:
            loss = loss + stage.physics * physics_loss(residual(one_step(f, torch.randn_like(x))))
        optimiser.param_groups[0]["lr"] = stage.rate_at(k)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        with torch.no_grad():
            for mean, weight in zip(average.parameters(), f.parameters(), strict=True):
                mean.lerp_(weight, 1 - stage.average)
        yield loss.item()
