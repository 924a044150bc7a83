"""Vary each choice that the paper leaves open, one at a time, in shortened runs on one curve."""

import argparse
from copy import replace
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

import ct_physics as ct
from book import curve_scores
from ct_physics.methods.base import Terms
from ct_physics.methods.consistency import Consistency
from ct_physics.networks.mlp import MLP, SigmoidMLP, fourier_features, sinusoidal_features
from ct_physics.paper.presets import POINTS, PRESETS
from ct_physics.training.batches import Batch

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "choices"


class WideFourier(SigmoidMLP, name="wide-fourier"):
    features = partial(fourier_features, scale=2.0)


class SlowSines(MLP, name="slow-sines"):
    features = partial(sinusoidal_features, highest=0.25)


class TorchStart(MLP, name="torch-start"):
    def __post_init__(self) -> None:
        super().__post_init__()
        for layer in self.hidden[::2]:
            layer.reset_parameters()


class EveryLevel(Consistency, name="every-level"):
    """The physics loss falls on the noisy rows that the consistency loss sees."""

    def losses(self, batch: Batch, draws: list[Tensor], terms: Terms) -> dict[str, Tensor]:
        (_, high, z), losses = draws[:3], super().losses(batch, draws, {})
        noisy = batch.u + high[:, None] * z
        return losses | {name: term(self(noisy, high), batch) for name, term in terms.items()}


def shortened(name: str, factor: int, faster: tuple[int, int], batch: int) -> ct.Recipe:
    """The preset in `factor` times fewer updates, with each stage's rate so much `faster`."""
    stages = [
        replace(
            stage,
            updates=stage.updates // factor,
            decay_every=stage.decay_every // factor,
            rate=stage.rate * times,
            average=0.995,
        )
        for stage, times in zip(PRESETS[name].stages, faster, strict=True)
    ]
    return replace(PRESETS[name], stages=stages, batch=batch, compile=False)


SHORT = {
    "circle": shortened("circle", 20, (10, 10), batch=128),
    "saddle": shortened("saddle", 95, (1, 1), batch=512),
    "double_ellipse": shortened("double_ellipse", 8, (1, 8), batch=512),
}


def changed(recipe: ct.Recipe, *which: int, **fields: object) -> ct.Recipe:
    """`recipe` with `fields` changed in the stages numbered `which`."""
    stages = [replace(s, **fields) if i in which else s for i, s in enumerate(recipe.stages, 1)]
    return replace(recipe, stages=stages)


def variants(curve: str) -> dict[str, ct.Recipe]:
    chosen = SHORT[curve]
    both = {
        "as chosen": chosen,
        "no physics": changed(chosen, 2, weights={}),
        "physics at every level": replace(chosen, method="every-level"),
    }
    if curve == "circle":
        return both | {
            "with c_in": replace(chosen, scale_input=True),
            "16 levels": changed(chosen, 1, 2, intervals=(15, 15)),
            "Fourier scale 2": replace(chosen, network="wide-fourier"),
            "no moving average": changed(chosen, 1, 2, average=0.0),
        }
    by_update = chosen.stages[0].decay_every // (POINTS // PRESETS[curve].batch)
    return both | {
        "features of 4 ln t": replace(chosen, bounded_time=False),
        "features of ln t / 4": replace(chosen, network="slow-sines", bounded_time=False),
        "without c_in": replace(chosen, scale_input=False),
        "decay by updates": changed(chosen, 1, decay_every=by_update),
        "curriculum restarts": changed(chosen, 2, intervals=chosen.stages[0].intervals),
        "PyTorch's initial weights": replace(chosen, network="torch-start"),
        "residual divided by 16": changed(chosen, 2, physics=1 / 16**2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curve", choices=SHORT)
    parser.add_argument("--seed", type=int, default=0)
    args, rows = parser.parse_args(), []
    task, seed, warmups = ct.problem(args.curve), args.seed, {}
    data = task.sample(POINTS, seed)
    for variant, recipe in variants(args.curve).items():
        start = warmups.get(first := replace(recipe, stages=recipe.stages[:1]))
        model = ct.fit(data, task.residual, recipe=recipe, seed=seed, start=start, progress=False)
        warmups[first] = model.warmup
        samples = model.sample(50_000, seed=0, project=False)
        scores = curve_scores(args.curve, samples)
        rows.append({"variant": variant, "points": samples[:1000].astype(np.float16)} | scores)
        print(variant, scores, flush=True)
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    np.savez_compressed(RESULTS / f"{args.curve}-{seed}.npz", **columns)


if __name__ == "__main__":
    main()
