"""Inference: simulated conditions, conditions that are refused, and calibration."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, strategies as st

import ct_physics as ct
from ct_physics.models.support import Support, beyond, condition_limits
from ct_physics.spaces.layouts import Layout


def fit(data, cond, effort=1.0, **options):
    return ct.fit(data, cond=cond, recipe=ct.Recipe(effort=effort), progress=False, **options)


def two_readings(x):
    """Each has a variance of 1/4, and is missing a third of the time."""
    y = x["level"][:, None] + torch.randn(len(x), 2) / 2
    return y.masked_fill(torch.rand_like(y) < 1 / 3, torch.nan)


def levels(rows, seed=0):
    return pd.DataFrame({"level": np.random.default_rng(seed).normal(size=rows)})


@pytest.fixture(scope="module")
def level_model():
    return fit(levels(2000), two_readings, 0.25)


@pytest.mark.parametrize("readings", [[1, 0.5], [np.nan, -1], [np.nan, np.nan]])
def test_a_posterior_uses_whichever_readings_there_are(level_model, readings):
    precision = 1 + 4 * np.isfinite(readings).sum()
    new = level_model.sample(4000, cond=readings, seed=0)["level"]
    assert new.mean() == pytest.approx(4 * np.nansum(readings) / precision, abs=0.1)
    assert new.std() == pytest.approx(precision**-0.5, rel=0.12)


def test_the_report_shows_calibration_and_fails_a_blind_or_narrow_model(level_model):
    held_out = levels(600, 1)
    report = ct.evaluate(level_model, held_out, cond=two_readings)
    assert not report.faults and "ranks" in repr(report) and max(report.ranks) < 0.09
    assert report.table["90% coverage"]["model"] == pytest.approx(0.9, abs=0.04)
    assert report.table["width"]["model"] == pytest.approx(0.5, abs=0.07)
    noisier = two_readings({"level": torch.tensor(held_out["level"])}) + torch.randn(600, 2)
    assert "Too narrow" in ct.evaluate(level_model, held_out, cond=noisier).verdict
    blind = fit(levels(2000), lambda x: two_readings(x).roll(1, 0), 0.05)
    assert "condition is not followed" in ct.evaluate(blind, held_out, cond=two_readings).verdict


@pytest.mark.parametrize("method", [None, "consistency", "distillation"])
def test_each_batch_is_simulated_afresh_and_a_stopped_run_resumes(method, tmp_path):
    calls, recipe = [], ct.Recipe(effort=0.1 if method is None else 0.05, method=method)

    def simulator(x):
        calls.append(len(x))
        return x + torch.randn_like(x) / 10

    def stop(model):
        raise KeyboardInterrupt

    options = {"data": levels(500), "cond": simulator, "recipe": recipe, "progress": False}
    whole = ct.fit(**options)
    assert len(calls) > whole.recipe.stages[0].updates
    with pytest.raises(KeyboardInterrupt):
        ct.fit(**options, checkpoint=tmp_path / "run", watch=stop)
    ct.fit(**options, checkpoint=tmp_path / "run").save(tmp_path / "model")
    new = ct.load(tmp_path / "model").sample(500, cond=1.0, seed=0)
    assert new.equals(whole.sample(500, cond=1.0, seed=0))
    assert new["level"].mean() == pytest.approx(1, abs=0.1)


def test_a_field_follows_its_simulated_sensors():
    def sensors(x):
        return x[:, 0, ::4] + 0.05 * torch.randn_like(x[:, 0, ::4])

    amounts = np.random.default_rng(0).normal(size=(400, 1, 3))
    fields = amounts @ np.cos(np.outer(range(3), np.linspace(0, np.pi, 16)))
    table = ct.evaluate(fit(fields[:300], sensors, 0.1), fields[300:], cond=sensors).table
    assert table["width"]["model"] < 0.15 and table["90% coverage"]["model"] > 0.7


def test_a_phase_at_the_wrap_comes_from_both_ends():
    random = np.random.default_rng(0)
    phase = random.uniform(0, 2 * np.pi, 3000)
    model = fit(phase, np.c_[np.cos(phase), np.sin(phase)] + random.normal(0, 0.1, (3000, 2)))
    new = model.sample(4000, cond=[1, 0], seed=0)
    assert new.min() >= 0 and new.max() <= 2 * np.pi
    assert np.mean(np.minimum(new, 2 * np.pi - new) > 0.5) < 0.01 and 0.3 < np.mean(new < 1) < 0.7
    with pytest.raises(ValueError, match="unlike any in training"):
        model.sample(1, cond=[0, 0])


def test_a_condition_unlike_any_in_training_is_refused(tmp_path):
    random = np.random.default_rng(0)
    cond = random.random(1000) + 9 * random.integers(0, 2, 1000)
    fit(random.normal(cond), cond, 0.1).save(tmp_path / "model")
    model = ct.load(tmp_path / "model")
    for asked in (5, 14, -4, 2):
        with pytest.raises(ValueError, match=r"row 1, cond is unlike.* to .*extrapolate=True"):
            model.sample(2, cond=[0.5, asked])
        assert np.isfinite(model.sample(2, cond=asked, extrapolate=True)).all()
    assert len(model.sample(4, cond=[0, 1, 9, 10])) == 4


@given(st.integers(0, 99), st.sampled_from(["uniform", "normal", "lognormal"]), st.integers(1, 4))
def test_fresh_conditions_are_seldom_refused(seed, law, size):
    rows = getattr(np.random.default_rng(seed), law)(size=(600, size))
    known, fresh = torch.from_numpy(rows).split([500, 100])
    layout = Layout.of(known, (size,))
    support, limits = Support.fit(known, layout), condition_limits(known)
    assert sum(bool(support.objection(c) or beyond(c, limits, layout)) for c in fresh.split(1)) <= 1


@pytest.mark.parametrize("spoiled", [False, True])
def test_a_learned_simulator_is_trusted_only_if_it_helps(spoiled):
    """Spoiled, the stand-in's centres are shifted."""
    random = np.random.default_rng(0)
    theta = random.standard_normal((4000, 1))
    y = np.sin(2 * theta) + 0.2 * random.standard_normal(theta.shape)
    stages = [ct.Stage(100 + 100 * d, 0.02, "muon", anneal=True, distil=d) for d in (0, 1)]
    recipe = ct.Recipe(stages, network="mixture", resimulate=True, width=32, depth=2)
    start = ct.fit(theta, cond=y, recipe=recipe, progress=False).warmup
    if spoiled:
        start.f.net.simulator.output.bias.data[4:8] += 3
    model = ct.fit(theta, cond=y, start=start, progress=False)
    first, last = (each.sample(2000, cond=0.5, seed=0) for each in (start, model))
    assert np.array_equal(first, last) == spoiled
    if not spoiled:
        assert np.std(np.sin(2 * last) - 0.5) < min(0.3, np.std(np.sin(2 * first) - 0.5))
