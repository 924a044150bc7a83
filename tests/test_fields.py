import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from test_fit import without_physics

import ct_physics as ct
from ablations import PROBLEMS, bent
from book import darcy_scores
from ct_physics.constraints.differences import Grid
from ct_physics.problems.darcy import source
from ct_physics.training.runs import Fitting

BRIEF = ct.Recipe(effort=0.01)


@pytest.fixture(scope="module")
def darcy():
    return ct.problem("darcy", grid=16)


@pytest.fixture(scope="module")
def darcy_model(darcy):
    return ct.fit(darcy.sample(1000), darcy.residual, recipe=ct.Recipe(effort=0.15), progress=False)


def poisson(rows=200):
    """On a rectangle, with channels in very different units."""
    x, y, k = np.linspace(0, 1, 12)[:, None], np.linspace(0, 2, 20)[:, None], np.arange(1, 4)
    amounts = np.random.default_rng(0).standard_normal((rows, 3, 3)) / k**2
    u = torch.from_numpy(np.sin(np.pi * k * x) @ amounts @ np.sin(np.pi * k * y / 2).T)
    grid = Grid(1 / 11, 2 / 19)

    def residual(v):
        return {
            "pde": grid.laplacian(v[:, 0] * 1e9) + v[:, 1] / 1e9,
            "wall": grid.dirichlet(v[:, 0]),
        }

    return torch.stack([u / 1e9, -1e9 * grid.laplacian(u)], 1), residual


@given(st.floats(0.5, 3), st.floats(0, 6), st.sampled_from([(), (0,), (1,), (0, 1)]))
def test_operators_are_of_second_order(wavenumber, phase, periodic):
    def errors(n):
        x, y = torch.meshgrid(*(torch.arange(m).double() / m for m in (n, 2 * n)), indexing="ij")
        a, b = (2 * math.pi if axis in periodic else wavenumber for axis in (0, 1))
        u, grid = torch.sin(a * x + b * y + phase), Grid(1 / n, 0.5 / n, periodic=periodic)
        slope = torch.cos(a * x + b * y + phase)
        misses = grid.d(u, 0) - a * slope, grid.d(u, 1) - b * slope
        return torch.stack(
            [e.abs().max() for e in (*misses, grid.laplacian(u) + (a * a + b * b) * u)]
        )

    assert (errors(40) / errors(80) > 3.4).all()


@given(st.integers(16, 128))
def test_darcys_source_is_the_same_on_every_grid(n):
    inflow = torch.trapezoid(torch.trapezoid(source(n).relu())) / (n - 1) ** 2
    assert inflow == pytest.approx(10 * (7.5 / 63) ** 2) and source(n).sum().abs() < 1e-9
    assert source(64)[:8, :8].eq(10).all() and source(64).count_nonzero() == 128


def test_examples_are_seeded_and_survive_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("ct_physics.problems.examples.user_cache_path", lambda _: tmp_path)
    task = ct.problem("burgers", grid=16)
    first = task.sample(60, seed=1)
    spoilt, _ = tmp_path.rglob("*.safetensors")
    spoilt.write_bytes(spoilt.read_bytes()[:-1] + b"?")
    assert np.array_equal(task.sample(70, seed=1)[:60], first)
    assert not np.allclose(task.sample(60, seed=2), first) and task.sample(0).shape == (
        0,
        1,
        16,
        16,
    )


def test_physics_stage_lowers_the_residual_and_keeps_the_permeability(darcy, darcy_model):
    reference = darcy.sample(1000)
    models = darcy_model.warmup, without_physics(darcy_model, reference), darcy_model
    before, plain, after = (darcy_scores(m.sample(500, seed=0), reference) for m in models)
    assert after["residual"] < 0.8 * min(before["residual"], plain["residual"])
    assert 0.93 < after["spread_logk"] < 1.07


def test_the_pressure_keeps_its_spread_on_the_16_grid(darcy, darcy_model):
    samples = darcy_model.sample(4000, seed=0)  # with such heavy tails, fewer leave it to chance
    assert 0.85 < darcy_scores(samples, darcy.sample(1000))["spread_p"] < 1.1


def test_the_report_admits_that_and_projection_mends_it(darcy, darcy_model):
    assert "channel 0" in ct.evaluate(darcy_model, darcy.sample(1000, seed=1)).verdict
    projected = darcy_model.sample(500, seed=0, project=True)
    assert 0.85 < darcy_scores(projected, darcy.sample(1000))["spread_p"] < 1.1


def test_the_pressure_keeps_its_spread_on_the_24_grid():
    task = ct.problem("darcy", grid=24)
    model = ct.fit(task.sample(1000), task.residual, recipe=ct.Recipe(effort=0.15), progress=False)
    scores = darcy_scores(model.sample(500, seed=0), task.sample(1000))
    assert 0.85 < scores["spread_p"] < 1.1 and 0.93 < scores["spread_logk"] < 1.07


def test_a_model_finds_its_stencil_once(darcy, darcy_model, monkeypatch):
    first = darcy_model.sample(2, project=True, seed=0)
    monkeypatch.delattr("ct_physics.constraints.solving.shared_pattern")
    assert np.array_equal(first, darcy_model.sample(2, project=True, seed=0))
    monkeypatch.setattr(darcy_model, "residual", lambda x: darcy.residual(x))
    with pytest.raises(NameError):  # another residual needs its own
        darcy_model.sample(2, project=True)


def test_projection_solves_for_the_pressure_alone(darcy, darcy_model, tmp_path):
    darcy_model.save(tmp_path / "model")
    loaded = ct.load(tmp_path / "model", residual=darcy.residual)
    rough, exact = darcy_model.sample(20, seed=0), loaded.sample(20, seed=0, project=True)
    assert np.array_equal(rough[:, 1], exact[:, 1])
    assert darcy_scores(exact, rough)["p_error"] < 1e-4


def test_an_impossible_equation_is_not_passed_off(darcy_model, tmp_path):
    darcy_model.save(tmp_path / "model")
    loaded = ct.load(tmp_path / "model", residual=lambda x: x[:, 0].square() + 1)
    with pytest.raises(RuntimeError, match="did not converge"):
        loaded.sample(12, project=True)


@pytest.mark.parametrize("change", [lambda p: 0.7 * p, lambda p: p + 0.02])
def test_report_catches_a_shrunken_or_shifted_channel(darcy, change):
    data = darcy.sample(600)
    samples, held_out = data[:300], data[300:]
    assert not ct.evaluate(samples, held_out).faults
    samples[:, 0] = change(samples[:, 0])
    (verdict,) = [f for f in ct.evaluate(samples, held_out).faults if "Shrunken" in f]
    assert "channel 0" in verdict and "channel 1" not in verdict


def test_a_linear_equation_holds_in_any_units():
    """This and the next are the work of linear algebra; their nonlinear twins need training."""
    data, residual = poisson()
    x = ct.fit(data, residual, recipe=BRIEF, progress=False).sample(2000, seed=0)
    assert residual(x)["pde"].abs().mean() < 1e-4 * data[:, 1].abs().mean() / 1e9
    assert torch.allclose(
        x.std(0).mean((1, 2)) / data.std(0).mean((1, 2)), torch.ones(2).double(), atol=0.06
    )


def test_a_field_as_condition_gives_the_solution(tmp_path):
    data, residual = poisson()
    (u, f), given_f = data.chunk(2, 1), lambda u, f: residual(torch.cat([u, f], 1))
    ct.fit(u[:150], given_f, cond=f[:150], recipe=BRIEF, progress=False).save(tmp_path / "model")
    model = ct.load(tmp_path / "model", residual=given_f)
    assert (model.sample(50, cond=f[150:]) - u[150:]).norm() < 1e-3 * u[150:].norm()
    assert not ct.evaluate(model, u[150:], cond=f[150:]).faults


def test_a_nonlinear_solution_has_to_be_learned():
    def error(model):
        return np.linalg.norm(model.sample(100, cond=u[500:]) - load[500:])

    u, load = np.split(PROBLEMS["beam"].sample(600), 2, 1)
    call = {"data": load[:500], "residual": lambda load, u: bent(u) - load, "cond": u[:500]}
    trained = ct.fit(**call, recipe=ct.Recipe(effort=0.06), progress=False)
    assert error(trained) < 0.5 * error(Fitting(**call).model())


def test_a_nonlinear_equation_is_learned_in_any_units():
    units, task = torch.tensor([[1e-9], [1e9]], dtype=torch.float64), PROBLEMS["beam"]
    data = torch.from_numpy(task.sample(500)) * units
    call = {"data": data, "residual": lambda x: task.residual(x / units)}
    models = Fitting(**call).model(), ct.fit(**call, recipe=ct.Recipe(effort=0.06), progress=False)
    untrained, trained = (model.sample(1000, seed=0) / units for model in models)
    assert task.residual(trained).abs().mean() < 0.2 * task.residual(untrained).abs().mean()
    assert torch.allclose(trained.std((0, 2)), (data / units).std((0, 2)), rtol=0.1)


def test_one_determined_sample_is_really_projected(darcy):
    def given_k(p, k):
        return darcy.residual(torch.cat([p, k], 1))

    p, k = np.split(darcy.sample(301), 2, 1)
    model = ct.fit(p[1:], given_k, cond=k[1:], recipe=BRIEF, progress=False)
    assert np.allclose(model.sample(1, cond=k[0], project=True), p[0], atol=1e-5)


@pytest.mark.parametrize("event", [(2, 21), (1, 9, 14), (10, 12)])
@pytest.mark.parametrize("network", ["basis", "conv"])
def test_each_network_takes_each_shape_and_keeps_positives(event, network, tmp_path):
    random, recipe = np.random.default_rng(0), ct.Recipe(effort=0.005, network=network, positive=0)
    data = np.exp(random.standard_normal((80, *event))).astype(np.float32)
    model = ct.fit(data, cond=random.random(80), recipe=recipe, progress=False)
    model.save(tmp_path / "model")
    x = ct.load(tmp_path / "model").sample(30, cond=0.5, steps=2, seed=0)
    assert np.array_equal(x, model.sample(30, cond=0.5, steps=2, seed=0))
    assert x.shape == (30, *event) and x.dtype == np.float32 and (x[:, 0] > 0).all()


def test_a_field_run_resumes_and_restarts_bit_for_bit(darcy):
    def fit(**options):
        model = ct.fit(darcy.sample(100), darcy.residual, progress=False, **options)
        return model.sample(3, seed=0), model

    def interrupt(model):
        raise KeyboardInterrupt

    unbroken, model = fit(recipe=BRIEF)
    with pytest.raises(KeyboardInterrupt):
        fit(recipe=BRIEF, watch=interrupt)
    assert np.array_equal(fit(recipe=BRIEF)[0], unbroken)
    assert np.array_equal(fit(start=model.warmup)[0], unbroken)


def test_mistakes_are_named():
    data, _ = poisson()
    with pytest.raises(ValueError, match="spacing"):
        ct.fit(data, lambda v: Grid(1, 1).laplacian(v[:, 0] * 1e9) + v[:, 1] / 1e9)
    with pytest.raises(ValueError, match="zero or negative"):
        ct.fit(data, recipe=ct.Recipe(positive=[1]))
    with pytest.raises(ValueError, match="needs fields"):
        ct.fit(data.flatten(1), recipe=ct.Recipe(network="conv"))
