"""Our default beside other people's samplers: how well each passes for data, and what it costs.

Each race takes a rival's Python, from `make .tools/rivals`, and the folder of public data.
"""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from inference import c2st
from mixed import table_scores
from real_tables import LAWS, read, rest_and_held_out
from rough import ROWS, SAMPLES, UNSEEN
from rough_fields import TASKS
from simulators import DRAWS, references, simulations
from timing import timed

import ct_physics as ct
from book import rough_scores

Row = dict[str, object]


def run(python: Path, script: str, *arguments: object) -> None:
    command = [python, Path(__file__).with_name(script), *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def rough(python: Path, folder: Path, name: str) -> Iterator[Row]:
    """The rival trains for twice as long as we do. Its K is rounded, as ours is."""
    task = TASKS[name]
    data, unseen = task.sample(ROWS), task.sample(SAMPLES, UNSEEN)
    model, spent = timed(partial(ct.fit, data, task.residual, recipe=task.recipe, progress=False))

    def row(who: str, steps: int, x: np.ndarray, training: float, sampling: float) -> Row:
        scores = rough_scores(name, x, unseen, task.residual)
        quality = {"detected": scores["classifier"], "residual": scores["residual"]}
        cost = {"training": training, "sampling": sampling}
        return {"what": name, "who": who, "steps": steps} | quality | cost

    for who, each, counts in [("ours", model, (1, 2)), ("our flow", model.warmup, (4, 16, 64))]:
        for steps in counts:
            x, sampling = timed(partial(each.sample, SAMPLES, steps=steps, seed=0))
            yield row(who, steps, x, spent if each is model else np.nan, sampling)
    with TemporaryDirectory() as scratch:
        np.save(given := Path(scratch) / "data.npy", data)
        run(python, "unet_flow.py", given, 2 * spent, out := given.with_suffix(".npz"))
        found, low, high = dict(np.load(out)), data[:, 1].min(), data[:, 1].max()
    for x, steps, sampling in zip(found["samples"], found["steps"], found["sampling"], strict=True):
        x[:, 1] = np.where(x[:, 1] > (low + high) / 2, high, low)
        yield row("diffusers", int(steps), x, 2 * spent, float(sampling))


def table(python: Path, folder: Path, name: str) -> Iterator[Row]:
    """On one thread, since the rival uses no more."""
    torch.set_num_threads(1)
    data, held_out = rest_and_held_out(folder, name)

    def row(who: str, x, training: float, sampling: float) -> Row:
        scores = table_scores(name, x, data, held_out)
        quality = {key: scores[key] for key in ("detected", "broken")}
        return {"what": name, "who": who} | quality | {"training": training, "sampling": sampling}

    for who, recipe in {"ours, effort 0.1": ct.Recipe(effort=0.1), "ours": None}.items():
        model, spent = timed(partial(ct.fit, data, LAWS[name], recipe=recipe, progress=False))
        x, sampling = timed(partial(model.sample, len(held_out), seed=0))
        yield row(who, x, spent, sampling)
    with TemporaryDirectory() as scratch:
        run(python, "rivals.py", "ARF", name, folder, 0, out := Path(scratch) / "rows.csv")
        cost = json.loads(out.with_suffix(".json").read_text())
        yield row("ARF", read(out, name), cost["seconds"], cost["sampling"])


def posterior(python: Path, folder: Path, name: str) -> Iterator[Row]:
    """On one thread, from 10,000 simulations. The sampling time is for one observation."""
    torch.set_num_threads(1)
    (theta, y), (observed, true) = simulations(name, 10_000, 0), references(folder, name)
    model, spent = timed(partial(ct.fit, theta, cond=y, progress=False))
    samples, sampling = timed(lambda: [model.sample(DRAWS, cond=v, seed=0) for v in observed])
    found = {"ours": {"samples": samples, "seconds": spent, "sampling": sampling}}
    with TemporaryDirectory() as scratch:
        run(python, "npe.py", name, 10_000, folder, out := Path(scratch) / "draws.npz")
        found["NPE"] = dict(np.load(out))
    for who, v in found.items():
        cost = {"training": float(v["seconds"]), "sampling": float(v["sampling"]) / len(observed)}
        yield {
            "what": name,
            "who": who,
            "detected": np.mean([*map(c2st, true, v["samples"], strict=True)]),
        } | cost


RACES = (rough, "rocks"), (table, "diamonds"), (table, "plates"), (posterior, "gaussian_mixture")
