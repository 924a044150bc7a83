"""What the book and the benchmarks use, and the package does not: scores, figures and tables.

Each folder whose notebooks use it has a link to this file.
"""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
import torch
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.stats import kurtosis
from torch import Tensor
lazy import pandas as pd
lazy from IPython.display import display

from ct_physics.constraints.base import Residual
from ct_physics.evaluation.comparing import Comparison
from ct_physics.evaluation.report import Report
from ct_physics.plots.points import draw_constraint, draw_points
from ct_physics.problems.curves import CURVES, Array
from ct_physics.problems.darcy import Darcy, darcy
from ct_physics.problems.rough import eddies, history, with_pressure
from ct_physics.spaces.rows import read_rows

ARCS = 64
MARKS = ARCS * 2048  # evenly spaced points that stand in for a curve


@cache
def marks(name: str) -> KDTree:
    return KDTree(
        CURVES[name].at((np.arange(MARKS) + 0.5) / MARKS), leafsize=128, compact_nodes=False
    )


def curve_scores(name: str, samples: ArrayLike) -> dict[str, float]:
    """The mean `distance` of `samples`, `(N, 2)`, from a curve, and their `imbalance` along it."""
    distances, nearest = marks(name).query(np.asarray(samples, np.float64))
    counts = np.bincount(np.asarray(nearest) // (MARKS // ARCS), minlength=ARCS)
    imbalance = np.abs(counts / counts.sum() - 1 / ARCS).sum() / 2
    return {"distance": float(np.mean(distances)), "imbalance": float(imbalance)}


def draw_curve(
    ax: Axes,
    points: np.ndarray | Tensor,
    residual: Callable[[Tensor], Tensor],
    title: str = "",
    reach: float = 2.2,
) -> None:
    """One panel in the paper's style: red points on the dashed constraint."""
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="x", ylabel="y")
    ax.set_title(title, fontsize=10)
    draw_points(ax, points)
    draw_constraint(ax, residual)


def show_table(table: pd.DataFrame, form: str = ".3g", index: bool = True) -> None:
    """Show all of `table` but its empty columns, with its floats in the format `form`."""
    table = table.dropna(axis=1, how="all")
    style = {"index": index, "na_rep": "", "float_format": lambda v: format(v, form)}
    forms = {"text/html": table.to_html(border=0, **style), "text/plain": table.to_string(**style)}
    display(forms, raw=True)


def show_report(report: Report) -> None:
    """The table and the verdict, without the picture."""
    show_table(pd.DataFrame(report.table).T.rename_axis(columns=report.title))
    print(report.verdict)


def published_residual(x: Tensor) -> float:
    """The figure by which papers compare samples of Darcy flow."""
    return float(darcy(x)["flow"].abs().sum(1).mean()) / (3 * x[0, 0].numel())


def darcy_scores(samples: Array, reference: Array) -> dict[str, float]:
    """That figure, the error of p against a solve for its own K, and each channel's coverage."""
    solver = Darcy(samples.shape[-1])
    solved = [(p, solver.pressure(k)) for p, k in samples[:200]]
    errors = [np.linalg.norm(p - true) / np.linalg.norm(true) for p, true in solved]
    scores = {
        "residual": published_residual(torch.from_numpy(samples)),
        "p_error": float(np.median(errors)),
    }
    levels = np.linspace(0.0025, 0.9975, 200)
    sets = samples, reference
    channels = {"p": [x[:, 0] for x in sets], "logk": [np.log(x[:, 1]) for x in sets]}
    for name, (made, true) in channels.items():
        gaps = np.quantile(made, levels, axis=0) - np.quantile(true, levels, axis=0)
        scores[f"w1_{name}"] = np.abs(gaps).mean() / true.var(0).mean() ** 0.5
        scores[f"spread_{name}"] = made.std(0).mean() / true.std(0).mean()
    return {name: float(value) for name, value in scores.items()}


def vorticity(x: Array) -> Array:
    return eddies(torch.from_numpy(np.stack([x[:, 1], -x[:, 0]], 1))).numpy()


def ring_power(x: Array) -> Array:
    """The mean power of square fields in each ring of wavenumbers, from 1 to the last whole one."""
    n, power = x.shape[-1], np.square(np.abs(np.fft.fft2(x))).mean((0, 1))
    ring = np.hypot(*np.meshgrid(*[np.fft.fftfreq(n, 1 / n)] * 2)).round()
    return np.array([power[ring == k].mean() for k in range(1, n // 2)])


def furthest(ratios: Array) -> float:
    return float(ratios[np.abs(np.log(ratios)).argmax()])


def family_scores(name: str, x: Array, real: Array) -> dict[str, float]:
    """What a physicist would ask of each rough problem. All but `error` are over the data's."""

    def error(made: Array, solved: Array) -> float:
        misses, sizes = (
            np.linalg.norm(v.reshape(len(v), -1), axis=1) for v in (made - solved, solved)
        )
        return float(np.median(misses / sizes))

    def ratio(measure: Callable[[Array], float]) -> float:
        return float(measure(x) / measure(real))

    if name.startswith("rocks"):
        edges = ratio(lambda v: np.diff(v[:, 1] > 7.5).mean())
        solved = with_pressure(x[:50, 1].clip(0.5))
        return {"error": error(x[:50, 0], solved[:, 0]), "edges": edges}
    if name.startswith("shocks"):
        solved = history(torch.from_numpy(x[:, 0, 0].clip(-1.2, 1.2)))
        steepness = ratio(lambda v: np.diff(v[:, 0, -1], append=v[:, 0, -1, :1]).min(1).mean())
        return {"error": error(x, solved), "steepness": steepness}
    found = {"spectrum": furthest(ring_power(x) / ring_power(real))}
    if name.startswith("eddies"):
        found["kurtosis"] = ratio(lambda v: kurtosis(vorticity(v), None, fisher=False))
    return found


def rough_scores(name: str, x: Array, real: Array, residual: Residual) -> dict[str, float]:
    """The residual, the report's measures of coverage, and the problem's own."""
    rows, made = read_rows(real), torch.from_numpy(x)
    found = Comparison(rows.space, rows.x, None, None, len(x)).scores(made.flatten(1))[0]
    scores = {"residual": float(residual(made).abs().mean())}
    scores |= {key: found[key] for key in ("classifier", "1-NN accuracy")}
    spreads = np.array([v for key, v in found.items() if key.startswith("spread")])
    return scores | {"spread": furthest(spreads)} | family_scores(name, x, real)


def sensor_nodes(n: int, side: int) -> np.ndarray:
    """The lines, and columns, of a square of `side` by `side` sensors on a grid of `n` by `n`."""
    return ((np.arange(side) + 0.5) / side * n).astype(int)


def readings(x: Array, side: int, noise: float, seed: int = 0) -> Array:
    """Channel 0 of the fields `x` at those sensors, with Gaussian `noise`: `(N, side**2)`."""
    nodes = sensor_nodes(x.shape[-1], side)
    exact: Array = x[:, 0, nodes[:, None], nodes].reshape(len(x), -1)
    return exact + noise * np.random.default_rng(seed).standard_normal(exact.shape)


NOISE = 2e-4  # of the sensors in the two-phase rocks


def with_sensors(x: Tensor, count: Tensor | int) -> Tensor:
    """The noisy pressure at `count` random nodes of each field, and NaN at the others."""
    p = x[:, :1]
    turn = torch.rand(p.shape).flatten(1).argsort().view_as(p)
    return (p + NOISE * torch.randn_like(p)).where(turn < count, torch.nan)


def some_pressures(x: Tensor) -> Tensor:
    """A random share of them, up to a tenth."""
    return with_sensors(x, torch.randint(x[0, 0].numel() // 10 + 1, (len(x), 1, 1, 1)))


def interval(samples: Array) -> Array:
    """The ends of the central 90% at each node; Weibull's rule is unbiased for few samples."""
    return np.quantile(samples, [0.05, 0.95], axis=0, method="weibull")


def calibration(posteriors: Iterable[Array], truths: Array, prior: Array) -> dict[str, Array]:
    """For each channel, how often the intervals cover, and their width over the prior's."""
    covered, widths = [], []
    for samples, truth in zip(posteriors, truths, strict=True):
        low, high = interval(samples)
        covered.append((low <= truth) & (truth <= high))
        widths.append(high - low)
    width = np.mean(widths, (0, 2, 3)) / np.diff(interval(prior), axis=0).mean((0, 2, 3))
    return {"covered": np.mean(covered, (0, 2, 3)), "width": width}
