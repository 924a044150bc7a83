"""The distilled flow, and how `fit` comes to choose it."""

from copy import replace

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from rough import RESULTS
from test_fit import without_physics

import ct_physics as ct
from ablations import PROBLEMS
from ct_physics.constraints.base import Constraint
from ct_physics.constraints.jacobian import Jacobian
from ct_physics.constraints.solving import FieldProjector
from ct_physics.methods.flow import BLUR
from ct_physics.networks.base import Shapes
from ct_physics.networks.patches import PatchUNet
from ct_physics.problems.rough import Rocks, rocks
from ct_physics.spaces.symmetries import is_periodic, is_stationary
from ct_physics.training.runs import Fitting
from ct_physics.training.survey import has_fronts
from ct_physics.transforms.values import Values
from forgeries import blurred

TINY = ct.Recipe(effort=0.004, network="unet", width=8, depth=1, batch=8)


@pytest.mark.parametrize(
    ("task", "method"),
    [(ct.problem(name, 24), "distillation") for name in ("rocks", "eddies", "shocks")]
    + [(PROBLEMS[name], "consistency") for name in ("Darcy", "Burgers", "soliton", "beam")],
)
def test_the_trial_tells_rough_from_smooth(task, method):
    assert Fitting(task.sample(400), task.residual).recipe.method == method


@given(st.integers(0, 99), st.floats(1e-6, 1e6))
def test_fronts_are_told_from_a_coast_and_from_uneven_strength(seed, unit):
    random = np.random.default_rng(seed)
    texture = blurred(random.standard_normal((100, 1, 32, 32)), 2) * unit
    coastal = (texture + 50 * unit * random.standard_normal((100, 1, 1, 1))) * (np.arange(32) > 4)
    uneven = texture * random.lognormal(0, 2, (100, 1, 1, 1))
    fronts = np.sign(blurred(texture, 4)) * unit + 0.01 * texture
    both = np.concatenate([fronts, texture], 1)
    found = [has_fronts(torch.from_numpy(x)) for x in (texture, coastal, uneven, both, fronts)]
    assert found == [False, False, False, False, True]


def test_a_smooth_field_that_no_gaussian_resembles_gets_the_flow():
    """A basis holds both, so only the dependence among their latents tells them apart."""
    gaussian = blurred(np.random.default_rng(0).standard_normal((800, 1, 16, 16)), 1.5)
    saturated = blurred(np.tanh(3 * gaussian / gaussian.std()), 0.7)
    assert [Fitting(x).recipe.network for x in (gaussian, saturated)] == ["basis", "unet"]


@given(st.integers(16, 45), st.floats(0.6, 2), st.floats(-1e3, 1e3), st.integers(0, 1))
def test_periodic_axes_are_told_from_walls(nodes, width, offset, axis):
    rings = blurred(np.random.default_rng(nodes).standard_normal((200, 1, 2 * nodes, nodes)), width)
    fields = torch.from_numpy(rings[:, :, :nodes] + offset).transpose(2, 3 - axis)
    assert is_periodic(fields, axis) and not is_periodic(fields, 1 - axis)
    assert is_stationary(fields, axis)
    forcing = fields.std() * torch.sin(2 * torch.pi * torch.arange(nodes) / nodes)
    forced = fields + (forcing if axis else forcing[:, None])
    assert is_periodic(forced, axis) and not is_stationary(forced, axis)


@pytest.mark.parametrize(
    ("name", "periodic"), [("rocks", ()), ("eddies", (0, 1)), ("shocks", (1,))]
)
def test_each_family_is_read_rightly_and_projected(name, periodic, tmp_path):
    task = ct.problem(name, 24)
    data = task.sample(400)
    ct.fit(data, task.residual, recipe=TINY, progress=False).save(tmp_path / "model")
    model = ct.load(tmp_path / "model", residual=task.residual)
    assert model.recipe.periodic == periodic and ("periodic" in repr(model)) == bool(periodic)
    assert model.recipe.from_data == (name == "shocks")
    rough, exact = (torch.from_numpy(model.sample(4, seed=0, project=p)) for p in (False, True))
    assert task.residual(exact).abs().max() < 1e-4
    if name == "rocks":
        assert rough[:, 1].unique().tolist() == [3, 12] and torch.equal(rough[:, 1], exact[:, 1])
    if name == "eddies":
        assert task.residual(rough).std() < 1e-4 * rough.std()
    if name == "shocks":
        assert rough.sum(3).diff().abs().max() < 1e-4


@pytest.mark.filterwarnings("error:.*did not converge")
def test_trained_shocks_are_projected_within_their_bounds():
    task = ct.problem("shocks", 32)
    model = ct.load(RESULTS / "shocks.safetensors", residual=task.residual)
    rough, exact = (model.sample(400, seed=0, project=project) for project in (False, True))
    assert np.abs(exact).max() <= 1 and task.residual(torch.from_numpy(exact)).abs().max() < 1e-5
    assert abs(exact.std() / rough.std() - 1) < 0.02


def test_the_stencil_of_an_upwind_scheme_serves_every_row():
    task = ct.problem("shocks", 24)
    x = torch.from_numpy(task.sample(119)).flatten(1)
    law = Constraint(task.residual, task.event, (24, 24))
    metric, stencil = FieldProjector(law, x[:19], None, x.std(0)).stencil([0])
    jacobian = Jacobian(law, x[19:], None, metric, x.new_ones(1))
    ones = torch.ones_like(x[19:])
    found = np.stack([matrix @ ones[0].numpy() for matrix in stencil.matrices(jacobian)])
    assert np.allclose(found, jacobian.times(ones))


@given(st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_levels_and_bounds_are_found_in_any_units(unit, offset):
    z = torch.from_numpy(np.random.default_rng(0).standard_normal((300, 50)))
    fields = unit * (offset + torch.stack([z, z.relu(), z.sign() + (z > 1)], 1))
    made = Values.fit(fields).decode(fields + unit * z.flip(0)[:, None])
    assert made[:, 0].max() > fields[:, 0].max() and made[:, 0].min() < fields[:, 0].min()
    assert made[:, 1].min() == fields[:, 1].min() and made[:, 1].max() > fields[:, 1].max()
    assert torch.equal(made[:, 2].unique(), fields[:, 2].unique())


def test_the_flow_of_a_gaussian_keeps_its_spread():
    """An untrained denoiser is exact for Gaussian data, so this is the solver's error alone."""
    model = Fitting(np.random.default_rng(0).standard_normal((200, 1, 32)), recipe=TINY).model()
    z = torch.randn(10, 1, 32)
    errors = [
        (model.f.integrated(z, None, n) - z / 2).abs().max() / z.abs().max() for n in (12, 48)
    ]
    assert errors[0] < 0.02 and errors[1] < 0.002


@pytest.mark.parametrize("grid", [(32, 32), (64, 64), (50, 200), (16, 16, 16)])
def test_the_flow_keeps_the_longest_wave_on_any_grid(grid, monkeypatch):
    """Its amount grows with the root of the number of nodes. This denoiser is exact for it."""
    size, recipe = np.prod(grid) ** 0.5 / 5, replace(TINY, axes=len(grid))
    f = Fitting(np.random.default_rng(0).normal(size=(20, 1, *grid)), recipe=recipe).model().f
    monkeypatch.setattr(f, "denoised", lambda x, t, cond: x / (1 + (t[:, None] / size) ** 2))
    drawn = f.integrated(z := torch.ones(1, 1), None, 200)
    assert 0.96 < drawn / size < 1.01
    assert abs(f.inverted(drawn, None, 2000) - z) < 0.01


def test_the_flow_is_followed_back_to_its_noise(monkeypatch):
    """For two equally likely points, the denoiser and the flow's end are known exactly."""
    f = Fitting(np.random.default_rng(0).standard_normal((50, 1, 32)), recipe=TINY).model().f

    def denoised(x, t, cond):
        return 0.5 * torch.tanh(0.5 * x / t[:, None] ** 2)

    def share_below(x, t):
        return (torch.special.ndtr((x - 0.5) / t) + torch.special.ndtr((x + 0.5) / t)) / 2

    monkeypatch.setattr(f, "denoised", denoised)
    x = torch.linspace(-0.9, 0.9, 37)[:, None]
    exact = torch.special.ndtri(share_below(x, BLUR))  # a flow on a line keeps its order
    errors = [(f.inverted(x, None, steps) - exact).abs().max() for steps in (12, 48)]
    assert errors[1] < 0.02 and errors[1] < errors[0] / 8


def test_layered_rock_is_learned_and_the_physics_earns_its_place():
    random = np.random.default_rng(0)
    data, unseen = np.split(np.concatenate([Rocks(32, 1)(250, random) for _ in range(6)]), [1000])
    recipe = ct.Recipe(effort=0.25, width=16, depth=2)
    model = ct.fit(data, rocks, recipe=recipe, progress=False)
    models = Fitting(data, recipe=recipe).model(), without_physics(model, data), model
    untrained, plain, full = (torch.from_numpy(m.sample(500, seed=0)) for m in models)
    misses = [rocks(x).abs().mean() for x in (untrained, plain, full)]
    assert misses[2] < 0.5 * min(misses[:2])
    true = torch.from_numpy(unseen)
    assert torch.allclose(full.std(0).mean(1), true.std(0).mean(1), rtol=0.15)
    assert 0.9 < full[:, 1].diff().abs().mean() / true[:, 1].diff().abs().mean() < 1.15


def test_a_distillation_resumes_and_restarts_bit_for_bit(tmp_path):
    data = ct.problem("shocks", 24).sample(50)[:, :, 5]
    stages = [ct.Stage(5, 1e-2, "muon"), ct.Stage(120, 1e-2, "muon", distil=2, statistics=1)]

    def fit(**options):
        return ct.fit(data, recipe=replace(TINY, stages=stages), progress=False, **options)

    def interrupt(model):
        if model.history["update"][-1] > 5:
            raise KeyboardInterrupt

    unbroken = fit()
    with pytest.raises(KeyboardInterrupt):
        fit(watch=interrupt, checkpoint=tmp_path / "run")
    for model in (fit(checkpoint=tmp_path / "run"), fit(start=unbroken.warmup)):
        assert np.array_equal(model.sample(3, seed=0), unbroken.sample(3, seed=0))


@pytest.mark.parametrize("as_field", [False, True])
def test_a_rough_field_follows_its_condition(as_field):
    random = np.random.default_rng(0)
    places = random.uniform(4, 28, 400)
    data = np.where(np.arange(32) < places[:, None, None], random.uniform(1, 1.2, (400, 1, 1)), 0)
    cond = blurred(data, 2) if as_field else places
    model = ct.fit(
        data, cond=cond, recipe=replace(TINY, effort=0.12, batch=32, width=16), progress=False
    )
    found = (model.sample(400, cond=cond, seed=0) > 0.5).sum((1, 2))
    assert np.abs(found - places).mean() < 0.3 * np.abs(places - 16).mean()


def test_many_steps_do_not_drift():
    model = Fitting(np.random.default_rng(0).standard_normal((50, 1, 32)), recipe=TINY).model()
    model.f.begin(model.recipe.stages[1], 1)
    torch.nn.init.ones_(model.f.net.refiner.output.bias)
    one, two, many = (model.sample(5, steps=steps, seed=0) for steps in (1, 2, 300))
    assert 0 < np.abs(many - one).max() < 3 * np.abs(two - one).max()


@pytest.mark.parametrize(
    "event", [(1, 32), (9, 32), (2, 8, 8), (12, 8, 8), (1, 6, 6, 6), (5, 6, 6, 6)]
)
def test_the_network_is_far_wider_than_a_patch(event):
    data = np.random.default_rng(0).standard_normal((20, *event))
    recipe = Fitting(data, recipe=ct.Recipe(network="unet", axes=len(event) - 1)).recipe
    assert recipe.width >= 2.5 * event[0] * 2 ** (len(event) - 1)


class Pointwise(ct.Network, name="test-pointwise"):
    width: int = 5
    sees, needs_grid = "spectrum", True

    def __post_init__(self):
        self.gain = torch.nn.Parameter(torch.zeros(self.width))

    def forward(self, x, t, cond):
        return self.gain.sum() * x


def test_a_network_of_your_own_keeps_its_width_on_many_channels():
    data = np.random.default_rng(0).standard_normal((20, 4, 8, 8))
    assert Fitting(data, recipe=ct.Recipe(network="test-pointwise", axes=2)).recipe.width == 5


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_axial_blocks_wrap_round_each_periodic_axis(axis):
    torch.manual_seed(0)
    shapes = Shapes((1, 16, 16, 16), None, (16, 16, 16), 1, (axis,), (axis,))
    net, x = PatchUNet(shapes, 8, axial=True), torch.randn(1, 1, 16, 16, 16)
    torch.nn.init.normal_(net.body.output.weight)

    def commutes(dim):
        moved, plain = (net(v, torch.ones(1)) for v in (x.roll(8, dim), x))
        return torch.allclose(moved, plain.roll(8, dim), atol=0.05 * plain.std().item())

    assert [commutes(dim) for dim in (2, 3, 4)] == [a == axis for a in range(3)]


@pytest.mark.parametrize("axial", [False, True])
@pytest.mark.parametrize("grid", [(21,), (8, 9), (4, 5, 6)])
def test_bfloat16_changes_the_network_and_its_gradient_only_by_rounding(grid, axial, monkeypatch):
    torch.manual_seed(0)
    net = PatchUNet(Shapes((2, *grid), None, grid, 1, (0,)), 8, 1, axial)
    x = torch.randn(3, 2, *grid)
    torch.nn.init.normal_(net.body.output.weight)
    found = []
    for quick in (False, True):
        monkeypatch.setattr("ct_physics.networks.patches.has_bfloat16", lambda _, on=quick: on)
        out = net(x, torch.ones(3))
        found.append((out, *torch.autograd.grad(out.square().sum(), net.body.input.weight)))
    for exact, rounded in zip(*found, strict=True):
        assert rounded.dtype == torch.float32 and 0 < (rounded - exact).norm() < 0.03 * exact.norm()
