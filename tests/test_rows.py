"""What happens to rows at the door: their names, their space, strays, and privacy."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import safetensors.numpy
import torch
import xarray as xr
from hypothesis import given, strategies as st

import ct_physics as ct
from ct_physics.spaces.rows import outliers, read_rows
from forgeries import FIELDS, TABLES

RANDOM = np.random.default_rng(0)
COND = pd.DataFrame({"a": RANDOM.random(300), "b": 10 + RANDOM.random(300)})
ROWS = RANDOM.random((300, 2))


def as_xarray(table):
    return xr.DataArray(table.to_numpy(), dims=("row", "c"), coords={"c": list(table.columns)})


def as_polars(table):
    return pl.DataFrame({name: column.to_numpy() for name, column in table.items()})


CONTAINERS = [pd.DataFrame, as_polars, as_xarray]


@pytest.mark.parametrize("trained_as", CONTAINERS)
def test_conditions_are_read_by_name(quick_fit, trained_as, tmp_path):
    quick_fit(ROWS, cond=trained_as(COND), recipe=ct.Recipe(effort=0.01)).save(tmp_path / "m")
    model = ct.load(tmp_path / "m")
    expected = model.sample(5, cond=COND[:5].to_numpy(), seed=0)
    for asked_as in CONTAINERS:
        found = model.sample(5, cond=asked_as(COND[:5][["b", "a"]]), seed=0)
        assert np.array_equal(found, expected)
        with pytest.raises(ValueError, match="lacks"):
            model.sample(5, cond=asked_as(COND[:5].rename(columns={"a": "z"})))
    for row in (COND.iloc[0][::-1], dict(COND.iloc[0][::-1])):
        assert np.array_equal(model.sample(5, cond=row, seed=0)[0], expected[0])


def test_a_renamed_series_is_refused(quick_fit):
    model = quick_fit(ROWS, cond=COND["a"], recipe=ct.Recipe(effort=0.004))
    assert model.sample(5, cond=COND["a"][:5]).shape == (5, 2)
    with pytest.raises(ValueError, match="lacks"):
        model.sample(5, cond=COND["b"][:5])


@pytest.mark.parametrize("container", CONTAINERS)
def test_data_are_read_by_name(quick_fit, container):
    model = quick_fit(container(COND))
    straight, swapped = (ct.evaluate(model, container(COND[c])) for c in (["a", "b"], ["b", "a"]))
    assert straight.table == swapped.table


def test_polars_and_series_come_back_as_they_came(quick_fit):
    assert quick_fit(as_polars(COND)).sample(3).columns == ["a", "b"]
    assert quick_fit(COND["b"]).sample(3).name == "b"


def test_an_xarrays_axes_are_read_by_name(quick_fit):
    fields = xr.DataArray(FIELDS["fronts"](60, RANDOM)[:, 0], dims=("n", "t", "x"))
    model = quick_fit(fields, recipe=ct.Recipe(effort=0.004))
    turned = fields.transpose("n", "x", "t")
    assert ct.evaluate(model, turned).table == ct.evaluate(model, fields).table


@pytest.mark.parametrize("lines", [4, 8, 9, 20])
def test_channels_are_told_from_a_plane_by_their_values(lines):
    noise = RANDOM.standard_normal((50, lines, 64))
    plane, channels = noise.cumsum(1).cumsum(1), noise.cumsum(2)
    assert read_rows(plane).space.grid == (lines, 64)
    assert read_rows(channels).space.grid == (64,)
    assert read_rows(plane, axes=1).space.grid == (64,)


@pytest.mark.parametrize("network", ["gated", "conv"])
def test_a_given_batch_is_kept(quick_fit, network):
    recipe = ct.Recipe(effort=0.002, batch=256, network=network)
    assert quick_fit(RANDOM.random((40, 1, 16)), recipe=recipe).recipe.batch == 256


@pytest.mark.parametrize("column", [0, 2])
def test_a_code_for_a_gap_is_named_and_left_out(quick_fit, circle, column):
    clean = np.column_stack([circle.sample(2000), RANDOM.standard_normal(2000)])
    spoilt = np.insert(clean, 700, clean[0], 0)
    spoilt[700, column] = -9999

    def residual(x):
        return circle.residual(x[:, :2])

    with pytest.warns(UserWarning, match="row 700 "):
        found = quick_fit(spoilt, residual).sample(50, seed=0)
    assert np.array_equal(found, quick_fit(clean, residual).sample(50, seed=0))


def test_a_code_at_one_node_is_named_and_left_out(quick_fit):
    fields, recipe = FIELDS["smooth"](301, RANDOM), ct.Recipe(effort=0.004)
    fields[300, 1, 5, 9] = -9999
    with pytest.warns(UserWarning, match="row 300 "):
        found = quick_fit(fields, recipe=recipe).sample(5, seed=0)
    assert np.array_equal(found, quick_fit(fields[:300], recipe=recipe).sample(5, seed=0))


@given(st.integers(0, 10_000), st.sampled_from([100, 2000]))
def test_true_heavy_tails_are_kept(seed, n):
    random = np.random.default_rng(seed)
    tails = [random.standard_cauchy(n), random.lognormal(0, 3, n), random.pareto(1, n)]
    rows = read_rows(np.column_stack([*tails, TABLES["records"](n, random)]))
    assert not outliers(rows.space, rows.x).any()


def saved_numbers(model, path):
    model.save(path)
    return safetensors.numpy.load_file(path).values()


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("case", ["repeated", "outlier", "kept outlier", "grid"])
def test_no_row_stands_in_the_file(quick_fit, tmp_path, case):
    rows = np.random.default_rng(1).standard_normal((500, 3))
    if case == "repeated":
        rows = np.repeat(rows[:10], 50, 0)
    elif case == "grid":
        rows[:200] = rows[0]
    else:
        rows[0] = 40, -55, 70
    recipe = ct.Recipe(effort=0.004, keep_outliers=case == "kept outlier")
    for tensor in saved_numbers(quick_fit(rows, recipe=recipe), tmp_path / "model"):
        if tensor.ndim and tensor.shape[-1] == 3:
            gaps = np.abs(tensor.reshape(-1, 1, 3) - rows[::50]).max(2)
            assert gaps.min() > 1e-6


@pytest.mark.parametrize("shape", [(20, 60), (30, 1, 16, 16)])
def test_few_rows_span_no_subspace_that_tells_members(quick_fit, shape):
    """If a model held the span of its rows, its samples would lie in it, and outsiders not."""
    both = np.random.default_rng(0).standard_normal((2, *shape)).cumsum(-1).cumsum(-1)
    model = quick_fit(both[0], recipe=ct.Recipe(effort=0.004))
    samples = torch.from_numpy(model.sample(600, seed=0)).flatten(1)
    _, sizes, axes = torch.linalg.svd(samples - samples.mean(0), full_matrices=False)
    span = axes[sizes > 1e-6 * sizes[0]]
    offsets = torch.from_numpy(both).flatten(2) - samples.mean(0)
    members, outsiders = (offsets - offsets @ span.T @ span).norm(dim=2) / offsets.norm(dim=2)
    assert members.max() > outsiders.min() or outsiders.max() < 1e-6
