"""Score the default recipe on three real tables, which are not shipped with the package."""

import argparse
import json
import time
from collections.abc import Iterator
from copy import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import ct_physics as ct
from ct_physics.training.runs import Fitting

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "tables.json"
MOMENTA, SEEDS = [f"{part}{i}" for i in "12" for part in ("E", "px", "py", "pz")], range(3)
MEASURES = "residual", "w1", "1-NN accuracy", "classifier", "novelty"


def mass(momenta: torch.Tensor) -> torch.Tensor:
    return (momenta[:, 0].square() - momenta[:, 1:].square().sum(1)).clamp_min(1e-12).sqrt()


def on_shell(x: torch.Tensor) -> torch.Tensor:
    energies = [(muon[:, 1:].square().sum(1) + 0.10566**2).sqrt() for muon in x.chunk(2, 1)]
    return x[:, ::4] - torch.stack(energies, 1)


def with_mass(x: torch.Tensor, asked: torch.Tensor) -> dict[str, torch.Tensor]:
    return {"on shell": on_shell(x), "mass": mass(x[:, :4] + x[:, 4:]) - asked}


def epicentres(path: Path) -> np.ndarray:
    north, east = np.radians(pd.read_csv(path, skiprows=3).drop_duplicates().to_numpy()).T
    ring = np.cos(north)
    return np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])


def held_out_and_rest(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(np.random.default_rng(0).permutation(rows), [len(rows) // 5])


def score(rows: np.ndarray, residual: object, seed: int) -> Iterator[dict[str, object]]:
    """The default, its two controls, and the floor."""
    (held_out, data), began = held_out_and_rest(rows), time.process_time()
    model = ct.fit(data, residual, seed=seed, progress=False)
    seconds, (warmup, second) = time.process_time() - began, model.recipe.stages
    recipe = replace(model.recipe, stages=[warmup, replace(second, physics=0)])
    models = {
        "default": model,
        "no physics": ct.fit(data, recipe=recipe, seed=seed, start=model.warmup, progress=False),
        "untrained": Fitting(data, residual, seed=seed).model(),
    }
    for name, each in models.items():
        table = ct.evaluate(each, held_out, residual=residual).table
        cost = {"seconds": seconds} if each is model else {}
        yield {"samples": name} | {measure: table[measure]["model"] for measure in MEASURES} | cost
    yield {"samples": "data"} | {measure: table[measure]["data"] for measure in MEASURES}


def z_peak(events: pd.DataFrame, seed: int) -> dict[str, float]:
    """Ask for the masses of held-out events, and measure those of the samples."""
    held_out, data = held_out_and_rest(events[[*MOMENTA, "M"]].to_numpy())
    model = ct.fit(data[:, :8], with_mass, cond=data[:, 8], seed=seed, progress=False)
    asked = held_out[:, 8]
    x = torch.from_numpy(model.sample(len(asked), cond=asked, seed=seed, project=False))
    found, table = (
        mass(x[:, :4] + x[:, 4:]).numpy(),
        ct.evaluate(model, held_out[:, :8], cond=asked),
    )
    true, made = (np.ptp(np.quantile(m, [0.25, 0.75])) for m in (asked, found))
    peak = {"median miss": np.median(abs(found - asked)), "quartiles": made, "true quartiles": true}
    return peak | {"w1": table.table["w1"]["model"], "data's w1": table.table["w1"]["data"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="see the results page for what it must hold")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    events = pd.read_csv(folder / "Zmumu_Run2011A_masses.csv").rename(columns=str.strip)
    oxides = pd.read_csv(folder / "glass.data", header=None).iloc[:, 2:10].to_numpy()
    tables = {
        "dimuons": (events[MOMENTA].to_numpy(), on_shell),
        "quakes": (epicentres(folder / "quakes_all.csv"), lambda x: x.square().sum(1) - 1),
        "glass": (oxides, lambda x: x.sum(1) - 100),
    }
    rows = [
        {"table": name} | row
        for name in tables
        for seed in SEEDS
        for row in score(*tables[name], seed)
    ]
    found = {"tables": rows, "peak": [z_peak(events, seed) for seed in SEEDS]}
    RESULT.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
