"""Score posteriors on the simulation-based inference benchmark, beside an untrained model."""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from simulators import DRAWS, TASKS, references, simulations
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import ct_physics as ct

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "inference"


def c2st(true: np.ndarray, made: np.ndarray) -> float:
    """The accuracy of the benchmark's classifier, on one fold of five."""
    z = (np.vstack([true, made]) - true.mean(0)) / true.std(0)
    labels = np.repeat([True, False], DRAWS)
    seen, unseen, *kinds = train_test_split(z, labels, test_size=0.2, random_state=1)
    judge = MLPClassifier([10 * z.shape[1]] * 2, max_iter=10_000, random_state=1)
    return judge.fit(seen, kinds[0]).score(unseen, kinds[1])


def ours(label: str, theta, y, observed, **options) -> Iterator[tuple[str, dict]]:
    """The model's samples, and those of its first stage if a learned simulator taught the last."""
    began = time.process_time()
    model = ct.fit(theta, cond=y, progress=False, **options)
    seconds = time.process_time() - began
    for name, each in {label: model, "not resimulated": model.warmup}.items():
        if each:
            began = time.process_time()
            samples = np.stack([each.sample(DRAWS, cond=v, seed=0) for v in observed])
            cost = {"seconds": seconds if each is model else np.nan}
            yield name, cost | {"samples": samples, "sampling": time.process_time() - began}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("count", type=int)
    parser.add_argument("folder", type=Path, help="it holds posteriors.npz")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rival", type=Path, help="score this file, which npe.py wrote")
    parser.add_argument("--plain", action="store_true", help="as if there were few simulations")
    args = parser.parse_args()
    torch.set_num_threads(1)
    observed, true = references(args.folder, args.task)
    given = *simulations(args.task, args.count, args.seed), observed
    runs = {"NPE": np.load(args.rival)} if args.rival else {}
    if args.plain:
        recipe = ct.Recipe(even=False, resimulate=False)
        runs = dict(ours("plain", *given, seed=args.seed, recipe=recipe))
    runs = runs or dict(ours("default", *given, seed=args.seed))
    if "default" in runs and args.seed == 0:
        runs |= ours("untrained", *given, recipe=ct.Recipe([ct.Stage(1, 0)], network="mixture"))
    rows = [
        {"task": args.task, "simulations": args.count, "samples": label}
        | {"C2ST": np.mean([*map(c2st, true, run["samples"], strict=True)])}
        | {"outside": (abs(run["samples"]) > TASKS[args.task][1]).any(2).mean()}
        | {"seconds": float(run["seconds"]), "sampling": float(run["sampling"]) / len(observed)}
        for label, run in runs.items()
    ]
    print(*rows, sep="\n")
    RESULTS.mkdir(exist_ok=True)
    run = "npe" if args.rival else f"{args.seed}-plain" if args.plain else args.seed
    name = f"{args.task}-{args.count}-{run}.json"
    (RESULTS / name).write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
