import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.stats import norm

from ct_physics.methods.function import ConsistencyFunction
from ct_physics.methods.losses import consistency_loss, pseudo_huber
from ct_physics.methods.scalings import EPSILON, c_in, c_out, c_skip
from ct_physics.methods.schedule import curriculum, interval_weights, noise_levels
from ct_physics.networks.base import Shapes
from ct_physics.networks.mlp import MLP
from ct_physics.priors.base import Context
from ct_physics.problems.curves import CURVES
from ct_physics.training.batches import Dataset
from ct_physics.training.recipes import Recipe, Stage
from ct_physics.training.runs import Fitting
from ct_physics.training.stage import StageRun


def function(size=2, **options):
    torch.manual_seed(0)
    return ConsistencyFunction(MLP(Shapes.flat(size), width=16), **options)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_boundary_condition_is_exact(event, scale_input, exact_skip):
    f = function(math.prod(event), scale_input=scale_input, exact_skip=exact_skip)
    x = 10 * torch.randn(5, *event)
    assert torch.equal(f(x, torch.full((5,), EPSILON)), x)


def test_scalings_have_their_values():
    t = torch.tensor(0.502, dtype=torch.float64)
    root = math.hypot(0.5, 0.502)
    assert [c_skip(t), c_out(t), c_in(t)] == pytest.approx([0.5, 0.25 / root, 1 / root])


def test_schedules_have_their_values():
    assert noise_levels(3).tolist() == pytest.approx([0.002, 2.515219, 80])
    levels = noise_levels(21)
    mass = np.diff(norm.cdf(levels.log(), -1.1, 2))
    assert interval_weights(levels).numpy() == pytest.approx(mass / mass.sum(), abs=1e-6)


@given(st.integers(100, 3000), st.integers(20, 1280))
def test_curriculum_only_doubles(updates, last):
    seen = list(dict.fromkeys(curriculum(k, updates, 10, last) - 1 for k in range(updates)))
    assert seen == [min(10 * 2**i, last) for i in range(len(seen))]
    assert seen[-1] > last / 2


def test_target_carries_no_gradient():
    f, (x, z), low, high = function(), torch.randn(2, 9, 2), torch.ones(9), torch.full((9,), 1.5)
    weight = f.net.output.weight
    (found,) = torch.autograd.grad(consistency_loss(f, x, low, high, z), weight)

    def gradient(target):
        loss = 2 * pseudo_huber(f(x + 1.5 * z, high), target).mean()
        return torch.autograd.grad(loss, weight)[0]

    assert torch.allclose(found, gradient(f(x + z, low).detach()))
    assert not torch.allclose(found, gradient(f(x + z, low)))


@pytest.mark.parametrize("name", CURVES)
def test_curves_are_uniform_in_arc_length(name):
    points = CURVES[name].at(np.arange(4000) / 8000)
    gaps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    assert gaps.std() < 1e-3 * gaps.mean()


@given(st.integers(1, 200), st.sampled_from([4, 32]), st.booleans())
def test_an_epoch_repeats_no_row_needlessly(rows, batch, cells):
    u = torch.zeros(rows, 1)
    data = Dataset(u, Context(torch.arange(rows) % (3 if cells else 1), None), u)
    order = data.epoch(batch, group=4, seed=0)
    assert order.shape[1] == batch and order.numel() > rows - batch
    assert order.flatten().bincount().max() <= math.ceil(batch / rows)


def test_loop_takes_any_device_and_reads_nothing_back():
    """Tensors on the meta device have no values, so reading one raises."""
    recipe = Recipe([Stage(2, 1e-3, "radam", physics=1)], batch=32, network="relu")
    training = Fitting(np.random.default_rng(0).random((64, 2, 3)), recipe=recipe).training
    u, terms = torch.zeros(64, 2, 3, device="meta"), {"physics": lambda x, _: x.sum()}
    data, generator = Dataset(u, Context.of(u), u), training.generator.to("meta")
    run = StageRun(generator, data, training.recipe, recipe.stages[0], terms)
    terms = run.update(0, torch.arange(32, device="meta"))
    assert {name: term.device.type for name, term in terms.items()} == {
        "consistency": "meta",
        "physics": "meta",
    }
