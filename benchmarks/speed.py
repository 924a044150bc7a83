"""Time each feature through its public call, beside its baseline. Leave the machine idle."""

import argparse
import json
import multiprocessing
import os
import platform
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from plain_loop import plain_loop
from scipy import sparse
from scipy.sparse.linalg import splu
from timing import by_turns, seconds
from torch.utils.flop_counter import FlopCounterMode
lazy from races import RACES
lazy from shortcuts import SHORTCUTS

import ct_physics as ct
from book import curve_scores
from ct_physics.paper.pidm import pidm_recipe
from ct_physics.paper.presets import POINTS, PRESETS
from ct_physics.problems.darcy import Darcy
from ct_physics.training.runs import Fitting

RESULTS = Path(__file__).parent.parent / "nbs" / "results"
Row = dict[str, object]
type Case = Callable[[], Iterator[Row]]
# Timed updates of each stage. They all cost the same, so the rest of the run is counted from them.
TIMED = {"circle": 2000, "saddle": 500, "double_ellipse": 100}


def operations(call: Callable[[], object]) -> int:
    """The floating-point operations in the matrix products of `call`."""
    with FlopCounterMode(display=False) as counter:
        call()
    return counter.get_total_flops()


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def quick(data: object, residual: Callable, device: str, **options: object) -> ct.Model:
    """A model of the default size, barely trained: sampling costs the same."""
    recipe = ct.Recipe(effort=0.02)
    return ct.fit(data, residual, **{"recipe": recipe} | options, device=device, progress=False)


def importing(device: str) -> Iterator[Row]:
    ours, theirs = ([sys.executable, "-c", f"import {name}"] for name in ("ct_physics", "torch"))
    times = [seconds(partial(subprocess.run, call, check=True), 7) for call in (ours, theirs)]
    yield {"what": "import", "ours": times[0], "baseline": times[1]}


def product_rate(device: str) -> float:
    """Operations a second in large matrix products, at best. A shared machine's pace drifts."""
    a = torch.randn(2048, 2048, device=device)
    return 2 * 2048**3 / min(seconds(lambda: a @ a) for _ in range(15))


def preset(device: str, name: str, **changes: object) -> Iterator[Row]:
    task, recipe, n = ct.problem(name), replace(PRESETS[name], **changes), TIMED[name]
    data = task.sample(POINTS)
    short = replace(recipe, stages=[replace(stage, updates=100 + n) for stage in recipe.stages])
    f, rows = Fitting(data, recipe=recipe, device=device).model().f, torch.from_numpy(data).float()
    loops = [plain_loop(f, rows, task.residual, stage, recipe.batch) for stage in recipe.stages]
    work = [operations(loop.__next__) for loop in loops]
    ours, theirs, resumed = ([], []), ([], []), time.perf_counter()

    def take_a_turn(model: ct.Model) -> None:
        """After each 100 of our updates but a stage's first, the plain loop makes as many."""
        nonlocal resumed
        stage = int(model.history["stage"][-1]) - 1
        ours[stage].append(time.perf_counter() - resumed)
        if len(ours[stage]) > 1:
            theirs[stage].append(seconds(lambda: list(islice(loops[stage], 100))))
        resumed = time.perf_counter()

    ct.fit(data, task.residual, recipe=short, device=device, progress=False, watch=take_a_turn)
    blocks, ours = np.array([stage.updates for stage in recipe.stages]) / 100, np.array(ours)
    start = (ours[:, 0] - (each := ours[:, 1:].mean(1))).sum()
    yield {
        "what": " ".join([name, *changes]),
        "ours": start + blocks @ each,
        "baseline": blocks @ np.mean(theirs, 1),
        "operations": 100 * blocks @ work,
        "peak rate": product_rate(device),
        "start": start,
    }


def default_fit(device: str) -> Iterator[Row]:
    task, models = ct.problem("circle"), []
    data = task.sample(POINTS)
    spent = seconds(lambda: models.append(quick(data, task.residual, device, recipe=None)))
    scores = curve_scores("circle", models[0].sample(50_000, seed=0, project=False))
    yield {"what": "default fit", "ours": spent} | scores


def sampling(device: str) -> Iterator[Row]:
    task = ct.problem("circle")
    model = quick(task.sample(POINTS), task.residual, device)
    before = peak_megabytes()
    spent = seconds(lambda: model.sample(10_000_000, project=False))
    yield {
        "what": "10 million samples",
        "ours": spent,
        "extra MB": peak_megabytes() - before - 160e6 / 2**20,
    }

    recipe = replace(pidm_recipe(), stages=[ct.Stage(1, 1e-3)], compile=False)
    pidm = quick(task.sample(POINTS), task.residual, device, recipe=recipe)
    ours, theirs = (
        lambda: model.sample(50_000, project=False),
        lambda: pidm.sample(50_000, steps=100),
    )
    row = {
        "ours": seconds(ours, 21),
        "baseline": seconds(theirs, 3),
        "operations": operations(ours),
        "peak rate": product_rate(device),
    }
    yield {"what": "50,000 samples"} | row

    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        loaded = ct.load(Path(folder) / "model", device=device)
    x, t, cell = (torch.ones(shape, device=device) for shape in [(1, 2), (1,), (1, 1)])
    with torch.no_grad():
        calls = lambda: loaded.sample(1, project=False), lambda: loaded.f.net(x, t, cell)
        one, bare = by_turns(calls, 500)
    yield {"what": "one sample", "ours": one, "baseline": bare}


def rings(rows: int, columns: int, seed: int = 0) -> tuple[np.ndarray, Callable]:
    """Unit vectors in the plane, with a law for each."""
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, (rows, columns // 2))
    data = np.hstack([np.cos(angles), np.sin(angles)])
    return data, lambda x: x.unflatten(1, (2, -1)).square().sum(1) - 1


def mapped(rows: int, columns: int) -> tuple[np.ndarray, Callable]:
    """`rings` as float32 in a memory map, written a little at a time."""
    with tempfile.TemporaryFile() as file:
        for seed in range(rows // 10_000):
            data, residual = rings(10_000, columns, seed)
            file.write(data.astype(np.float32).tobytes())
        file.flush()
        return np.memmap(file, np.float32, "r", shape=(rows, columns)), residual


def flows(rows: int, columns: int) -> tuple[np.ndarray, Callable]:
    task = ct.problem("darcy", round((columns / 2) ** 0.5))
    return task.sample(rows), task.residual


def scaling(device: str, source: Callable, rows: int, columns: int) -> Iterator[Row]:
    """A brief fit, a report on as many rows, and a tenth as many projected samples."""
    (data, residual), models = source(rows, columns), []
    few = rings(50, 2)  # pays for the imports
    ct.evaluate(quick(*few, device), few[0])
    before = peak_megabytes()
    calls = {
        "fit": lambda: models.append(quick(data, residual, device)),
        "evaluate": lambda: ct.evaluate(models[0], data),
        "project": lambda: models[0].sample(rows // 10, project=True),
    }
    times = {name: seconds(call) for name, call in calls.items()}
    size = {"of": source.__name__, "rows": rows, "columns": columns}
    yield {"what": "scaling", "extra MB": peak_megabytes() - before} | size | times


def sparse_lu(solver: Darcy, k: np.ndarray) -> None:
    """The usual way to the least-squares pressure: SciPy's LU of the normal equations."""
    a, b = solver.system(k)
    splu(sparse.csc_matrix((a.T @ a)[1:, 1:])).solve((a.T @ b)[1:])


def fields(device: str) -> Iterator[Row]:
    task, solver = ct.problem("darcy"), Darcy(64)
    data = task.sample(1000)
    model, k = quick(data, task.residual, device), data[0, 1]
    model.generator.requires_grad_(False)  # or the counter follows gradients that are never made
    drawn, projected, lu, banded = by_turns(
        [
            lambda: model.sample(1000),
            lambda: model.sample(50, project=True),
            lambda: [sparse_lu(solver, k) for _ in range(50)],
            lambda: [solver.pressure(k) for _ in range(50)],
        ]
    )
    ours = {"ours": drawn, "operations": operations(lambda: model.sample(1000))}
    ours["peak rate"] = product_rate(device)
    for name, solved in {"LU": lu, "banded": banded}.items():
        yield {"what": f"1,000 Darcy fields, against {name}", "baseline": 20 * solved} | ours
        what = f"50 projected Darcy fields, against {name}"
        yield {"what": what, "ours": projected, "baseline": solved}
    yield {"what": "Darcy report", "ours": seconds(lambda: ct.evaluate(model, data))}


def measured(case: Case) -> list[Row]:
    with tempfile.TemporaryDirectory() as os.environ["TORCHINDUCTOR_CACHE_DIR"]:
        return [row | {"peak MB": peak_megabytes()} for row in case()]


def save(file: str, cases: list[Case], device: str) -> None:
    """A process for each case gives each its own peak memory, and an empty compiler cache."""
    rows, spawn = [], multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for case in cases:
            rows += (found := pool.submit(measured, case).result())
            print(*found, sep="\n", flush=True)
    name = platform.machine() if device == "cpu" else torch.cuda.get_device_name()
    machine = f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"
    text = json.dumps({"machine": machine, "rows": rows}, indent=1)
    (RESULTS / f"{file}.json").write_text(text + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rivals", type=Path, help="their Python; without it there are no races")
    parser.add_argument("--folder", type=Path, help="it holds the public tables and posteriors.npz")
    args = parser.parse_args()
    device = args.device
    cases = [(case, {}) for case in (importing, default_fit, sampling, fields)]
    sizes = [(rings, 10**power, 10) for power in (4, 5, 6)]
    sizes += [(rings, 2000, size) for size in (100, 1000)] + [(flows, 500, 800), (flows, 500, 8192)]
    sizes += [(mapped, 10**6, 16), (mapped, 8 * 10**6, 16)]
    cases += [(scaling, {"source": f, "rows": n, "columns": size}) for f, n, size in sizes]
    variants = [{}] if device == "cpu" else [{}, {"cuda_graph": True}]
    cases += [(preset, {"name": name} | changes) for name in TIMED for changes in variants]
    cases += [(case, {}) for case in SHORTCUTS if device == "cpu"]
    save(f"speed-{torch.device(device).type}", [partial(f, device, **o) for f, o in cases], device)
    if args.rivals:
        races = [partial(race, args.rivals, args.folder, name) for race, name in RACES]
        save("races", races, "cpu")


if __name__ == "__main__":
    main()
