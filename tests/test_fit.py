from copy import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

import ct_physics as ct
from book import curve_scores


def without_physics(model, data):
    """The control: the same warm-up and the same stage 2, but for the physics term."""
    warmup, second = model.recipe.stages
    recipe = replace(model.recipe, stages=[warmup, replace(second, physics=0)])
    return ct.fit(data, recipe=recipe, start=model.warmup, progress=False)


def test_physics_stage_sharpens_and_keeps_coverage(circle, circle_model):
    control = without_physics(circle_model, circle.sample(10_000))
    before, plain, one, two = (
        curve_scores("circle", model.sample(50_000, seed=0, steps=steps, project=False))
        for model, steps in [
            (circle_model.warmup, 1),
            (control, 1),
            *product([circle_model], [1, 2]),
        ]
    )
    assert one["distance"] < min(0.002, before["distance"] / 2) and one["imbalance"] < 0.05
    assert one["distance"] < 0.7 * plain["distance"]
    assert two["distance"] < 1.1 * one["distance"] and two["imbalance"] < 0.05


def pendulums(n=2000):
    length = np.random.default_rng(0).uniform(0.2, 2, n)
    return np.column_stack([length, 2 * np.pi * (length / 9.81) ** 0.5])


@pytest.mark.parametrize(
    ("data", "law"),
    [
        (pendulums(), lambda x: x[:, 1] - 2 * np.pi * (x[:, 0] / 9.80665).sqrt()),
        (ct.problem("circle").sample(2000), lambda x: x.square().sum(1) - 1.001),
    ],
)
def test_a_law_that_is_slightly_off_gives_a_model(data, law):
    model = ct.fit(data, law, recipe=ct.Recipe(effort=0.3), progress=False)
    table = ct.evaluate(model, data).table
    assert table["residual"]["model"] < 2 * table["residual"]["data"]
    assert table["imbalance"]["model"] < 0.15


def test_a_residual_that_is_nan_on_some_rows_is_refused(circle):
    with pytest.raises(ValueError, match=r"NaN or infinite on rows \d+, .* more"):
        ct.fit(circle.sample(2000), lambda x: circle.residual(x) * (x[:, 0] + 0.9).sqrt())


def test_inference_mode_is_no_obstacle(quick_fit, circle):
    def run():
        model = quick_fit(torch.from_numpy(circle.sample(200)) * 1, circle.residual)
        return model.sample(5, seed=0, project=True), ct.evaluate(model, circle.sample(99)).table

    with torch.inference_mode():
        inside = run()
    assert torch.equal(inside[0], run()[0]) and inside[1] == run()[1]


@settings(max_examples=6)
@given(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([0, 1e6]))
def test_units_do_not_matter(quick_fit, circle, column, value, offset):
    scale, data = np.array([10.0**column, 1]), circle.sample(500)

    def residual(x):
        return 10.0**value * circle.residual(x / torch.tensor(scale) - offset)

    plain = quick_fit(data, circle.residual).sample(2000, seed=0, project=False)
    scaled = (
        quick_fit((data + offset) * scale, residual).sample(2000, seed=0, project=False) / scale
        - offset
    )
    assert curve_scores("circle", scaled) == pytest.approx(curve_scores("circle", plain), rel=0.2)


def test_constant_columns_exact_zeros_and_unequal_modes_survive(quick_fit):
    random = np.random.default_rng(0)
    sparse = random.uniform(1, 2, 4000) * (random.random(4000) < 0.3)
    modes = random.standard_normal(4000) + 50 * (random.random(4000) < 0.05)
    data = np.column_stack([np.full(4000, 0.1), sparse, modes])
    x = quick_fit(data, recipe=ct.Recipe(effort=0.01)).sample(20_000, seed=0)
    assert (x[:, 0] == 0.1).all()
    assert (x[:, 1] == 0).mean() == pytest.approx((sparse == 0).mean(), abs=0.02)
    assert (x[:, 2] > 25).mean() == pytest.approx((modes > 25).mean(), abs=0.01)
    assert not (np.abs(x[:, 2] - 25) < 15).any()


def test_seeds_repeat_and_leave_torch_alone(quick_fit, circle):
    data, state = circle.sample(200), torch.get_rng_state()
    first, again, other = (
        quick_fit(data, circle.residual, seed=seed).sample(9, seed=0, project=True)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_fit_trains_under_no_grad(quick_fit, circle):
    with torch.no_grad():
        inside = quick_fit(circle.sample(200), circle.residual).sample(5, seed=0)
    assert np.array_equal(inside, quick_fit(circle.sample(200), circle.residual).sample(5, seed=0))


def test_condition_reaches_the_residual_as_given(quick_fit, circle):
    radius = np.random.default_rng(0).integers(1, 4, 300)
    data = circle.sample(300) * radius[:, None]
    model = quick_fit(data, lambda x, r: x.norm(dim=1) - r, cond=radius)
    for cond in (2, [2], [1, 2, 3], [[1], [2], [3]]):
        x = model.sample(3, cond=cond, project=True)
        assert np.allclose(np.linalg.norm(x, axis=1), np.ravel(cond))
    for cond in (None, [1, 2]):
        with pytest.raises(ValueError, match="cond"):
            model.sample(3, cond=cond)


@pytest.mark.parametrize("law", [lambda x: x.norm(dim=1) - 1, lambda x, r=1: x.norm(dim=1) - r])
def test_a_residual_need_not_take_the_condition(circle, law):
    data = circle.sample(300)
    model = ct.fit(data, law, cond=data[:, 0], recipe=ct.Recipe(effort=0.004), progress=False)
    assert np.allclose(np.hypot(*model.sample(5, cond=0.5, project=True).T), 1)


@pytest.mark.parametrize("rate", [30.0, 1e30])
def test_divergence_returns_no_model(circle, rate):
    recipe = ct.Recipe([ct.Stage(20, rate)], batch=32)
    with pytest.raises(FloatingPointError, match="diverged"):
        ct.fit(circle.sample(200), recipe=recipe, progress=False)


def test_stage_two_reruns_from_a_saved_warmup(quick_fit, circle, tmp_path):
    data = circle.sample(300)
    quick_fit(data, lambda x: torch.relu(x - 1)).save(tmp_path / "first")
    warmup = ct.load(tmp_path / "first").warmup
    rerun = ct.fit(data, circle.residual, start=warmup, progress=False)
    assert np.array_equal(
        rerun.sample(9, seed=0), quick_fit(data, circle.residual).sample(9, seed=0)
    )
    with pytest.raises(ValueError, match="other data"):
        ct.fit(2 * data, start=warmup)
    with pytest.raises(ValueError, match="depth"):
        ct.fit(data, start=warmup, recipe=replace(warmup.recipe, depth=5))


def test_a_weight_scales_its_own_constraint(quick_fit, circle):
    def residual(x):
        return {"ring": circle.residual(x), "never": torch.relu(x - 50)}

    def physics(**weights):
        recipe = ct.Recipe([ct.Stage(1, 0.0, physics=1)], weights=weights)
        return quick_fit(circle.sample(200), residual, recipe=recipe).history["physics"][0]

    assert physics(ring=3) == pytest.approx(3 * physics()) and physics(never=3) == physics() > 0


def test_many_steps_keep_the_spread(quick_fit):
    data = np.random.default_rng(0).standard_normal((2000, 2))
    warmup = quick_fit(data).warmup
    assert warmup.sample(5000, steps=30, seed=0).std() == pytest.approx(1, abs=0.1)


def test_a_float64_default_dtype_is_no_obstacle(quick_fit, circle):
    torch.set_default_dtype(torch.float64)
    try:
        model = quick_fit(circle.sample(200), circle.residual)
        assert np.allclose(np.hypot(*model.sample(9, steps=2, project=True).T), 1)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_column_declared_positive_stays_so(quick_fit):
    a = np.random.default_rng(0).lognormal(0, 2, 500)
    recipe = ct.Recipe(effort=0.004, cells=1, positive=[0])
    model = quick_fit(
        np.column_stack([a, np.log(a)]), lambda x: x[:, 0] - x[:, 1].exp(), recipe=recipe
    )
    assert all((model.sample(2000, seed=0, project=p)[:, 0] > 0).all() for p in (False, True))
