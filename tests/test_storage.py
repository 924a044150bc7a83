import pickle
import shutil
from copy import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from hypothesis import given, strategies as st

import ct_physics as ct
from ct_physics.networks.base import Shapes
from ct_physics.networks.mlp import MLP
from ct_physics.priors.base import Cells
from ct_physics.storage import files

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    """The fixtures' samples were drawn without bfloat16."""
    monkeypatch.setattr("ct_physics.networks.patches.has_bfloat16", lambda _: False)


class OwnNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(3, 2)

    def forward(self, x, t, cond):
        return self.layer(torch.cat([x, t.log()[:, None]], 1))


@pytest.mark.parametrize(("name", "cond"), [("cells", None), ("conditional", 1.5)])
def test_format_1_still_opens(name, cond):
    """These files are never regenerated: every release must open them and sample alike."""
    model = ct.load(FIXTURES / f"format1-{name}.safetensors", device="cpu")
    expected = np.load(FIXTURES / f"format1-{name}.npy")
    found = [m.sample(20, cond=cond, steps=2, seed=0) for m in (model, model.warmup)]
    assert list(found[0].columns) == ["x", "y"]
    assert np.allclose(found, expected, atol=1e-4)


def test_format_1_of_a_field_model_still_opens():
    model = ct.load(FIXTURES / "format1-field.safetensors", device="cpu")
    found = model.sample(5, cond=np.linspace(0, 0.1, 16)[None], seed=0)
    assert np.allclose(found, np.load(FIXTURES / "format1-field.npy"), atol=1e-4)


@pytest.mark.parametrize("name", ["cells", "conditional", "basis", "span", "unet", "axial", "relu"])
def test_format_2_still_opens(name):
    model = ct.load(FIXTURES / f"format2-{name}.safetensors", device="cpu")
    cond = 0.5 if name == "conditional" else None
    found = [m.sample(3, cond=cond, steps=2, seed=0) for m in (model, model.warmup)]
    assert np.allclose(found, np.load(FIXTURES / f"format2-{name}.npy"), atol=1e-4)


@pytest.mark.parametrize("name", ["mixture", "resimulation", "kriging"])
def test_format_2_of_a_posterior_still_opens(name):
    readings = np.where(np.arange(16) % 4, np.nan, beam()[0][0, 0])
    model = ct.load(FIXTURES / f"format2-{name}.safetensors", device="cpu")
    found = model.sample(9, cond=readings if name == "kriging" else [0.3, 0.5], seed=0)
    assert np.allclose(found, np.load(FIXTURES / f"format2-{name}.npy"), atol=1e-4)


def test_format_2_of_a_mixed_table_still_opens():
    model = ct.load(FIXTURES / "format2-mixed.safetensors", device="cpu")
    new = model.sample(6, cond="east", project=False, seed=0)
    assert str(new["start"].dt.tz) == "Europe/Oslo" and new["gusts"].dtype == "Int32"
    found = model.generator.space.layout.read_rows("samples", new)
    assert np.allclose(found, np.load(FIXTURES / "format2-mixed.npy"), atol=1e-4)


def test_an_unfinished_distillation_of_format_2_resumes(tmp_path):
    recipe, looks = ct.Recipe(effort=0.15, network="unet", width=4, depth=1, batch=8), []
    path = shutil.copy(FIXTURES / "format2-run.safetensors", tmp_path)
    model = ct.fit(*beam(), recipe=recipe, checkpoint=path, progress=False, watch=looks.append)
    found, unbroken = model.sample(20, seed=0), np.load(FIXTURES / "format2-run.npy")
    assert len(looks) == 1 and np.abs(found - unbroken).mean() < 0.02 * unbroken.std()


def beam():
    """The data and the residual of the fixtures of fields."""
    ring, waves = ct.Grid(1 / 16, periodic=[0]), np.arange(1, 3)[:, None]
    shapes = np.exp(2j * np.pi * waves * np.arange(16) / 16) / waves**2
    amounts = np.random.default_rng(0).standard_normal((200, 4))
    u = torch.from_numpy(amounts @ np.concatenate([shapes.real, shapes.imag]))

    def load(u):
        return -0.01 * ring.dd(u) + u + u**3

    return torch.stack([u, load(u)], 1).numpy(), lambda x: load(x[:, 0]) - x[:, 1]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("basis", {}),
        ("forward", {"cond": beam()[0][0, :1]}),
        ("conv", {"cond": 1.6, "steps": 2}),
        ("pidm", {"steps": 100}),
        ("own", {}),
    ],
)
def test_each_kind_of_format_1_opens_and_is_saved_anew(name, options, tmp_path):
    net = OwnNet() if name == "own" else None
    old = ct.load(FIXTURES / f"format1-{name}.safetensors", net=net, device="cpu")
    old.save(tmp_path / "model")
    for model in (old, ct.load(tmp_path / "model", net=net, device="cpu")):
        found = [m.sample(3, seed=0, **options) for m in (model, model.warmup or model)]
        assert np.allclose(found, np.load(FIXTURES / f"format1-{name}.npy"), atol=1e-4)


@pytest.mark.parametrize("name", ["run", "field-run"])
def test_an_unfinished_run_of_format_1_resumes(name, circle, tmp_path):
    path = shutil.copy(FIXTURES / f"format1-{name}.safetensors", tmp_path)
    (data, residual), recipe = beam(), ct.Recipe(effort=0.2, width=8, depth=1)
    if name == "run":
        data, residual, recipe = (
            circle.sample(300),
            circle.residual,
            replace(recipe, width=32, cells=4),
        )

    def resume(data=data, residual=residual, recipe=recipe, **options):
        return ct.fit(data, residual, recipe=recipe, checkpoint=path, progress=False, **options)

    changes = {"data": data[1:], "seed": 1, "recipe": replace(recipe, effort=0.3)}
    for changed, value in (changes | {"residual": lambda x: 2 * residual(x)}).items():
        with pytest.raises(ValueError, match=f"different.*{changed}"):
            resume(**{changed: value})
    looks = []
    model = resume(watch=lambda model: looks.append(model.history["update"][-1]))
    assert np.array_equal(resume().sample(20, seed=0), model.sample(20, seed=0))
    if name == "field-run":  # format 1 spent random numbers on choosing among one cell
        model.generator.prior = Cells(torch.ones(1).double())
    found, unbroken = model.sample(20, seed=0), np.load(FIXTURES / f"format1-{name}.npy")
    assert looks[0] > 148 and np.abs(found - unbroken).mean() < 0.1 * unbroken.std()


@pytest.mark.parametrize(
    "columns", [None, ["a", 7], pd.MultiIndex.from_product([["p"], ["x", "y"]])]
)
def test_round_trip(quick_fit, circle, tmp_path, columns):
    data = pd.DataFrame(circle.sample(200), columns=columns)
    model = quick_fit(data, circle.residual)
    model.save(tmp_path / "model")
    loaded = ct.load(tmp_path / "model", residual=circle.residual)
    pd.testing.assert_frame_equal(*(m.sample(9, seed=0, project=True) for m in (model, loaded)))
    assert loaded.sample(1).columns.equals(data.columns)
    assert loaded.recipe == model.recipe
    assert pd.DataFrame(loaded.history).equals(pd.DataFrame(model.history))


def test_own_network_is_copied_saved_and_asked_for(quick_fit, circle, tmp_path):
    net = OwnNet()
    untouched = net.layer.weight.clone()
    model = quick_fit(circle.sample(200), circle.residual, net=net)
    model.save(tmp_path / "model")
    loaded = ct.load(tmp_path / "model", net=OwnNet(), residual=circle.residual)
    assert torch.equal(net.layer.weight, untouched)
    assert np.array_equal(model.sample(5, seed=0), loaded.sample(5, seed=0))
    for wrong in (None, torch.nn.Linear(2, 2)):
        with pytest.raises(ValueError, match="net"):
            ct.load(tmp_path / "model", net=wrong)


def test_an_altered_built_in_network_counts_as_your_own(quick_fit, circle, tmp_path):
    net, data = MLP(Shapes.flat(2), 8), circle.sample(200)
    net.hidden[1] = torch.nn.Tanh()
    model = quick_fit(data, circle.residual, net=net)
    again = ct.fit(data, circle.residual, start=model.warmup, progress=False)
    for each in (model, again):
        each.save(tmp_path / "model")
        loaded = ct.load(tmp_path / "model", net=net, residual=circle.residual)
        assert isinstance(loaded.f.net.hidden[1], torch.nn.Tanh)
        assert np.array_equal(each.sample(5, seed=0), loaded.sample(5, seed=0))
        with pytest.raises(ValueError, match="your own network"):
            ct.load(tmp_path / "model")


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_damage_is_noticed(tmp_path_factory, share, truncate):
    content = bytearray((FIXTURES / "format1-cells.safetensors").read_bytes())
    place = int(share * len(content))
    content[place] ^= 1
    path = tmp_path_factory.mktemp("damaged") / "model"
    path.write_bytes(content[:place] if truncate else content)
    with pytest.raises(ValueError, match="damaged|format"):
        ct.load(path)


def test_foreign_and_newer_files_are_refused(circle_model, tmp_path, monkeypatch):
    safetensors.torch.save_file({"w": torch.ones(1)}, tmp_path / "foreign")
    (tmp_path / "pickle").write_bytes(pickle.dumps({"w": 1}))
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT_VERSION", files.FORMAT_VERSION + 1)
        circle_model.save(tmp_path / "newer")
    for name, message in {
        "foreign": "not a ct_",
        "pickle": "not a safe",
        "newer": "upgrade",
    }.items():
        with pytest.raises(ValueError, match=message):
            ct.load(tmp_path / name)


def test_failed_save_keeps_the_old_file(circle_model, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("no space")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(files.os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        circle_model.save(tmp_path / "model")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_checkpoint_knows_the_network_by_what_it_computes(quick_fit, circle, tmp_path):
    class Edited(OwnNet):
        def forward(self, x, t, cond):
            return super().forward(x.tanh(), t, cond) / 2

    data, path = circle.sample(100), tmp_path / "run"
    first, again = (quick_fit(data, net=OwnNet(), checkpoint=path) for _ in range(2))
    assert np.array_equal(first.sample(5, seed=0), again.sample(5, seed=0))
    with pytest.raises(ValueError, match="different net"):
        quick_fit(data, net=Edited(), checkpoint=path)
