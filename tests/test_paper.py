from copy import replace
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import ct_physics as ct
from book import curve_scores
from ct_physics.paper.pidm import pidm_recipe
from ct_physics.paper.presets import PRESETS
from ct_physics.training.defaults import filled

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "paper"

# layers, activation, batch, epochs, stage 1's optimiser, rate and decay, most intervals
PUBLISHED = {
    "circle": (4, nn.Sigmoid, 128, [1000, 1000], "adam", 5e-5, 1.0, 15),
    "ellipse": (4, nn.Sigmoid, 128, [1000, 1000], "adam", 5e-5, 1.0, 15),
    "double_ellipse": (16, nn.ReLU, 4096, [20_000, 10_000], "radam", 1e-3, 0.5, 512),
    "saddle": (4, nn.ReLU, 512, [10_000, 10_000], "radam", 1e-3, 0.9, 256),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_saved_models_are_the_papers_runs_in_full(name):
    model = ct.load(RESULTS / f"{name}-stage2.safetensors")
    recipe, hidden = model.recipe, model.f.net.hidden
    first, second = recipe.stages
    epochs = [stage.updates / (10_000 // recipe.batch) for stage in recipe.stages]
    settings = first.optimiser, first.rate, first.decay, first.intervals[1]
    assert recipe == filled(PRESETS[name], **recipe.settings)
    assert (len(hidden) / 2 + 1, type(hidden[1]), recipe.batch, epochs, *settings) == PUBLISHED[
        name
    ]
    assert (second.optimiser, second.rate, second.physics, second.coverage) == ("adam", 5e-5, 1, 0)
    assert model.history["update"][-1] == first.updates + second.updates


def test_saved_circle_is_on_the_curve_and_covers_it():
    samples = ct.load(RESULTS / "circle-stage2.safetensors").sample(50_000, seed=0)
    scores = curve_scores("circle", samples)
    assert scores["distance"] <= 0.01 and scores["imbalance"] <= 0.15


def test_saved_double_ellipse_is_on_the_curve_and_has_four_arms():
    samples = ct.load(RESULTS / "double_ellipse-stage2.safetensors").sample(50_000, seed=0)
    scores = curve_scores("double_ellipse", samples)
    assert scores["distance"] <= 0.02 and scores["imbalance"] <= 0.35

    def sides(x):
        """The share on each side of each of the four arms."""
        return np.hstack([x > 1, x < -1]).T / len(x) @ np.hstack([x > 0, x < 0])

    true = sides(ct.problem("double_ellipse").sample(50_000))
    assert (sides(samples) >= true / 2).all()


@pytest.mark.parametrize("warmup", [True, False])
@pytest.mark.parametrize("name", ["circle", "double_ellipse"])
def test_reproduce_runs_the_preset(monkeypatch, tmp_path, name, warmup):
    stages = [replace(stage, updates=1) for stage in PRESETS[name].stages]
    short = {name: replace(PRESETS[name], stages=stages, compile=False)}
    monkeypatch.setattr("ct_physics.problems.catalogue.PRESETS", short)
    model = ct.reproduce(name, warmup=warmup, checkpoint=tmp_path / "run", progress=False)
    assert (tmp_path / "run").exists()
    assert (model.history["physics"] > 0).tolist() == ([False, True] if warmup else [True])
    assert (model.warmup is not None) == warmup
    assert isinstance(model.sample(3), np.ndarray)


def test_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match="circle, ellipse"):
        ct.reproduce("square")


@pytest.mark.parametrize("ddim", [False, True])
def test_pidm_trains_saves_and_needs_its_steps(circle, ddim, tmp_path):
    (stage,) = pidm_recipe(ddim).stages
    stages = [replace(stage, updates=500, rate=5e-3, anneal=True, physics=0.1)]
    recipe = replace(pidm_recipe(ddim), stages=stages, compile=False)
    ct.fit(circle.sample(2000), circle.residual, recipe=recipe, progress=False).save(tmp_path / "m")
    model = ct.load(tmp_path / "m")
    assert curve_scores("circle", model.sample(1000, steps=100, seed=0))["distance"] < 0.15
    with pytest.raises(ValueError, match="steps=100"):
        model.sample(5)
