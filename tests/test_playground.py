import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch

import ct_physics as ct
from ct_physics.play import live
from playground import play, points_on


def in_x_and_y(law):
    return lambda p: law(p[:, 0], p[:, 1])


@pytest.mark.parametrize(
    ("law", "remedy"),
    [
        (lambda x, y: y - np.sin(3 * x), "torch operations"),
        (lambda x, y: x ^ 2 + y ^ 2 - 1, "x**2"),
        (lambda x, y: x**2 + y**2 == 1, "return a - b"),
        (lambda x, y: None, "with a return"),
    ],
)
@pytest.mark.parametrize("call", [play, lambda r: ct.fit(ct.problem("circle").sample(99), r)])
def test_a_slip_gets_its_own_remedy_and_no_other(call, law, remedy):
    with pytest.raises(TypeError) as caught:
        call(in_x_and_y(law))
    remedies = ["torch operations", "x**2", "return a - b", "with a return", "cond", "A.to(x)"]
    assert [each for each in remedies if each in str(caught.value)] == [remedy]
    assert caught.value.__cause__ is caught.value.__context__ is None


@pytest.mark.parametrize(
    ("residual", "radius"),
    [
        (lambda p: p.norm(dim=1, keepdim=True) - 1, 1),
        (lambda p: {"ring": p.norm(dim=1) - 1}, 1),
        (in_x_and_y(lambda x, y: x**2 + y**2 - 9), 3),
    ],
)
def test_the_data_go_all_round_a_circle(residual, radius):
    points = points_on(residual, reach=5)
    assert (points.norm(dim=1) - radius).abs().max() < 1e-8
    counts = torch.atan2(*points.T).histc(16, -torch.pi, torch.pi)
    assert counts.min() > 0.75 * len(points) / 16


def test_a_curve_out_of_reach_is_named():
    with pytest.raises(ValueError, match="reach=20"):
        points_on(lambda p: p.norm(dim=1) - 10, reach=5)


def test_a_parabola_is_sampled_whole_and_drawn_on_equal_axes(monkeypatch):
    drawn = []
    monkeypatch.setattr(
        live.Frame, "of", lambda figure, _: drawn.append(figure) or live.Frame(b"", "")
    )
    report = play(in_x_and_y(lambda x, y: y - x**2), recipe=ct.Recipe(effort=0.2))
    assert not report.faults
    (ax,) = drawn[0].axes
    x = ax.collections[1].get_offsets()[:, 0]
    assert ax.get_aspect() == 1 and x.min() < -2.1 and x.max() > 2.1
    plt.close("all")
