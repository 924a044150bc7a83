"""The playground: data for a made-up curve, and a run to watch."""

from collections.abc import Callable

import torch
from torch import Tensor

import ct_physics as ct
from ct_physics.constraints.base import Residual
from ct_physics.constraints.checks import callable_constraint, check_gradient, check_rows_apart
from ct_physics.constraints.projection import project
from ct_physics.play.live import LiveView
from ct_physics.randomness import noise_like
from ct_physics.spaces.kinds import read_space

SCATTERED, POINTS = 100_000, 6000

type Keep = Callable[[Tensor], Tensor] | None


def points_on(residual: Residual, reach: float, keep: Keep = None) -> Tensor:
    """Points on the curve. Those that had least far to go lie about evenly along it."""
    uniform = torch.rand(SCATTERED, 2, generator=torch.Generator().manual_seed(0))
    start, unit = reach * (2 * uniform.double() - 1), torch.ones(2).double()
    few, space = read_space("points", start[:61])
    law = callable_constraint(residual, space, few, None)
    check_rows_apart(law, few, None)
    check_gradient(law, few, None, unit)
    points, kept = project(law, start, None, unit, steps=20)
    kept &= (points.abs() <= reach).all(1) & (True if keep is None else keep(points))
    if kept.sum() < POINTS:
        raise ValueError(
            f"Too little of the curve lies within {reach} of the origin, or `keep` drops it. "
            f"If the residual is zero further out, pass reach={4 * reach}."
        )
    moved = (points - start).norm(dim=1).where(kept, torch.inf)
    return points[moved.topk(POINTS, largest=False).indices.sort().values]


def play(
    residual: Residual,
    reach: float = 5,
    keep: Keep = None,
    noise: float = 0.0,
    recipe: ct.Recipe | None = None,
) -> ct.Report:
    """Make data on the curve, train on most of them in view, and report on the rest."""
    points = points_on(residual, reach, keep)
    data, held_out = (points + noise * noise_like(points)).split(POINTS - 1000)
    view = LiveView(data, residual, equal=True)
    return ct.evaluate(ct.fit(data, residual, recipe=recipe, watch=view, progress=False), held_out)
