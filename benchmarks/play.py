"""Sweep the physics weight on the double ellipse, with and without the coverage term."""

import itertools
from copy import replace
from pathlib import Path

import numpy as np

import ct_physics as ct
from book import curve_scores

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "play" / "weights.npz"
SEEDS, COVERAGE, PHYSICS = (0, 1, 2), (0, 150), (0, 0.1, 1, 10, 100, 1000)
WARMUP = ct.Stage(400, 5e-3, "muon", intervals=(20, 160), anneal=True)
SECOND = ct.Stage(1000, 1e-2, "muon", intervals=(160, 160), anneal=True)
KEPT = 600  # of each run's samples, to draw


def sweep(seed: int) -> list[dict[str, object]]:
    """Every pair of weights starts from one warm-up, so that only the weights differ."""
    task = ct.problem("double_ellipse")
    data, recipe = task.sample(10_000, seed), ct.Recipe((WARMUP,), cells=1)
    start = ct.fit(data, task.residual, recipe=recipe, seed=seed, progress=False)
    rows = []
    for coverage, physics in itertools.product(COVERAGE, PHYSICS):
        stages = WARMUP, replace(SECOND, physics=physics, coverage=coverage)
        recipe = replace(recipe, stages=stages)
        model = ct.fit(data, task.residual, recipe=recipe, seed=seed, start=start, progress=False)
        samples = model.sample(20_000, seed=seed, project=False)
        row = {"seed": seed, "coverage": coverage, "physics": physics}
        row |= curve_scores("double_ellipse", samples)
        print(row, flush=True)
        rows.append(row | {"points": samples[:KEPT].astype(np.float16)})
    return rows


def main() -> None:
    rows = [row for seed in SEEDS for row in sweep(seed)]
    np.savez_compressed(RESULT, **{name: [row[name] for row in rows] for name in rows[0]})


if __name__ == "__main__":
    main()
