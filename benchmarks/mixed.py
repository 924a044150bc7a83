"""Score the default on a real mixed table, or on a chain of atoms, beside its controls."""

import argparse
import json
import time
import warnings
from copy import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from platformdirs import user_cache_path
from real_tables import LAWS, chain_angles, chains, rest_and_held_out, unit_bonds
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

import ct_physics as ct
from ct_physics.constraints.checks import callable_constraint
from ct_physics.spaces.kinds import read_space

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "mixed"
UNTRAINED = ct.Recipe([ct.Stage(1, 0.0)])


def table_scores(name: str, samples: pd.DataFrame, held_out: pd.DataFrame) -> dict[str, float]:
    """How often trees tell the two apart, and the worst law's miss over the held-out rows'."""
    x, space = read_space("data", pd.concat([samples, held_out]))
    made, labelled = np.arange(len(x)) < len(samples), list(space.layout.codes) or None
    trees = HistGradientBoostingClassifier(categorical_features=labelled, early_stopping=False)
    guess = cross_val_predict(trees, space.layout.shown(x).numpy(), made, cv=3)
    scores = {"detected": float(np.mean(guess == made))}
    if LAWS[name]:
        r = callable_constraint(LAWS[name], space, x, None)(x, None).abs().numpy()
        ours, true = (np.nanquantile(v, 0.9, axis=0) for v in (r[made], r[~made]))
        scores["equalities"] = float((ours[true > 0] / true[true > 0]).max())
        scores["broken"] = float((r[made][:, true == 0] > 0).any(1).mean())
    return scores


def chain_scores(samples: np.ndarray) -> dict[str, float]:
    bends, torsions = chain_angles(samples)
    miss = float(unit_bonds(torch.from_numpy(samples)).abs().mean())
    in_wells = np.mean(np.abs(torsions % 120 - 60) < 30)
    return {"bonds": miss, "bends": bends.std(), "in wells": in_wells, "spread": samples.std()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[*LAWS, "chain"])
    parser.add_argument("--folder", type=Path, help="see the results page for what it must hold")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--given", help="make this column the condition, and run no control")
    args = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", ".*[Ll]eft out")
    if args.name == "chain":
        data, held_out, laws = chains(10_000), chains(2000, 1), unit_bonds
    else:
        (data, held_out), laws = rest_and_held_out(args.folder, args.name), LAWS[args.name]
    options, asked, rows = {"seed": args.seed, "progress": False}, None, []
    if args.given:
        options["cond"], data = data[args.given], data.drop(columns=args.given)
        asked = options["cond"].sample(len(held_out), random_state=0, ignore_index=True)

    def record(label: str, model: ct.Model, project: bool | None = None, **cost: float) -> None:
        x = model.sample(len(held_out), cond=asked, project=project, seed=0)
        x = x.join(asked)[held_out.columns] if args.given else x
        scores = chain_scores(x) if args.name == "chain" else table_scores(args.name, x, held_out)
        rows.append({"table": args.name, "samples": label} | scores | cost)

    began = time.process_time()
    model, run = ct.fit(data, laws, **options), f"{args.name}-{args.seed}"
    label, run = (f"given {args.given}", f"{run}-{args.given}") if args.given else ("default", run)
    record(label, model, seconds=time.process_time() - began)
    model.save(user_cache_path("ct_physics") / "mixed" / run)
    if not args.given:
        if laws:
            record("unprojected", model, project=False)
        if laws and args.seed == 0:
            first, second = model.recipe.stages
            recipe = replace(model.recipe, stages=[first, replace(second, physics=0)])
            plain = ct.fit(data, laws, recipe=recipe, start=model.warmup, **options)
            record("no physics, unprojected", plain, project=False)
        record("untrained", ct.fit(data, laws, recipe=UNTRAINED, **options))
    print(*rows, sep="\n")
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{run}.json").write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
