"""Train the default on a rough field, and score it beside its controls.

`--variant` trains another design in the default's place, and `--without TERM` turns a term off.
Where that leaves stage 1 as it was, it is taken from the default's earlier run. `--projected`
trains nothing, and scores the projected samples of the model that the chapter keeps.
"""

import argparse
import json
import platform
import time
from copy import deepcopy, replace
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path
from rough_fields import TASKS

import ct_physics as ct
from book import rough_scores
from ct_physics.evaluation.comparing import gaussian_like
from ct_physics.networks.patches import PatchUNet
from ct_physics.training.runs import Fitting

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "rough"
ROWS, SAMPLES, UNSEEN = 4000, 1000, 100  # the last is the seed of the rows that are scored against


class Unrefined(PatchUNet, name="unrefined"):
    """The default network without its second pass."""

    refine = None


VARIANTS = {
    "consistency": {"network": "unet", "method": "consistency"},
    "unfiltered": {"network": "unet", "whitening": 0},
    "unrefined": {"network": "unrefined"},
    "axial": {"axial": True, "width": 48},
    "narrow": {"axial": False, "width": 32},
    "cubic": {"axial": False, "width": 32, "batch": 16, "shift": 1},
    "unshifted": {"shift": 1},
    "sampled": {"from_data": False},
    "inverted": {"from_data": True},
    "shorter": {"effort": 0.5},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=TASKS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--without", choices=["physics", "statistics"])
    parser.add_argument("--variant", choices=VARIANTS)
    parser.add_argument("--projected", action="store_true")
    args = parser.parse_args()
    task, run = TASKS[args.name], f"{args.name}-{args.seed}"
    unseen = task.sample(SAMPLES, UNSEEN)
    kept, options = user_cache_path("ct_physics") / "rough" / run, {"recipe": task.recipe}
    where = platform.machine() if args.device == "cpu" else torch.cuda.get_device_name()
    about = {"field": args.name, "seed": args.seed, "on": f"{where}, torch {torch.__version__}"}

    def record(run: str, sets: dict[str, np.ndarray], minutes: float) -> None:
        rows = [
            {"samples": name} | rough_scores(args.name, np.asarray(x), unseen, task.residual)
            for name, x in sets.items()
        ]
        print(*rows, f"{run}: {minutes:.1f} minutes", sep="\n")
        text = json.dumps([about | {"minutes": minutes} | row for row in rows], indent=1)
        (RESULTS / f"{run}.json").write_text(text + "\n")

    if args.projected:
        began = time.process_time()
        model = ct.load(
            RESULTS / f"{args.name}.safetensors", residual=task.residual, device=args.device
        )
        sets = {"ours, projected": model.sample(SAMPLES, project=True, seed=0)}
        record(f"{run}-projected", sets, (time.process_time() - began) / 60)
        return
    data = task.sample(ROWS)
    if args.variant:
        recipe = replace(task.recipe or ct.Recipe(), **VARIANTS[args.variant])
        run, options = f"{run}-{args.variant}", {"recipe": recipe}
        if "from_data" in VARIANTS[args.variant]:
            recipe = Fitting(data, task.residual, recipe=recipe, device=args.device).recipe
            options = {"recipe": recipe, "start": ct.load(kept, device=args.device).warmup}
    elif args.without:
        start, run = ct.load(kept, device=args.device).warmup, f"{run}-no-{args.without}"
        first, second = start.recipe.stages
        stages = first, replace(second, **{args.without: 0})
        options = {"start": start, "recipe": replace(start.recipe, stages=stages)}

    began = time.process_time()
    model = ct.fit(
        data, task.residual, seed=args.seed, device=args.device, progress=False, **options
    )
    minutes = (time.process_time() - began) / 60
    RESULTS.mkdir(exist_ok=True)
    model.save(kept.with_name(run))
    if run in ("rocks-0", "eddies-0", "shocks-0"):  # the chapter draws from these
        small = replace(model, warmup=None, generator=deepcopy(model.generator).half())
        small.save(RESULTS / f"{args.name}.safetensors")

    sets = {args.variant or f"no {args.without}": model.sample(SAMPLES, seed=0)}
    if not (args.variant or args.without):
        gaussian = gaussian_like(torch.from_numpy(data[:2000]).flatten(1))[:SAMPLES]
        sets = {"data": task.sample(SAMPLES, UNSEEN + 1), "Gaussian": gaussian.view(unseen.shape)}
        for name, each, counts in [("flow", model.warmup, (1, 4, 16)), ("ours", model, (1, 2, 4))]:
            sets |= {f"{name}, {n}": each.sample(SAMPLES, steps=n, seed=0) for n in counts}

    record(run, sets, minutes)


if __name__ == "__main__":
    main()
