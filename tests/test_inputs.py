import numpy as np
import pandas as pd
import pytest
import torch

import ct_physics as ct

WHOLE = np.random.default_rng(0).integers(0, 50, (80, 2))
RING = ct.problem("circle").sample(200)


def read_only(array):
    array = array.astype(float)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("data", "kind", "dtype"),
    [
        (WHOLE.tolist(), np.ndarray, "int64"),
        (WHOLE.astype(np.float32), np.ndarray, "float32"),
        (WHOLE.astype(">f8"), np.ndarray, "float64"),
        (WHOLE.astype(object), np.ndarray, "int64"),
        (read_only(WHOLE), np.ndarray, "float64"),
        (np.asfortranarray(WHOLE[::-1])[::-1], np.ndarray, "int64"),
        (torch.tensor(WHOLE), torch.Tensor, "int64"),
        (torch.tensor(WHOLE).bfloat16().requires_grad_(), torch.Tensor, "float32"),
        (pd.DataFrame(WHOLE, columns=["a", "b"]).convert_dtypes(), pd.DataFrame, "Int64"),
    ],
)
def test_any_container_gives_the_same_samples(quick_fit, data, kind, dtype):
    samples = quick_fit(data).sample(20, seed=0)
    assert isinstance(samples, kind)
    assert (samples.dtypes["a"] if kind is pd.DataFrame else np.asarray(samples).dtype) == dtype
    assert np.allclose(
        np.asarray(samples).astype(float), quick_fit(WHOLE).sample(20, seed=0), rtol=1e-6
    )


@pytest.mark.parametrize("event", [(), (1,), (2, 3), (300,)])
def test_any_event_shape(quick_fit, event):
    data = np.random.default_rng(0).random((40, *event))
    model = quick_fit(data, lambda x: torch.relu(-x))
    assert model.sample(5, steps=3, project=True).shape == (5, *event)
    assert model.sample(0).shape == (0, *event)


def with_hole(value):
    data = RING.copy()
    data[17, 1] = value
    return data


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_hole(np.nan).reshape(-1, 2, 2), "row 8, column 1, 1"),
        (with_hole(-np.inf), "row 17, column 1"),
        (pd.DataFrame(with_hole(np.inf), columns=["a", "b"]).assign(kind="muon"), "'b'"),
        (pd.DataFrame({"a": RING[:, 0], "b": np.nan}), "column 'b' of data is empty"),
        (RING.astype(str), "non-numeric"),
        (RING.astype(complex), "real numbers"),
        ("data.csv", "read_csv"),
        ([], "empty"),
        ([[1, 2], [3]], "differ in length"),
        (RING.T, "Transpose"),
        (np.broadcast_to(0.0, (10**10, 2)), "limit"),
    ],
)
def test_bad_data_are_named(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ct.fit(data)


@pytest.mark.parametrize(
    ("residual", "message"),
    [
        (lambda x: np.hypot(x[:, 0], x[:, 1]) - 1, "NumPy"),
        (lambda x: x.detach().numpy()[:, 0], "NumPy"),
        (lambda x: x.detach().norm(dim=1) - 1, "detached"),
        (lambda x: x[:, 0].detach() ** 2 + x[:, 1] ** 2 - 1, "detached"),
        (lambda x: (x.norm(dim=1) - 1).mean(), "reduce over the batch"),
        (lambda x: x[0] ** 2 + x[1] ** 2 - 1, "for a column"),
        (lambda x: x.norm(dim=1) - x.norm(dim=1).roll(1), "mixes rows"),
        (lambda x: x[:, :1] ** 2 + x[:, 1] ** 2 - 1, "N×N"),
        (lambda x: x.norm(dim=1) > 1, "relu"),
        (lambda x: x.norm(dim=1) - 2, "allow_misfit"),
        (lambda x: x[:, 0].log(), "NaN or infinite on row"),
        (lambda x, cond: x, "given cond"),
        ("circle", "must be a function"),
    ],
)
def test_bad_residuals_are_named(residual, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ct.fit(RING, residual)


@pytest.mark.parametrize(
    "residual",
    [
        lambda x: (x.norm(dim=1) - 1).abs(),
        lambda x: (x.norm(dim=1) - 1) ** 2,
        lambda x: x.square() @ torch.ones(2) - 1,
        lambda x: (x.square() @ x.new_ones(2, 1)).squeeze() - 1,
        lambda x: x.mul_(2).norm(dim=1) - 2,
        lambda x: torch.relu(x - 5),
        lambda x: (1.0001 - x[:, 0] ** 2).sqrt() - (x[:, 1] ** 2 + 0.0001).sqrt(),
    ],
)
def test_awkward_but_sound_residuals_train(quick_fit, residual):
    model = quick_fit(RING, residual)
    assert np.isfinite(model.sample(100)).all()
    assert (
        residual(torch.from_numpy(model.sample(1, project=True, seed=0)).float()).abs().max() < 1e-5
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cond": np.ones(5)}, "one condition for each row"),
        ({"seed": -1}, "seed"),
        ({"device": "abacus"}, "device"),
        ({"recipe": "fast"}, "Recipe"),
        ({"net": torch.nn.Linear(2, 2)}, r"net\(x, t, cond\)"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ct.fit(RING, **arguments)


def test_shuffled_conditions_are_refused():
    table = pd.DataFrame(RING)
    with pytest.raises(ValueError, match="another order"):
        ct.fit(table[[0]].sample(frac=1, random_state=0), cond=table[1])


def test_unknown_constraint_name_is_refused(circle):
    with pytest.raises(ValueError, match="enrgy"):
        ct.fit(RING, circle.residual, recipe=ct.Recipe(weights={"enrgy": 2}))
