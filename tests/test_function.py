import torch

from ct_physics.methods.function import ConsistencyFunction, one_step
from ct_physics.methods.losses import consistency_loss, physics_loss
from ct_physics.methods.scalings import per_row
from ct_physics.networks.base import Shapes
from ct_physics.networks.mlp import MLP


def test_each_loss_calls_the_network_at_its_own_levels(circle):
    f, calls = ConsistencyFunction(MLP(Shapes.flat(2))), []
    f.net.register_forward_hook(lambda _, args, out: calls.append((args[1][0], out.requires_grad)))
    x, z = torch.randn(2, 8, 2)
    consistency_loss(f, x, torch.full((8,), 1.0), torch.full((8,), 2.0), z)
    assert calls == [(1.0, False), (2.0, True)]
    calls.clear()
    physics_loss(circle.residual(one_step(f, z)))
    assert calls == [(80.0, True)]


def test_a_level_broadcasts_over_a_field():
    assert per_row(torch.ones(8), like=torch.ones(8, 2, 64, 64)).shape == (8, 1, 1, 1)
