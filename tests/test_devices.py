"""No tensor is left on the wrong device. `test_gpu.py` needs a real GPU; these do not."""

from copy import replace
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from pretend_gpu import pretend_gpu
from test_sensors import fields, sensors
from test_storage import OwnNet, beam

import ct_physics as ct
from ct_physics.paper.pidm import pidm_recipe
from ct_physics.training.devices import usable

CIRCLE, RANDOM = ct.problem("circle"), np.random.default_rng(0)
POINTS, TINY = CIRCLE.sample(200), ct.Recipe(effort=0.003, width=8, depth=1)
TABLE = pd.DataFrame(
    {
        "low": np.where(RANDOM.random(200) < 0.2, np.nan, RANDOM.random(200).round(2)),
        "high": RANDOM.poisson(3, 200) + 1,
        "turn": RANDOM.vonmises(0, 2, 200) % (2 * np.pi),
        "site": RANDOM.choice(["north", "south"], 200),
    }
)
CASES = {
    "curve": (POINTS, CIRCLE.residual, None, TINY),
    "table": (TABLE, lambda x: (x["low"] - x["high"]).relu(), None, TINY),
    "given": (TABLE.drop(columns="site"), None, TABLE[["site"]], TINY),
    "posterior": (
        POINTS,
        None,
        lambda x: x + 0.1 * torch.randn_like(x),
        replace(TINY, effort=0.002),
    ),
    "pidm": (
        POINTS,
        CIRCLE.residual,
        None,
        replace(pidm_recipe(), stages=[ct.Stage(2, 1e-3)], compile=False),
    ),
    "smooth": (*beam(), None, TINY),
    "rough": (*beam(), None, replace(TINY, network="unet")),
    "sensors": (fields(100), None, sensors, TINY),
}


def tour(case, folder, **device):
    """Each public call."""
    data, residual, cond, recipe = CASES[case]
    model = ct.fit(
        data,
        residual,
        cond=cond,
        recipe=recipe,
        checkpoint=folder / "run",
        progress=False,
        **device,
    )
    model.save(folder / "model")
    model = ct.load(folder / "model", residual=residual, **device)
    ct.evaluate(model, data[:20], cond=cond if cond is None or callable(cond) else cond[:20])
    if callable(cond):
        cond = cond(torch.tensor(data[:1], device="cpu"))
    asked = None if cond is None else cond[:1]
    return model.sample(5, cond=asked, steps=2, project=bool(residual), extrapolate=True, seed=0)


def test_the_pretence_refuses_what_a_gpu_would():
    with pretend_gpu():
        x = torch.ones(3, device="cuda")
        for wrong in (lambda: x[1:] + torch.ones(2), x.numpy, lambda: torch.ones(3)[x > 0]):
            with pytest.raises((RuntimeError, TypeError)):
                wrong()
        assert (x[torch.arange(2)] * torch.tensor(2.0)).cpu().numpy().tolist() == [2, 2]


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_model_runs_on_a_gpu(case, tmp_path):
    with pretend_gpu() as gpu:
        assert len(tour(case, tmp_path, device="cuda")) == 5 and gpu.products


@pytest.mark.parametrize("case", ["curve", "posterior", "smooth", "rough"])
def test_a_gpu_without_float64_runs_the_network(case, tmp_path):
    with pretend_gpu("mps") as gpu:
        assert len(tour(case, tmp_path, device="mps")) == 5 and gpu.products


def test_your_own_network_goes_to_such_a_gpu_whole():
    options = {"net": OwnNet(), "recipe": ct.Recipe(effort=0.003), "progress": False}
    expected = ct.fit(POINTS, **options).sample(5, seed=0)
    with pretend_gpu("mps"):
        model = ct.fit(POINTS, device="mps", **options)
        assert model.f.net.layer.weight.device.type == "mps"
        assert np.allclose(model.sample(5, seed=0), expected, atol=1e-5)


@pytest.mark.parametrize("case", ["table", "smooth"])
def test_the_default_device_is_ignored(case, tmp_path):
    with torch.device("meta"):  # nothing can be read from a tensor there
        assert len(tour(case, tmp_path)) == 5 and np.array_equal(CIRCLE.sample(200), POINTS)
        assert torch.ones(1).is_meta


@pytest.mark.parametrize(("own", "device"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_residual_may_hold_tensors_anywhere(own, device):
    with pretend_gpu():
        weights = torch.ones(2, device=own)

        def residual(x):
            return x.square() @ weights - 1

        new = ct.fit(POINTS, residual, recipe=TINY, device=device, progress=False).sample(9)
        assert np.allclose(np.hypot(*new.T), 1, atol=1e-5)
        plt.close(ct.plot_samples(new, POINTS, residual))


def test_walls_copy_nothing_from_the_host():
    with pretend_gpu() as gpu:
        ct.problem("darcy").residual(torch.ones(2, 2, 8, 8, device="cuda"))
        assert gpu.uploads == 0
        torch.ones(1).to("cuda")
        assert gpu.uploads == 1


def test_each_rank_gets_its_own_card(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(
        torch, "empty", lambda *_, device, **__: SimpleNamespace(device=torch.device(device))
    )
    assert [usable(name).index for name in ("cuda", "cuda:1")] == [3, 1]
