"""Score the default recipe on the four curves, and take its additions away one at a time."""

import json
from copy import replace
from pathlib import Path

import numpy as np

import ct_physics as ct
from book import curve_scores
from ct_physics.problems.curves import CURVES
from ct_physics.training.defaults import default_stages

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "default.json"
SEEDS = range(3)


def ablations() -> dict[str, ct.Recipe]:
    """All are a quarter of the default's length, so that they differ in one thing only."""
    warmup, physics = default_stages(10_000, 2, cells=True, effort=0.25)
    short = ct.Recipe((warmup, physics))
    uncovered = replace(short, stages=(warmup, replace(physics, coverage=0)))
    return {
        "everything": short,
        "no whitening": replace(short, units="standard"),
        "no coverage term": uncovered,
        "no balance": replace(short, balance=False),
        "no second step": replace(short, stages=(warmup, replace(physics, second_step=0))),
        "no exact skip": replace(short, exact_skip=False),
        "Adam for Muon": ct.Recipe([replace(s, optimiser="adam") for s in short.stages]),
        "noisy data": short,
        "noisy data, not denoised": replace(short, denoise=False),
        "no cells": replace(short, cells=1),
        "no cells, no coverage term": replace(uncovered, cells=1),
    }


def score(name: str, variant: str, recipe: ct.Recipe | None, seed: int) -> dict[str, object]:
    task = ct.problem(name)
    noise = 0.01 * np.random.default_rng(seed).standard_normal((10_000, 2))
    data = task.sample(10_000, seed) + variant.startswith("noisy") * noise
    model = ct.fit(data, task.residual, recipe=recipe, seed=seed, progress=False)
    row: dict[str, object] = {"curve": name, "variant": variant, "seed": seed}
    for steps in (1, 2):
        scores = curve_scores(name, model.sample(50_000, steps=steps, seed=seed, project=False))
        row |= {f"{measure} {steps}": value for measure, value in scores.items()}
    print(row, flush=True)
    return row


def main() -> None:
    runs = [(name, "default", None) for name in CURVES]
    warmup, second = default_stages(10_000, 2, cells=True, effort=1)
    runs += [(name, "untrained", ct.Recipe([ct.Stage(1, rate=0)])) for name in CURVES]
    runs += [
        (name, "no physics", ct.Recipe([warmup, replace(second, physics=0)])) for name in CURVES
    ]
    runs += [("double_ellipse", variant, recipe) for variant, recipe in ablations().items()]
    rows = [score(*run, seed) for run in runs for seed in SEEDS]
    RESULT.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
