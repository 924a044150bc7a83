"""Fields as people have them: any axes, land, complex values, xarray and memory maps."""

import numpy as np
import pytest
import torch
import xarray as xr
from test_rough import TINY

import ct_physics as ct
from ct_physics.problems.rough import Rocks, rocks
from ct_physics.spaces.containers import check_size
from ct_physics.training.runs import Fitting

RANDOM, BRIEF = np.random.default_rng(0), ct.Recipe(effort=0.01)
both_paths = pytest.mark.parametrize("recipe", [TINY, ct.Recipe(effort=0.01, network="basis")])


def smooth(*shape, axes=2):
    x = RANDOM.standard_normal(shape)
    for axis in range(-axes, 0):
        x = x.cumsum(axis).cumsum(axis)
    return x


def saved_and_loaded(model, path):
    model.save(path / "model")
    return ct.load(path / "model", residual=model.residual)


@both_paths
@pytest.mark.parametrize(
    ("event", "axes"), [((3, 17), 1), ((5, 33), 2), ((2, 5, 6, 7), 3), ((9, 8, 4), 3)]
)
def test_grids_of_one_to_three_axes(event, axes, recipe, tmp_path):
    data = smooth(80, *event, axes=axes).astype(np.float32)
    model = saved_and_loaded(ct.fit(data, recipe=recipe, progress=False), tmp_path)
    x = model.sample(60, seed=0, steps=2)
    assert model.generator.space.grid == event[-axes:]
    assert x.shape == (60, *event) and x.dtype == np.float32
    rows = Fitting(data, recipe=recipe).everything
    assert (rows.decode(rows.u) - rows.x).std() < 0.1 * data.std()
    assert ct.evaluate(model, data).plot().axes


def test_a_volume_is_projected():
    model = ct.fit(Rocks(8, 3)(60, RANDOM), rocks, recipe=TINY, progress=False)
    assert rocks(torch.from_numpy(model.sample(3, project=True))).abs().max() < 1e-5


def test_differences_on_a_volume():
    z, y, x = torch.meshgrid([torch.arange(n).double() / n for n in (5, 6, 7)], indexing="ij")
    found = ct.Grid(1 / 5, 1 / 6, 1 / 7).laplacian(z**2 + 2 * y**2 + x**3)
    assert torch.allclose(found, 6 + 6 * x)


def test_the_size_limit():
    for event in [(4, 128, 128), (3, 32, 32, 32)]:
        check_size("data", (2000, *event))
    with pytest.raises(ValueError, match="limit"):
        ct.fit(np.broadcast_to(0.0, (20, 4, 256, 256)))


@both_paths
def test_boundary_values_are_exact(recipe):
    data = smooth(80, 1, 12, 12)
    data[..., 0] = np.linspace(280, 300, 12)
    x = ct.fit(data, recipe=recipe, progress=False).sample(5)
    assert np.array_equal(x[..., 0], data[:5, ..., 0])


@both_paths
def test_a_linear_law_between_channels_is_exact(recipe, tmp_path):
    u = smooth(80, 6, 9)
    data = np.stack([u, 2 * u + 1], 1)
    data[..., 0] = [[0.1], [1.2]]
    model = ct.fit(data, lambda x: x[:, 1] - 2 * x[:, 0] - 1, recipe=recipe, progress=False)
    x = saved_and_loaded(model, tmp_path).sample(20, seed=0)
    assert np.abs(x[:, 1] - 2 * x[:, 0] - 1).max() < 1e-5 * u.std()
    assert np.array_equal(x[..., 0], data[:20, ..., 0])


def test_a_linear_law_between_rough_channels_needs_no_residual():
    u = smooth(80, 6, 9)
    x = ct.fit(np.stack([u, 2 * u + 1], 1), recipe=TINY, progress=False).sample(20, seed=0)
    assert np.abs(x[:, 1] - 2 * x[:, 0] - 1).max() < 1e-5 * u.std()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_smooth_flow_between_walls_has_no_divergence(dtype):
    grid, stream = ct.Grid(1, 1), torch.from_numpy(smooth(400, 12, 12))
    data = torch.stack([grid.d(stream, 1), -grid.d(stream, 0)], 1).numpy().astype(dtype)

    def divergence(x):
        return grid.d(x[:, 0], 0) + grid.d(x[:, 1], 1)

    recipe = ct.Recipe(effort=0.05, network="basis")
    x = ct.fit(data, divergence, recipe=recipe, progress=False).sample(400, seed=0)
    miss, rounding = (divergence(torch.tensor(v)).abs().mean() for v in (x, np.float32(data)))
    assert miss < 20 * rounding
    assert np.allclose(x.std(0).mean((1, 2)), data.std(0).mean((1, 2)), rtol=0.2)


@both_paths
@pytest.mark.parametrize("local", [False, True])
def test_projection_keeps_within_bounds(recipe, local):
    z = smooth(200, 12, 12)
    u = (z / z.std(0) + 0.5).clip(0, 1)

    def other(u):
        return u * u if local else u * 0 + (u * u).mean((1, 2))[:, None, None]

    def residual(x):
        r = other(x[:, 0]) - x[:, 1]
        return r if local else r.mean((1, 2))

    model = ct.fit(np.stack([u, other(u)], 1), residual, recipe=recipe, progress=False)
    # So brief a student stays near the mean; its teacher reaches the bounds.
    x = torch.from_numpy(model.warmup.sample(30, steps=8, seed=0, project=True))
    assert x[:, 0].min() == 0 and x[:, 0].max() <= 1 and residual(x).abs().max() < 1e-5


@both_paths
@pytest.mark.parametrize("aware", [False, True])
def test_land_comes_back_and_poisons_nothing(recipe, aware, tmp_path):
    u = 300 + smooth(80, 12, 12)
    data = np.stack([u, u * np.roll(u, 1, 2)], 1)
    data[..., 4:7, 3:5] = np.nan

    def residual(x):
        r = x[:, 0] * x[:, 0].roll(1, 2) - x[:, 1]
        return r.nan_to_num(0.0) if aware else r

    model = saved_and_loaded(ct.fit(data, residual, recipe=recipe, progress=False), tmp_path)
    assert model.history["physics"][-1] > 0
    for x in (model.sample(5, project=project) for project in (False, True)):
        assert np.array_equal(np.isnan(x), np.isnan(data[:5]))
    assert residual(torch.from_numpy(x)).nan_to_num().abs().max() < 0.01
    report = ct.evaluate(model, data)
    assert report.table["undefined"]["model"] == 0 and report.plot().axes
    masked = ct.fit(np.ma.masked_invalid(data), residual, recipe=recipe, progress=False)
    masked = saved_and_loaded(masked, tmp_path)
    assert np.array_equal(masked.sample(2, seed=0), model.sample(2, seed=0), equal_nan=True)
    data[7, 0, 0, 0] = np.nan
    with pytest.raises(ValueError, match="1 NaN .* row 7"):
        ct.fit(data)


@pytest.mark.parametrize(("shape", "dtype"), [((32,), np.complex64), ((2, 32), np.complex128)])
def test_a_unit_wave_comes_back_complex(shape, dtype, tmp_path):
    phase = RANDOM.uniform(0, 2 * np.pi, (300, *shape[:-1], 1))
    data = np.exp(1j * (3 * 2 * np.pi * np.arange(32) / 32 + phase)).astype(dtype)
    model = ct.fit(data, lambda u: u.abs() - 1, recipe=ct.Recipe(effort=0.1), progress=False)
    model = saved_and_loaded(model, tmp_path)
    x = model.sample(50, seed=0, project=True)
    assert x.dtype == dtype and x.shape == (50, *shape) and np.abs(np.abs(x) - 1).max() < 1e-5
    turn = np.angle(x[..., 1:] / x[..., :-1])
    assert np.abs(turn - 3 * 2 * np.pi / 32).mean() < 0.05 and np.abs(x.mean(0)).max() < 0.5
    assert ct.evaluate(model, data).table["residual"]["data"] < 1e-6


def test_a_residual_may_be_complex():
    data = torch.from_numpy(smooth(60, 2, 16, axes=1) * np.exp(1j * np.arange(16)))
    data[:, 1] = 1j * data[:, 0]
    model = ct.fit(data, lambda u: 1j * u[:, 0] - u[:, 1], recipe=BRIEF, progress=False)
    x = model.sample(5)
    assert torch.allclose(x[:, 1], 1j * x[:, 0], atol=1e-3)


@pytest.mark.parametrize("whole", [False, True])
def test_xarray_in_and_out(whole, tmp_path):
    times = np.arange("2020-01-01", "2020-01-07", dtype="datetime64[D]").astype("datetime64[ns]")
    coords = {"time": times, "x": ("x", np.linspace(0, 1, 9), {"units": "m"}), "run": range(40)}
    u = xr.DataArray(smooth(40, 6, 9), coords, ("run", "time", "x"), "u", {"range": (0, 1)})
    u = u.assign_coords(depth=5.0, speed=(("time", "x"), RANDOM.random((6, 9))))
    data = xr.Dataset({"u": u, "v": (2 * u).T}, attrs={"source": "<b>"}) if whole else u
    model = saved_and_loaded(ct.fit(data, recipe=BRIEF, progress=False), tmp_path)
    x, expected = model.sample(40, seed=0), data.drop_vars("run").transpose("run", "time", "x")
    xr.testing.assert_identical(xr.zeros_like(x), xr.zeros_like(expected))
    if whole:
        assert np.allclose(x["v"].std(), 2 * x["u"].std(), rtol=0.05)
        assert ct.evaluate(model, data[["v", "u"]]).table == ct.evaluate(model, data).table


def test_of_a_huge_memory_map_only_a_part_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("ct_physics.training.runs.MAX_VALUES", 4 * 50 * 32)
    np.save(tmp_path / "fields.npy", np.arange(1000.0)[:, None, None] + smooth(1000, 1, 32, axes=0))
    with pytest.warns(UserWarning, match="50 of the 1,000 rows"):
        fitting = Fitting(np.load(tmp_path / "fields.npy", "r"), cond=np.arange(1000), recipe=TINY)
    data = fitting.training.data
    assert (
        len(data.x) == 50 and (data.x.mean(1) - data.cond).abs().max() < 1 < data.cond.std() / 200
    )


def test_a_slope_given_as_a_list_keeps_its_precision():
    u, line = torch.zeros(2, 4, dtype=torch.float64), ct.Grid(1.0)
    assert (line.neumann(u, [0.1] * 4) == -0.1).all()
