import multiprocessing
import os
import signal
from copy import replace

import numpy as np
import pytest
import torch

import ct_physics as ct
from ct_physics.training import defaults, fitting
from ct_physics.training.checkpoints import paused

CIRCLE = ct.problem("circle")
DATA = CIRCLE.sample(300)
STAGES = [
    ct.Stage(5, 1e-3, "radam"),
    ct.Stage(130, 1e-3, "muon", average=0.9, anneal=True, physics=1, coverage=1),
]
RECIPE = ct.Recipe(STAGES, batch=32, width=32, depth=1, cells=4)


class Counted:
    """The circle's residual, which calls `stop` in stage 2's 115th update."""

    def __init__(self, stop=lambda: None):
        self.stop, self.updates = stop, 0

    def __call__(self, x):
        self.updates += len(x) == RECIPE.batch
        if self.updates == 115:
            self.stop()
        return CIRCLE.residual(x)


def fit(residual=CIRCLE.residual, data=DATA, recipe=RECIPE, **arguments):
    return ct.fit(data, residual, recipe=recipe, progress=False, device="cpu", **arguments)


@pytest.fixture(scope="module")
def unbroken():
    return fit()


def assert_resumes(unbroken, **arguments):
    residual = Counted()
    resumed = fit(residual, **arguments)
    assert residual.updates == 30
    for a, b in [(resumed, unbroken), (resumed.warmup, unbroken.warmup)]:
        assert all(map(torch.equal, a.f.parameters(), b.f.parameters(), strict=True))
    assert np.array_equal(resumed.history["physics"], unbroken.history["physics"])


def run_until_killed(path):
    torch.set_num_threads(1)
    fitting.SAVE_EVERY = 0
    fit(Counted(lambda: os.kill(os.getpid(), signal.SIGKILL)), checkpoint=path)


def test_resumes_after_a_kill(unbroken, tmp_path):
    child = multiprocessing.get_context("spawn").Process(
        target=run_until_killed, args=[tmp_path / "run"]
    )
    child.start()
    child.join(120)
    assert child.exitcode == -signal.SIGKILL
    assert_resumes(unbroken, checkpoint=tmp_path / "run")
    finished = fit(checkpoint=tmp_path / "run")
    assert np.array_equal(finished.sample(5, seed=0), unbroken.sample(5, seed=0))


def test_interrupt_loses_no_work(unbroken):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt) as stopped:
        fit(Counted(lambda: signal.raise_signal(signal.SIGINT)))
    assert stopped.value.model.history["update"][-1] == 105
    assert_resumes(unbroken)


def test_an_error_in_the_residual_carries_the_model(unbroken):
    with pytest.raises(ZeroDivisionError) as stopped:
        fit(Counted(lambda: 1 / 0))
    assert stopped.value.model.history["update"][-1] == 105
    assert_resumes(unbroken)


def test_a_full_disk_loses_no_work(unbroken, tmp_path, monkeypatch):
    def fail(_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space") as stopped:
        fit(Counted(lambda: patch.setattr(os, "fsync", fail)), checkpoint=tmp_path / "run")
    assert np.array_equal(stopped.value.model.sample(5, seed=0), unbroken.sample(5, seed=0))


def test_a_checkpoint_outlives_the_defaults(tmp_path, monkeypatch):
    def interrupt(model):
        raise KeyboardInterrupt

    recipe = ct.Recipe(effort=0.02)
    expected = fit(recipe=recipe).sample(5, seed=0)
    with pytest.raises(KeyboardInterrupt):
        fit(recipe=recipe, checkpoint=tmp_path / "run", watch=interrupt)
    paused.clear()
    monkeypatch.setattr(defaults, "default_stages", lambda *_: (ct.Stage(3, 1e-3),))
    assert fit(recipe=recipe, seed=1).history["update"][-1] == 3
    resumed = fit(recipe=recipe, checkpoint=tmp_path / "run")
    assert np.array_equal(resumed.sample(5, seed=0), expected)


def test_a_constant_that_changed_for_a_few_rows_is_refused(tmp_path):
    data, short = CIRCLE.sample(5000), ct.Recipe(effort=0.002, cells=1)
    edge = np.sort(data[:, 0])[25]

    def law(slack):
        return lambda x: CIRCLE.residual(x) + slack * (x[:, 0] < edge)

    fit(law(0.0), data, short, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="different residual"):
        fit(law(0.01), data, short, checkpoint=tmp_path / "run")


def test_another_runs_file_is_refused_and_kept(unbroken, tmp_path):
    short = replace(RECIPE, stages=[replace(stage, updates=2) for stage in STAGES])
    fit(recipe=short, checkpoint=tmp_path / "run")
    unbroken.save(tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    changes = {
        "data": {"data": DATA[1:]},
        "seed": {"seed": 1},
        "recipe": {"recipe": RECIPE},
        "residual": {"residual": lambda x: CIRCLE.residual(x) + 0.01},
        "not a ct_physics checkpoint": {"checkpoint": tmp_path / "model"},
    }
    for message, change in changes.items():
        with pytest.raises(ValueError, match=message):
            fit(**{"recipe": short, "checkpoint": tmp_path / "run"} | change)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
