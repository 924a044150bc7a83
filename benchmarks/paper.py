"""Train one of the paper's runs in full, and save what the notebooks show of it."""

import argparse
import json
from copy import replace
from pathlib import Path

import numpy as np

import ct_physics as ct
from book import curve_scores
from ct_physics.paper.presets import POINTS, PRESETS
from ct_physics.training.fitting import with_progress
from ct_physics.training.runs import Fitting

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "paper"
LOOKS = 26  # at the samples, in each half of a traced run


def save_model(model: ct.Model, name: str) -> None:
    """Each stage gets a file, which keeps the largest network's under 1 MB."""
    assert model.warmup is not None
    model.warmup.save(RESULTS / f"{name}-stage1.safetensors")
    replace(model, warmup=None).save(RESULTS / f"{name}-stage2.safetensors")


def trace(run: str, seed: int) -> ct.Model:
    """Train on the circle, with or without warm-up, and score the samples along the way.

    A cold run is `reproduce("circle", warmup=False)`. A control is as long as both stages; its
    rate and levels are constant, so its first half is the cold run of the same seed.
    """
    task, recipe = ct.problem("circle"), PRESETS["circle"]
    half = recipe.stages[1].updates
    if run != "circle":
        updates = 2 * half if run == "control" else half
        recipe = replace(recipe, stages=(replace(recipe.stages[1], updates=updates),))
    fitting = Fitting(task.sample(POINTS, seed), task.residual, recipe=recipe, seed=seed)
    rows, points = [], []
    for record in with_progress(fitting.training):
        update = record["update"]
        if update in (100, 500, 1500) or update % (half // LOOKS) == 0:
            model = fitting.model()
            n = 50_000 if update % half == 0 else 10_000
            samples = model.sample(n, seed=0)
            scores = curve_scores("circle", samples)
            rows.append([update, scores["distance"], scores["imbalance"]])
            points.append(samples[:300].astype(np.float16))
    np.savez_compressed(RESULTS / f"{run}-{seed}.npz", scores=rows, points=points)
    return fitting.model()


def without_physics(name: str, checkpoint: str | None) -> ct.Model:
    """Stage 2 again from seed 0's saved warm-up, with the consistency loss alone."""
    warmup, recipe = ct.load(RESULTS / f"{name}-stage1.safetensors"), PRESETS[name]
    recipe = replace(recipe, stages=(recipe.stages[0], replace(recipe.stages[1], weights={})))
    data = ct.problem(name).sample(POINTS, 0)
    return ct.fit(data, recipe=recipe, seed=0, start=warmup, checkpoint=checkpoint)


def save_scores(model: ct.Model, name: str, seed: int, physics: bool) -> None:
    about, rows = {"curve": name, "seed": seed, "physics": physics}, []
    for stage, each in enumerate([model.warmup, model], 1):
        rows.append(about | {"stage": stage} | curve_scores(name, each.sample(50_000, seed=0)))
    path = RESULTS / f"{name}-{seed if physics else 'no-physics'}.json"
    path.write_text(json.dumps(rows, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=[*PRESETS, "cold", "control"])
    parser.add_argument("--seed", type=int, default=0, help="other seeds keep only their scores")
    parser.add_argument("--no-physics", action="store_true", help="the control of seed 0's model")
    parser.add_argument("--checkpoint", help="a file from which a killed run resumes")
    args = parser.parse_args()
    if args.no_physics:
        if args.seed or args.run not in PRESETS:
            parser.error("--no-physics starts from a saved warm-up: name a curve, and no seed")
        model = without_physics(args.run, args.checkpoint)
    elif args.run in ("circle", "cold", "control"):
        if args.checkpoint:
            parser.error("a traced run keeps its scores in memory, and cannot resume")
        model = trace(args.run, args.seed)
    else:
        model = ct.reproduce(args.run, seed=args.seed, checkpoint=args.checkpoint)
    if args.run in PRESETS:
        if args.seed or args.no_physics:
            save_scores(model, args.run, args.seed, not args.no_physics)
        else:
            save_model(model, args.run)
    print(args.run, args.seed, "done")


if __name__ == "__main__":
    main()
