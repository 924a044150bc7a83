"""Vary each choice that the paper leaves open, one at a time, in shortened runs."""

import json
from copy import replace
from pathlib import Path

import torch

import ct_physics as ct
from book import curve_scores
from ct_physics.networks.base import Shapes
from ct_physics.networks.mlp import MLP, SigmoidMLP, fourier_features
from ct_physics.paper.presets import POINTS, PRESETS

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "paper" / "choices.json"


def shortened(name: str, factor: int, faster: int) -> ct.Recipe:
    """The preset in `factor` times fewer updates, at `faster` times its rates."""
    stages = [
        replace(
            stage,
            updates=stage.updates // factor,
            decay_every=stage.decay_every // factor,
            rate=stage.rate * faster,
            average=0.995,
        )
        for stage in PRESETS[name].stages
    ]
    return replace(PRESETS[name], stages=stages, compile=False)


def changed(recipe: ct.Recipe, *which: int, **fields: object) -> ct.Recipe:
    """`recipe` with `fields` changed in the stages numbered `which`."""
    stages = [replace(s, **fields) if i in which else s for i, s in enumerate(recipe.stages, 1)]
    return replace(recipe, stages=stages)


def variants() -> dict[str, dict[str, dict[str, object]]]:
    """For each curve, the arguments to `fit` of each variant."""
    circle, saddle = shortened("circle", 20, faster=10), shortened("saddle", 95, faster=1)
    torch.manual_seed(0)
    wide_features, default_start = (kind(Shapes.flat(2), 128, 4) for kind in (SigmoidMLP, MLP))
    wide_features.time = fourier_features(scale=2.0)
    for layer in default_start.hidden[::2]:
        layer.reset_parameters()
    by_update = saddle.stages[0].decay_every // (POINTS // saddle.batch)
    return {
        "circle": {
            "as chosen": {"recipe": circle},
            "with c_in": {"recipe": replace(circle, scale_input=True)},
            "16 levels": {"recipe": changed(circle, 1, 2, intervals=(15, 15))},
            "Fourier scale 2": {"recipe": circle, "net": wide_features},
            "no moving average": {"recipe": changed(circle, 1, 2, average=0.0)},
        },
        "saddle": {
            "as chosen": {"recipe": saddle},
            "without c_in": {"recipe": replace(saddle, scale_input=False)},
            "decay by updates": {"recipe": changed(saddle, 1, decay_every=by_update)},
            "curriculum restarts": {"recipe": changed(saddle, 2, intervals=(10, 256))},
            "PyTorch's initial weights": {"recipe": saddle, "net": default_start},
        },
    }


def main() -> None:
    rows = []
    for name, runs in variants().items():
        task = ct.problem(name)
        for variant, arguments in runs.items():
            model = ct.fit(task.sample(POINTS), task.residual, progress=False, **arguments)
            scores = curve_scores(name, model.sample(50_000, seed=0, project=False))
            rows.append({"curve": name, "variant": variant, **scores})
            print(rows[-1], flush=True)
    RESULT.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
