"""One field model for sensors that may be anywhere."""

import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given, settings, strategies as st

import ct_physics as ct
from ct_physics.training.runs import Fitting

NODES, NOISE = 32, 0.05
SHAPES = np.cos(np.outer(range(8), np.linspace(0, np.pi, NODES))) / np.arange(1, 9)[:, None]
SMALL = ct.Recipe(effort=0.28, width=16, depth=1)


def fields(rows, seed=0):
    """Gaussian, so that the posterior is known."""
    return np.random.default_rng(seed).normal(size=(rows, 1, 8)) @ SHAPES


def sensors(x):
    kept = torch.rand_like(x) < 0.3 * torch.rand(len(x), 1, 1)
    return (x + NOISE * torch.randn_like(x)).where(kept, torch.nan)


def read_at(nodes, seed=1):
    y = np.full((1, NODES), np.nan)
    y[:, nodes] = fields(1, seed)[0][:, nodes]
    return y


def exact(y):
    prior, seen = SHAPES.T @ SHAPES, np.isfinite(y[0])
    gain = prior[:, seen] @ np.linalg.inv(prior[seen][:, seen] + NOISE**2 * np.eye(seen.sum()))
    return gain @ y[0, seen], np.diag(prior - gain @ prior[seen]) ** 0.5


def assert_near_the_posterior(new, y):
    mean, spread = exact(y)
    assert np.abs((new.mean(0) - mean) / spread).mean() < 0.25
    assert np.abs(np.log(new.std(0) / spread)).mean() < 0.15


@pytest.fixture(scope="module")
def model():
    return ct.fit(fields(1000), cond=sensors, recipe=SMALL, progress=False)


@pytest.mark.parametrize("nodes", [[], [5], [2, 17, 18], [0, 4, 9, 14, 20, 25, 31]])
def test_any_layout_gets_its_posterior(model, nodes):
    assert_near_the_posterior(model.sample(1000, cond=(y := read_at(nodes)), seed=0), y)


def test_readings_on_a_line_need_no_channel_axis():
    data = fields(200)[..., ::2]
    y, recipe = sensors(torch.from_numpy(data)).numpy(), ct.Recipe(effort=0.01, width=4, depth=1)
    models = [ct.fit(data, cond=v, recipe=recipe, progress=False) for v in (y, y[:, 0])]
    new = [m.sample(200, cond=v, seed=0) for m, v in zip(models, (y, y[:, 0]), strict=True)]
    assert np.allclose(*new, atol=1e-4)
    with pytest.raises(ValueError, match="channel 0"):
        models[1].sample(1, cond=100 + y[np.isfinite(y).sum((1, 2)).argmax(), 0])


def test_each_row_may_have_its_own_layout(model):
    each = read_at([3]), read_at([8, 20, 28], 2)
    new = model.sample(2000, cond=np.stack(each * 1000), seed=0)
    for i, y in enumerate(each):
        assert_near_the_posterior(new[i::2], y)


def test_the_report_and_a_saved_model_keep_the_gaps(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, y = ct.load(tmp_path / "model"), read_at([4, 9])
    assert np.array_equal(loaded.sample(5, cond=y, seed=0), model.sample(5, cond=y, seed=0))
    table = ct.evaluate(loaded, fields(300, 1), cond=sensors).table
    assert table["90% coverage"]["model"] == pytest.approx(0.9, abs=0.05)
    assert table["width"]["model"] < 0.6


def test_gaps_may_be_held_in_any_way(model):
    y = read_at([4, 9]).astype("float32")
    hidden = np.ma.masked_equal(np.nan_to_num(y, nan=-999), -999)
    for same in (y.tolist(), torch.tensor(y), hidden, xr.DataArray(y), y[None]):
        assert np.array_equal(model.sample(3, cond=same, seed=0), model.sample(3, cond=y, seed=0))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (1000 * read_at([4]), "standard deviations off.*extrapolate"),
        (read_at(slice(None)), "readings at 100% of its nodes.*extrapolate"),
        (np.nan_to_num(read_at([4]), nan=np.inf), "write NaN"),
        (np.zeros(7), r"shape \(7,\); give one of \(1, 32\)"),
    ],
)
def test_readings_unlike_any_in_training_are_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.sample(2, cond=y)


def test_a_channel_that_was_never_read_is_refused():
    data = np.concatenate([fields(200), fields(200, 1)], 1)
    y = sensors(torch.tensor(data)).index_fill(1, torch.tensor(1), torch.nan)
    untrained = Fitting(data, cond=y).model()
    assert np.isfinite(untrained.sample(200, cond=y)).all()
    with pytest.raises(ValueError, match="channel 1 has readings"):
        untrained.sample(1, cond=np.concatenate([read_at([3]), read_at([3])]))


def test_far_fewer_readings_than_in_training_are_refused():
    untrained = Fitting(fields(200), cond=lambda x: x.where(torch.rand_like(x) < 0.9, torch.nan))
    with pytest.raises(ValueError, match=r"no reading at 96\.9% of its entries"):
        untrained.model().sample(1, cond=read_at([3]))


@pytest.mark.parametrize(("noise", "copied"), [(0, True), (0.02, True), (0.5, False)])
def test_a_level_that_a_sensor_shows_beyond_doubt_is_kept(noise, copied):
    def probe(x):
        return (x + noise * torch.randn_like(x)).where(torch.rand_like(x) < 0.3, torch.nan)

    y = probe(true := torch.tensor(fields(300)).sign())
    new = Fitting(true, cond=y).model().sample(300, cond=y, seed=0)
    assert (new == true)[y.isfinite()].all() == copied


@settings(max_examples=5, deadline=None)
@given(st.integers(-9, 9), st.sampled_from([0, 300]), st.sampled_from([1, -40]))
def test_the_noise_is_found_in_any_units(power, offset, gain):
    data, unit = fields(1000), 10.0**power
    torch.manual_seed(0)
    y = gain * sensors(torch.tensor(data)) + offset
    recipe = ct.Recipe(positive=[])
    kriging = Fitting(unit * (data + offset), cond=unit * y, recipe=recipe).model().generator
    found = kriging.shapes.kriging.noise.sqrt() * kriging.shapes.kriging.scale
    assert found.item() / abs(gain * unit) == pytest.approx(NOISE, rel=0.05)


def test_a_residual_sees_the_gaps_as_nan():
    shown = []

    def wall(x, y):
        shown.append(y)
        return x[:, 0, 0] - x[:, 0] @ torch.tensor(np.linalg.pinv(SHAPES) @ SHAPES[:, 0])

    y = sensors(torch.tensor(data := fields(100)))
    Fitting(data, wall, y)
    assert all(v.shape[1:] == (1, NODES) for v in shown) and shown[0].isnan().float().mean() > 0.7


def test_a_table_may_be_inferred_from_a_field_with_gaps():
    level = np.random.default_rng(0).normal(size=(1000, 1))
    model = ct.fit(
        level,
        cond=lambda x: sensors(x[:, None].expand(-1, 1, NODES)),
        recipe=ct.Recipe(effort=0.1),
        progress=False,
    )
    y = np.where(np.arange(NODES) % 6 == 0, 1.0, np.nan)[None]
    assert model.sample(500, cond=y, seed=0).mean() == pytest.approx(1, abs=0.2)
    assert model.sample(500, cond=np.nan * y, seed=0).std() == pytest.approx(1, abs=0.35)
