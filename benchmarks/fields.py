"""Train the full-size field models, and save the figures that the notebooks show of them."""

import argparse
import json
import resource
import sys
import time
from copy import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import ct_physics as ct
from book import calibration, darcy_scores, readings
from ct_physics.evaluation.comparing import channel_scores
from ct_physics.problems.darcy import darcy
from ct_physics.spaces.rows import read_rows
from ct_physics.training.runs import Fitting
from ct_physics.transforms.decoder import COARSE, WIDTH

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "fields"
ROWS, UNSEEN = 10_000, 100  # the number of training rows, and the seed of all other rows


def timed_fit(*arguments: object, **options: object) -> tuple[ct.Model, dict[str, float]]:
    began = time.perf_counter()
    model = ct.fit(*arguments, **options, progress=sys.stderr.isatty())
    minutes, peak = (time.perf_counter() - began) / 60, resource.getrusage(resource.RUSAGE_SELF)
    return model, {"minutes": minutes, "threads": torch.get_num_threads(), "GB": peak[2] / 1e6}


def controls(task: ct.Problem, data: np.ndarray, seed: int) -> dict[str, ct.Model]:
    """The untrained model, which is a Gaussian, and the same training without the physics term."""
    untrained = Fitting(data, task.residual, recipe=task.recipe, seed=seed).model()
    warmup, second = untrained.recipe.stages
    recipe = replace(untrained.recipe, stages=(warmup, replace(second, physics=0)))
    return {"untrained": untrained, "no physics": timed_fit(data, recipe=recipe, seed=seed)[0]}


def joint_controls(seed: int) -> list[dict[str, object]]:
    task = ct.problem("darcy")
    models, reference = controls(task, task.sample(ROWS), seed), task.sample(1000, UNSEEN)
    sets = {name: model.sample(1000, seed=seed) for name, model in models.items()}
    return [{"samples": name} | darcy_scores(x, reference) for name, x in sets.items()]


def joint(seed: int) -> list[dict[str, object]]:
    task = ct.problem("darcy")
    model, cost = timed_fit(task.sample(ROWS), task.residual, recipe=task.recipe, seed=seed)
    reference = task.sample(1000, UNSEEN)
    sets = {
        "stage 1": model.warmup.sample(1000, seed=seed),
        "one step": model.sample(1000, seed=seed),
        "projected": model.sample(1000, seed=seed, project=True),
        "true fields": task.sample(1000, UNSEEN + 1 + seed),
    }
    if seed == 0:
        shown = sets["one step"][:4]
        miss = darcy(torch.from_numpy(shown))["flow"][:, : 64 * 64].reshape(-1, 1, 64, 64)
        np.save(RESULTS / "darcy.npy", np.concatenate([shown, miss], 1).astype(np.float16))
    return [{"samples": name} | darcy_scores(x, reference) | cost for name, x in sets.items()]


def decoders(seed: int) -> list[dict[str, object]]:
    """Other ways to a smaller residual, each trained for an eighth of the benchmark's updates."""
    task, rows = ct.problem("darcy"), []
    data, reference = task.sample(ROWS), task.sample(1000, UNSEEN)
    usual = Fitting(data, task.residual, recipe=replace(task.recipe, effort=0.5)).recipe
    first, second = usual.stages
    designs = {  # the decoder's width, its points and waves along an axis, and the physics weight
        "default": (WIDTH, COARSE[1], second.physics),
        "wider": (40, COARSE[1], second.physics),
        "finer": (WIDTH, (24, 8), second.physics),
        "more physics": (WIDTH, COARSE[1], 5 * second.physics),
    }
    for name, (width, coarse, physics) in designs.items():
        recipe = replace(usual, stages=(first, replace(second, physics=physics)))
        with patch.multiple("ct_physics.transforms.decoder", WIDTH=width, COARSE=[coarse] * 3):
            model, cost = timed_fit(data, task.residual, recipe=recipe, seed=seed)
        scores = darcy_scores(model.sample(1000, seed=seed), reference)
        rows.append({"decoder": name} | scores | cost)
    return rows


def forward(seed: int) -> list[dict[str, object]]:
    task = ct.problem("darcy")
    (p, k), (true, unseen) = (np.split(task.sample(*n), 2, 1) for n in [(ROWS,), (1000, UNSEEN)])

    def given_k(p: torch.Tensor, k: torch.Tensor) -> dict[str, torch.Tensor]:
        return darcy(torch.cat([p, k], 1))

    model, cost = timed_fit(p, given_k, cond=k, recipe=ct.Recipe(effort=4), seed=seed)
    missed = model.sample(len(true), cond=unseen, seed=seed) - true
    errors = np.sqrt(np.square(missed).sum((1, 2, 3)) / np.square(true).sum((1, 2, 3)))
    return [{"median error": np.median(errors), "mean error": errors.mean()} | cost]


def as_logs(x: np.ndarray) -> np.ndarray:
    """p and ln K, at every other node."""
    return np.stack([x[:, 0], np.log(x[:, 1])], 1)[..., ::2, ::2]


NOISE = 0.005


def simulated(x: torch.Tensor) -> torch.Tensor:
    exact = torch.from_numpy(readings(x.numpy(), 6, 0))
    return exact + NOISE * torch.randn_like(exact)


def inverse(seed: int) -> list[dict[str, object]]:
    task, rows = ct.problem("darcy"), []
    data, truths = task.sample(ROWS), task.sample(200, UNSEEN)
    for fresh in (True, False):
        cond = simulated if fresh else readings(data, 6, NOISE)
        model, cost = timed_fit(data, task.residual, cond=cond, seed=seed)
        cases = enumerate(readings(truths, 6, NOISE, UNSEEN))
        drawn = (as_logs(model.sample(200, cond=y, seed=case)) for case, y in cases)
        scores = calibration(drawn, as_logs(truths), as_logs(data[:2000]))
        for index, channel in enumerate(["p", "ln K"]):
            found = {name: values[index] for name, values in scores.items()}
            rows.append({"noise": "fresh" if fresh else "fixed", "channel": channel} | found | cost)
    return rows


def burgers(seed: int) -> list[dict[str, object]]:
    task, rows = ct.problem("burgers"), []
    data, reference = task.sample(ROWS), read_rows(task.sample(4000, UNSEEN))
    model, cost = timed_fit(data, task.residual, seed=seed)
    models = controls(task, data, seed) | {"stage 1": model.warmup, "stage 2": model}
    for name, trained in models.items():
        x = torch.from_numpy(trained.sample(4000, seed=seed))
        scores = {name: float(r.abs().mean()) for name, r in task.residual(x).items()}
        scores |= channel_scores(reference.space, x.flatten(1), reference.x)
        rows.append({"model": name} | scores | cost)
    return rows


def main() -> None:
    runs = {"darcy": joint, "controls": joint_controls, "forward": forward}
    runs |= {"inverse": inverse, "burgers": burgers, "decoders": decoders}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=runs)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = [row | {"seed": args.seed} for row in runs[args.run](args.seed)]
    print(*rows, sep="\n")
    (RESULTS / f"{args.run}-{args.seed}.json").write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
