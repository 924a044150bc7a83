"""The package's rough problems, and others on which its default was not tuned."""

from copy import replace
from functools import partial

import numpy as np
import torch

import ct_physics as ct
from ct_physics.problems.examples import cached_examples
from ct_physics.problems.rough import Rocks, rocks

PLANE = ct.Grid(1, 1, periodic=[0, 1])


def coarsened(u: torch.Tensor) -> torch.Tensor:
    """Five explicit steps of the Allen-Cahn equation."""
    for _ in range(5):
        u = u + 0.2 * (0.5 * PLANE.laplacian(u) + u - u**3)
    return u


def allen_cahn(count: int, random: np.random.Generator) -> np.ndarray:
    """Two phases that have begun to separate, and the same a little later."""
    u = torch.from_numpy(0.1 * random.standard_normal((count, 32, 32)))
    for _ in range(12):
        u = coarsened(u)
    return torch.stack([u, coarsened(u)], 1).numpy()


def two_rocks(count: int, random: np.random.Generator) -> np.ndarray:
    """Two unrelated rocks, as four channels."""
    return Rocks(16)(2 * count, random).reshape(count, 4, 16, 16)


def both_flows(x: torch.Tensor) -> torch.Tensor:
    return torch.stack([rocks(x[:, :2]), rocks(x[:, 2:])], 1)


def task(name: str, source, residual, event: tuple[int, ...]) -> ct.Problem:
    return ct.Problem(partial(cached_examples, source, name, event), residual, event=event)


TASKS = {name: ct.problem(name, 32) for name in ("rocks", "eddies", "shocks")} | {
    "allen-cahn": task(
        "allen-cahn", allen_cahn, lambda x: coarsened(x[:, 0]) - x[:, 1], (2, 32, 32)
    ),
    "shocks-64": ct.problem("shocks", 64),
    "rocks-3d": task("rocks", Rocks(16, 3), rocks, (2, 16, 16, 16)),
}
# For the ablations, which take many runs.
BRIEF = ct.Recipe(effort=0.4, network="unet")
TASKS |= {
    f"{k}-16": replace(ct.problem(k, 16), recipe=BRIEF) for k in ("rocks", "eddies", "shocks")
}
TASKS["rocks-pair"] = replace(task("rocks", two_rocks, both_flows, (4, 16, 16)), recipe=BRIEF)
