from copy import replace

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st

import ct_physics as ct
from book import curve_scores
from ct_physics.constraints.base import Constraint
from ct_physics.constraints.projection import project
from ct_physics.randomness import noise_like

RESIDUALS = {
    "two at once": lambda x: {"sphere": 1e9 * (x.square().sum(1) - 1), "plane": 1e-9 * x.sum(1)},
    "repeated": lambda x: {"once": x.norm(dim=1) - 1, "twice": 2 * x.norm(dim=1) - 2},
    "simplex": lambda x: {"total": x.sum(1) - 1, "positive": torch.relu(-x)},
    "cone": lambda x: x[:, 0] ** 2 - x[:, 1:].square().sum(1),
    "squared": lambda x: (x.norm(dim=1) - 1) ** 2,
}


@pytest.mark.parametrize("name", RESIDUALS)
@given(st.integers(0, 1000))
def test_points_arrive(name, seed):
    x = 0.5 * noise_like(torch.zeros(20, 3, dtype=torch.float64), seed)
    x[0] = 0
    constraint = Constraint(RESIDUALS[name], (3,))
    moved, arrived = project(constraint, x, None, torch.ones(3).double())
    assert arrived.all()
    assert (constraint(moved, None).abs() <= 1e-7 * constraint(x, None).abs().amax(0)).all()


def test_projection_keeps_coverage(circle, circle_model):
    plain, projected = (circle_model.sample(20_000, seed=0, project=p) for p in (False, True))
    before, after = (curve_scores("circle", x)["imbalance"] for x in (plain, projected))
    assert circle.residual(torch.from_numpy(projected)).abs().max() < 1e-8
    assert after == pytest.approx(before, abs=0.002)


def test_failures_are_never_returned(circle, circle_model):
    with pytest.raises(RuntimeError, match="did not converge"):
        replace(circle_model, residual=lambda x: x.square().sum(1) + 1).sample(50, project=True)

    def undefined_below(edge):
        return replace(
            circle_model, residual=lambda x: circle.residual(x) * (x[:, 0] - edge).sqrt()
        )

    with pytest.warns(UserWarning, match="replaced"):
        assert undefined_below(-0.999).sample(5000, project=True, seed=0)[:, 0].min() >= -0.999
    with pytest.raises(RuntimeError, match="drop part of the distribution"):
        undefined_below(-0.9).sample(500, project=True, seed=0)
    with pytest.raises(ValueError, match="needs a residual"):
        replace(circle_model, residual=None).sample(5, project=True)


def test_an_unrelated_column_does_not_loosen_the_tolerance():
    x = torch.tensor([[1.001, 0, 1e15]], dtype=torch.float64)
    constraint = Constraint(lambda x: x[:, :2].norm(dim=1) - 1, (3,))
    moved, arrived = project(constraint, x, None, torch.ones(3).double())
    assert arrived.all() and constraint(moved, None).abs() < 1e-9


@pytest.mark.parametrize("size", [200, 2200])
def test_a_law_for_each_column_takes_few_passes(size):
    angles, calls = np.random.default_rng(0).uniform(0, 6.28, (40, size // 2)), []

    def rings(x):
        if x.requires_grad:
            x.register_hook(lambda _: calls.append(len(x)))
        return x.unflatten(1, (2, -1)).square().sum(1) - 1

    data, recipe = np.c_[np.cos(angles), np.sin(angles)], ct.Recipe(effort=0.001, width=8, depth=1)
    new = ct.fit(data, rings, recipe=recipe, progress=False).sample(300 if size < 1000 else 9)
    assert rings(torch.from_numpy(new)).abs().max() < 1e-6
    assert sum(calls) < 100 * 300  # as many as one Jacobian, a law at a time


def test_many_inequalities_in_a_chain_are_all_met():
    data = np.sort(np.random.default_rng(0).standard_normal((100, 300)))
    recipe = ct.Recipe(effort=0.001, width=8, depth=1)
    model = ct.fit(data, lambda x: (-x.diff()).relu(), recipe=recipe, progress=False)
    assert (np.diff(model.sample(20, project=False, seed=0)) < 0).mean() > 0.2
    assert (np.diff(model.sample(20, seed=0)) >= 0).all()
