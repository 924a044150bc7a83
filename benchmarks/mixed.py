"""Score the default on a real mixed table, or on a chain of atoms, beside its controls."""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from copy import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from platformdirs import user_cache_path
from real_tables import LAWS, chain_angles, chains, read, rest_and_held_out, unit_bonds
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

import ct_physics as ct
from ct_physics.constraints.checks import callable_constraint
from ct_physics.evaluation.measures import nearest, novelty
from ct_physics.spaces.kinds import read_space

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "mixed"
KEPT = user_cache_path("ct_physics") / "mixed"
UNTRAINED = ct.Recipe([ct.Stage(1, 0.0)])
# For each ablation: settings, and what replaces a function of the package.
WITHOUT = {
    "nothing": ({}, {}),
    "ranks": ({"ranks": False}, {}),
    "small-cells": ({"cells": 128}, {}),
    "calibration": ({}, {"transforms.columns.Columns.calibrate": lambda *_: None}),
    "cutting": ({}, {"transforms.kinds.emptiest": lambda *_: None}),
    "lookups": ({}, {"transforms.columns.looked_up": lambda *_: False}),
    "sharing": ({}, {"training.tables.shared_slopes": lambda z, told, _: 0 * told.T @ z}),
}


def table_scores(
    name: str, samples: pd.DataFrame, data: pd.DataFrame, held_out: pd.DataFrame
) -> dict[str, float]:
    """How often trees tell samples from held-out rows, how new they are, and their laws' misses."""
    x, space = read_space("data", pd.concat([samples, held_out, data]))
    shown, n = space.layout.shown(x).numpy(), len(samples) + len(held_out)
    x, made, labelled = x[:n], np.arange(n) < len(samples), list(space.layout.codes) or None
    trees = HistGradientBoostingClassifier(categorical_features=labelled, early_stopping=False)
    guess = cross_val_predict(trees, shown[:n], made, cv=3)
    z = torch.from_numpy((shown - np.nanmean(shown, 0)) / np.nanstd(shown, 0)).nan_to_num()
    new, usual = (nearest(z[:n][rows][:500], z[n:])[0] for rows in (made, ~made))
    scores = {"detected": float(np.mean(guess == made)), "novelty": novelty(new, usual)}
    if LAWS[name]:
        r = callable_constraint(LAWS[name], space, x, None)(x, None).abs().numpy()
        ours, true = (np.nanquantile(v, 0.9, axis=0) for v in (r[made], r[~made]))
        scores["equalities"] = float(max(ours[true > 0] / true[true > 0], default=np.nan))
        scores["broken"] = float((r[made][:, true == 0] > 0).any(1).mean())
    return scores


def chain_scores(samples: np.ndarray) -> dict[str, float]:
    bends, torsions = chain_angles(samples)
    miss = float(unit_bonds(torch.from_numpy(samples)).abs().mean())
    in_wells = np.mean(np.abs(torsions % 120 - 60) < 30)
    return {"bonds": miss, "bends": bends.std(), "in wells": in_wells, "spread": samples.std()}


def default(name: str, data, held_out, seed: int, given: str | None) -> Iterator[tuple]:
    """Each label with its samples and their cost: the default, and then its controls."""
    laws, asked = LAWS.get(name, unit_bonds), None
    options, label = {"seed": seed, "progress": False}, f"given {given}, " if given else ""
    if given:
        options["cond"], data = data[given], data.drop(columns=given)
        asked = options["cond"].sample(len(held_out), random_state=0, ignore_index=True)

    def drawn(model: ct.Model, project: bool | None = None):
        x = model.sample(len(held_out), cond=asked, project=project, seed=0)
        return x.join(asked)[held_out.columns] if given else x

    began = time.process_time()
    model = ct.fit(data, laws, **options)
    fitted, x = time.process_time(), drawn(model)
    cost = {"seconds": fitted - began, "sampling": time.process_time() - fitted}
    yield f"{label}default", x, cost
    model.save(KEPT / f"{name}-{seed}{given or ''}")
    if laws:
        yield f"{label}unprojected", drawn(model, False), {}
    if laws and seed == 0:
        first, second = model.recipe.stages
        recipe = replace(model.recipe, stages=[first, replace(second, physics=0)])
        plain = ct.fit(data, laws, recipe=recipe, start=model.warmup, **options)
        yield f"{label}no physics, unprojected", drawn(plain, False), {}
    yield f"{label}untrained", drawn(ct.fit(data, laws, recipe=UNTRAINED, **options)), {}


def ablations(name: str, data, held_out, seed: int, parts: list[str]) -> Iterator[tuple]:
    """Brief fits, each without one of the `parts`."""
    for part in ["nothing", *parts]:
        with ExitStack() as stack:
            settings, replaced = WITHOUT[part]
            for place, function in replaced.items():
                stack.enter_context(patch(f"ct_physics.{place}", function))
            recipe = ct.Recipe(effort=0.15, **settings)
            model = ct.fit(data, LAWS[name], recipe=recipe, seed=seed, progress=False)
        yield f"without {part}", model.sample(len(held_out), seed=0), {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*LAWS, "chain"])
    parser.add_argument("--folder", type=Path, help="see the results page for what it must hold")
    parser.add_argument("--seed", type=int, default=0)
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--given", help="make this column the condition")
    other.add_argument("--without", nargs="+", choices=WITHOUT)
    other.add_argument("--rival", type=Path, help="score this file, which rivals.py wrote")
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", ".*[Ll]eft out")
    name, seed, chain = args.name, args.seed, args.name == "chain"
    both = (chains(10_000), chains(2000, 1)) if chain else rest_and_held_out(args.folder, name)
    if args.rival:
        cost = json.loads(args.rival.with_suffix(".json").read_text())
        variant = cost.pop("rival")
        found = [(variant, read(args.rival, name), cost)]
    elif args.without:
        found, variant = ablations(name, *both, seed, args.without), "without"
    else:
        found, variant = default(name, *both, seed, args.given), args.given
    rows, run = [], "-".join(filter(None, [name, str(seed), variant]))
    for label, x, cost in found:
        scores = chain_scores(x) if chain else table_scores(name, x, *both)
        rows.append({"table": name, "samples": label} | scores | cost)
    print(*rows, sep="\n")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{run}.json").write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
