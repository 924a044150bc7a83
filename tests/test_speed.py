import os
import socket
import subprocess
import sys
from copy import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch._inductor import config

import ct_physics as ct
from ct_physics.paper.presets import PRESETS
from ct_physics.training.compiling import check_agreement
from ct_physics.training.runs import Fitting

CIRCLE = ct.problem("circle")
DATA = CIRCLE.sample(300)
STAGE = replace(PRESETS["circle"].stages[1], updates=130, rate=1e-3)
COMPILED = replace(PRESETS["circle"], stages=[STAGE], width=16, depth=2)


def weights(f):
    return torch.cat([p.detach().flatten() for p in f.parameters()])


def fitted(recipe, residual=CIRCLE.residual, **options):
    return weights(ct.fit(DATA, residual, recipe=recipe, device="cpu", progress=False, **options).f)


@pytest.mark.filterwarnings("error:Training without")
def test_compiled_path_agrees_with_the_plain_loop_and_resumes_exactly():
    before = weights(Fitting(DATA, recipe=COMPILED, device="cpu").training.generator)
    plain, unbroken = fitted(replace(COMPILED, compile=False)), fitted(COMPILED)
    assert (unbroken - plain).norm() < 1e-3 * (unbroken - before).norm()

    def interrupt(model):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(COMPILED, watch=interrupt)
    assert torch.equal(fitted(COMPILED), unbroken)


def test_without_a_compiler_training_is_only_slower():
    broken = {"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True}
    with config.patch(broken), pytest.warns(UserWarning, match="without a speed-up"):
        found = fitted(replace(COMPILED, width=12))
    assert torch.equal(found, fitted(replace(COMPILED, width=12, compile=False)))


def test_a_residual_that_branches_is_not_frozen():
    def branching(x):
        return CIRCLE.residual(x) if x.isfinite().all() else x[:, 0]

    with pytest.warns(UserWarning, match="without a speed-up"):
        assert torch.equal(fitted(COMPILED, branching), fitted(replace(COMPILED, compile=False)))


class Steep(torch.autograd.Function):
    """The identity, with a slope of its own."""

    @staticmethod
    def forward(ctx, r):
        return r.clone()

    @staticmethod
    def backward(ctx, grad):
        return torch.from_numpy(1.05 * grad.numpy())


@pytest.mark.filterwarnings("ignore:Training without")
def test_compiling_keeps_a_custom_backward():
    def residual(x):
        return Steep.apply(CIRCLE.residual(x))

    fast, plain = (fitted(replace(COMPILED, compile=on), residual) for on in (True, False))
    assert torch.allclose(fast, plain, atol=1e-4)


def test_compiling_follows_a_closure_that_changes():
    def run(compile):
        radius = [1.0]
        options = {"watch": lambda _: radius.append(1.02)}
        recipe = replace(COMPILED, compile=compile)
        return fitted(recipe, lambda x: x.norm(dim=1) - radius[-1], **options)

    with pytest.warns(UserWarning, match="without a speed-up"):
        assert torch.allclose(run(True), run(False), atol=1e-4)


def test_zero_gradients_fail_the_check():
    losses, grad = {"loss": torch.ones(())}, torch.full((5,), 1e-4)
    check_agreement((losses, [grad]), (losses, [grad]), 0.02)
    with pytest.raises(ArithmeticError):
        check_agreement((losses, [0 * grad]), (losses, [grad]), 0.02)


def three_ranks(folder, *arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=3", f"--master-port={port}"]
    script = Path(__file__).with_name("train_on_ranks.py")
    command = [sys.executable, *launch, "--master-addr=127.0.0.1", script, folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def test_three_ranks_match_one_and_resume_after_a_kill(tmp_path, monkeypatch):
    from train_on_ranks import train

    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])  # loopback
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    killed = three_ranks(tmp_path, "kill")
    assert killed.returncode and "SIGKILL" in killed.stderr, killed.stderr
    resumed = three_ranks(tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stderr.count("| 0/130") == 1  # the unbroken run's bar, on one rank
    assert "| 110/130" in resumed.stderr or "| 10/130" in resumed.stderr
    found = [np.load(path) for path in tmp_path.glob("*.npy")]
    assert len(found) == 6 and all(np.array_equal(found[0], other) for other in found)
    assert np.allclose(found[0], train().sample(200, seed=0), atol=2e-3)


@pytest.mark.parametrize("average", [0, 0.9])
def test_a_batchnorm_of_your_own_learns_its_statistics(average):
    class Normed(nn.Sequential):
        def forward(self, x, t, cond):
            return super().forward(torch.cat([x, t.log()[:, None]], 1))

    def fit(norm):
        torch.manual_seed(0)
        layers = [m for n in (3, 32) for m in (nn.Linear(n, 32), norm(32), nn.SiLU())]
        recipe = ct.Recipe([ct.Stage(300, 3e-3, average=average, anneal=True)])
        return ct.fit(DATA, net=Normed(*layers, nn.Linear(32, 2)), recipe=recipe, progress=False)

    models = fit(nn.BatchNorm1d), fit(nn.Identity)
    assert models[0].f.net[1].num_batches_tracked >= 300 and not models[0].f.net[1].training
    normed, plain = (np.abs(np.hypot(*m.sample(2000, seed=0).T) - 1).mean() for m in models)
    assert normed < plain


def test_sampling_in_place_gives_what_training_would(circle_model):
    net, random = circle_model.f.net, torch.Generator().manual_seed(0)
    x, t = torch.randn(99, 2, generator=random), torch.rand(99, generator=random)
    given, cell = x.clone(), torch.arange(99.0)[:, None] % len(net.style)
    with torch.inference_mode():
        found = net(x, t, cell)
    assert found.std() > 0.01 and torch.allclose(found, net(x, t, cell), atol=1e-5)
    assert torch.equal(x, given)


def test_sampling_works_under_autocast(circle_model):
    with torch.autocast("cpu"):
        found = circle_model.sample(99, seed=0, project=False)
    assert np.allclose(found, circle_model.sample(99, seed=0, project=False), atol=0.01)


def test_a_warning_points_at_the_users_line():
    with pytest.warns(UserWarning, match="Left out") as said:
        ct.fit(np.vstack([DATA, [9999, 0]]), recipe=ct.Recipe(effort=0.001), progress=False)
    assert {warning.filename for warning in said} == {__file__}


def test_the_environment_can_hide_the_progress_bar():
    script = "import ct_physics.training.fitting as f, types"
    script += "; run = type('Run', (list,), dict(done=0, recipe=types.SimpleNamespace(stages=[])))"
    script += "; list(f.with_progress(run()))"
    command, quiet = [sys.executable, "-c", script], os.environ | {"TQDM_DISABLE": "1"}
    assert subprocess.run(command, env=quiet, capture_output=True, check=True).stderr == b""
