"""A user's script, which `test_speed.py` starts under torchrun."""

import os
import signal
import sys
from pathlib import Path

import numpy as np

import ct_physics as ct
from ct_physics.training import fitting


def train(**options):
    circle = ct.problem("circle")
    second = ct.Stage(120, 1e-4, physics=1, coverage=1, intervals=(10, 10), average=0.9)
    recipe = ct.Recipe([ct.Stage(10, 1e-3, "muon"), second], batch=128, width=32, depth=1, cells=4)
    return ct.fit(circle.sample(300), circle.residual, recipe=recipe, device="cpu", **options)


def die_on_rank_one(model):
    if os.environ["RANK"] == "1" and model.history["update"][-1] == 110:
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    folder, rank, fitting.SAVE_EVERY = Path(sys.argv[1]), os.environ["RANK"], 0
    resumed = train(checkpoint=folder / "run", watch=die_on_rank_one if sys.argv[2:] else None)
    np.save(folder / f"resumed{rank}.npy", resumed.sample(200, seed=0))
    np.save(folder / f"unbroken{rank}.npy", train().sample(200, seed=0))
