"""A reader's own method, term and network, and the settings of a recipe."""

from copy import replace

import numpy as np
import pytest
import torch

import ct_physics as ct
from ct_physics.pieces import PIECES


class Shortcut(ct.Method, name="test-shortcut"):
    reach: float = 0.5

    def loss(self, u, cond, t, z):
        return (self.net(u + 0.1 * z, t + 1, cond) - u).square().mean()

    def sample(self, noise, cond):
        return self.net(self.reach * noise[0], noise[0].new_ones(len(noise[0])), cond)


class Rightwards(ct.Term, name="test_rightwards"):
    goal: float = 0.0

    def forward(self, u, batch):
        return (batch.decode(u)[:, 0].mean() - self.goal).square()


class Affine(ct.Network, name="test-affine"):
    def __post_init__(self):
        self.layer = torch.nn.Linear(self.shapes.size, self.shapes.size)

    def forward(self, x, t, cond):
        return self.layer(x)


STAGES = [ct.Stage(50, 2e-2), ct.Stage(150, 2e-2, test_rightwards=100)]
RECIPE = ct.Recipe(STAGES, method="test-shortcut", network="test-affine", reach=0.4, goal=0.7)


def test_own_pieces_train_save_and_load(circle, tmp_path, monkeypatch):
    model = ct.fit(circle.sample(500), recipe=RECIPE, progress=False, checkpoint=tmp_path / "run")
    model.save(tmp_path / "model")
    loaded = ct.load(tmp_path / "model")
    assert np.array_equal(loaded.sample(9, seed=0), model.sample(9, seed=0))
    assert loaded.f.reach == 0.4 and loaded.history["test_rightwards"][-1] > 0
    means = [m.sample(5000, seed=0)[:, 0].mean() for m in (loaded.warmup, loaded)]
    assert means == pytest.approx([0, 0.7], abs=0.1)
    monkeypatch.delitem(PIECES, "test-affine")
    with pytest.raises(ValueError, match="first run the code that defines it"):
        ct.load(tmp_path / "model")


def test_a_built_in_term_works_with_an_own_method(circle):
    recipe = replace(RECIPE, stages=[ct.Stage(2, 1e-3, physics=1, coverage=1)])
    history = ct.fit(circle.sample(500), circle.residual, recipe=recipe, progress=False).history
    assert history["physics"][0] > 0 and history["coverage"][0] != 0


def test_a_name_cannot_be_taken_twice():
    with pytest.raises(ValueError, match="is taken"):

        class Impostor(ct.Term, name="physics"): ...


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ct.Recipe(widht=3), "widht.*width"),
        (lambda: ct.Recipe(width=0), "width"),
        (lambda: ct.Recipe(method="flw"), "consistency"),
        (lambda: ct.Stage(1, 1e-3, phisics=1), "physics"),
    ],
)
def test_a_misspelt_setting_lists_the_known(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
