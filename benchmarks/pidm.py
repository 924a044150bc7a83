"""Check PIDM on the four curves, tune it on the circle, and race it against the other methods."""

import itertools
import json
import time
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import torch

import ct_physics as ct
from book import curve_scores
from ct_physics.methods.pidm import STEPS
from ct_physics.paper.pidm import pidm_recipe
from ct_physics.paper.presets import POINTS, PRESETS
from ct_physics.problems.curves import CURVES
from ct_physics.training.runs import Fitting

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "pidm.json"
SEEDS, LOOKS = range(3), (300, 1000, 3000, 10_000, 30_000, 78_000, 81_000, 100_000)
Row = dict[str, object]


def scores(curve: str, model: ct.Model, n: int = 20_000, **options: object) -> Row:
    steps = options.pop("steps", 1 if model.recipe.method == "consistency" else STEPS)
    options = {"project": False} | options
    return {"steps": steps} | curve_scores(curve, model.sample(n, steps=steps, seed=0, **options))


def snapshots(curve: str, recipe: ct.Recipe, seed: int) -> Iterator[tuple[ct.Model, float]]:
    """The model at each of `LOOKS` and at the end, with the processor seconds spent on it."""
    task, began = ct.problem(curve), time.process_time()
    fitting = Fitting(task.sample(POINTS, seed), task.residual, recipe=recipe, seed=seed)
    last = sum(stage.updates for stage in fitting.training.recipe.stages)
    for record in fitting.training:
        if record["update"] in (*LOOKS, last):
            spent = time.process_time() - began
            yield fitting.model(), spent
            began = time.process_time() - spent


def varied(ddim: bool, factor: float, rate: float) -> ct.Recipe:
    """The published recipe with `factor` times its physics weight, and a rate that falls to 0."""
    recipe = pidm_recipe(ddim)
    (stage,) = recipe.stages
    stage = replace(stage, physics=factor * stage.physics, rate=rate, anneal=True)
    return replace(recipe, stages=(stage,))


def race(seed: int, tuned: ct.Recipe) -> Iterator[Row]:
    def row(method: str, model: ct.Model, seconds: float | None = None, **options: object) -> Row:
        return {"method": method, "seconds": seconds} | scores("circle", model, **options)

    for method, recipe in {"PIDM": pidm_recipe(), "PIDM, tuned": tuned}.items():
        for model, seconds in snapshots("circle", recipe, seed):
            yield row(method, model, seconds)
        yield from (row(method, model, steps=steps) for steps in (2, 5, 20, STEPS))
    for model, seconds in snapshots("circle", PRESETS["circle"], seed):
        yield row("the paper's recipe", model, seconds)
        if not model.history["physics"].any():
            yield row("iCT", model, seconds)
            yield row("iCT, projected", model, seconds, project=True)
    for effort in (0.01, 0.1, 1):
        *_, (default, seconds) = snapshots("circle", ct.Recipe(effort=effort), seed)
        yield row("our default", default, seconds)
    for steps in (1, 2, 5):
        yield row("the paper's recipe", model, steps=steps)
        yield row("iCT", model.warmup, steps=steps)
        yield row("iCT, projected", model.warmup, steps=steps, project=True)
        yield row("our default", default, steps=steps)


def final_scores(curve: str, recipe: ct.Recipe, seed: int) -> Row:
    *_, (model, _) = snapshots(curve, recipe, seed)
    print(curve, found := scores(curve, model), flush=True)
    return found


def main() -> None:
    torch.set_num_threads(1)
    check = [{"curve": curve} | final_scores(curve, pidm_recipe(), 0) for curve in CURVES]
    grid = itertools.product((False, True), (0.01, 0.1, 1), [5e-3])
    settings = [dict(zip(("ddim", "factor", "rate"), values, strict=True)) for values in grid]
    tuning = [s | final_scores("circle", varied(**s), seed=len(SEEDS)) for s in settings]
    # The nearest to the curve among those that cover it about as well as the best does.
    even = [row for row in tuning if row["imbalance"] < min(r["imbalance"] for r in tuning) + 0.05]
    best = settings[tuning.index(min(even, key=lambda row: row["distance"]))]
    rows = [row | {"seed": seed} for seed in SEEDS for row in race(seed, varied(**best))]
    found = {"check": check, "tuning": tuning, "tuned": best, "race": rows}
    RESULT.write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
