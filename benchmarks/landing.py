"""Draw the picture of the landing page and the README: one-step samples, unprojected."""

from pathlib import Path

import numpy as np

import ct_physics as ct
from book import draw_curve, vorticity
from ct_physics.plots.points import draw_points, panels
from ct_physics.problems.curves import CURVES

RESULTS = Path(__file__).parent.parent / "nbs" / "results"


def main() -> None:
    figure, axes = panels(2, 3, size=2.7)
    noise, brief = np.random.default_rng(0).standard_normal((700, 2)), ct.Recipe(effort=0.05)
    for ax, (name, curve) in zip(axes[:, :2].flat, CURVES.items(), strict=True):
        model = ct.fit(curve.sample(10_000), curve.residual, recipe=brief, progress=False)
        draw_points(ax, noise, "#cccccc")
        samples = model.sample(600, seed=0, project=False)
        draw_curve(ax, samples, curve.residual, name.replace("_", " "))
    rocks, eddies = (
        ct.load(RESULTS / "rough" / f"{name}.safetensors").sample(1, seed=0)
        for name in ("rocks", "eddies")
    )
    fields = {"rock of two phases": rocks[0, 1], "turbulent eddies": vorticity(eddies)[0]}
    for ax, (title, field) in zip(axes[:, 2], fields.items(), strict=True):
        ax.imshow(field, origin="lower")
        ax.set_title(title, fontsize=10)
        ax.set(xticks=[], yticks=[])
    figure.savefig(RESULTS / "landing.png", dpi=100)


if __name__ == "__main__":
    main()
