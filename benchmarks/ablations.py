"""Take each special term and threshold away, on problems that are hard for it.

It adds to the saved result the runs that are missing; delete that file to repeat them all.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import ct_physics as ct
from book import calibration, readings
from ct_physics.spaces.rows import read_rows
from ct_physics.training.optimisers import for_muon
from ct_physics.training.runs import Fitting
from ct_physics.training.stage import StageRun
from ct_physics.transforms.latents import design_matrix, leading_axes

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "ablations.json"
SEEDS, ROWS, BRIEF = (0, 1), 1000, ct.Recipe(effort=0.15)


def soliton(n: int, seed: int) -> np.ndarray:
    """A curved family of two dimensions, whose tails fall by orders of magnitude."""
    size, place = np.random.default_rng(seed).uniform([1, -4], [2, 4], (n, 2)).T[..., None]
    return (size / np.cosh(size * (np.linspace(-10, 10, 128) - place)))[:, None]


def stationary(x: torch.Tensor) -> torch.Tensor:
    """The height of a soliton is half the integral of its square."""
    u, dx = x[:, 0], 20 / 127
    height = u.square().sum(1, keepdim=True) * dx / 2
    return ct.Grid(dx).dd(u) + 2 * u**3 - height**2 * u


def bent(u: torch.Tensor) -> torch.Tensor:
    return -0.01 * ct.Grid(1 / 48, periodic=[0]).dd(u) + u + u**3


def beam(n: int, seed: int) -> np.ndarray:
    """Either channel fixes the other, and the smoother one is the Gaussian one."""
    waves = np.arange(1, 6)[:, None]
    shapes = np.exp(2j * np.pi * waves * np.arange(48) / 48) / waves**2
    amounts = np.random.default_rng(seed).standard_normal((n, 10))
    u = torch.from_numpy(amounts @ np.concatenate([shapes.real, shapes.imag]))
    return torch.stack([u, bent(u)], 1).numpy()


def sphere(n: int, seed: int) -> np.ndarray:
    """A table with too many columns for a kernel to see much."""
    x = np.random.default_rng(seed).standard_normal((n, 30))
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def rings(n: int, seed: int) -> np.ndarray:
    """Thirty unit vectors, each turned a little from the last."""
    angles = np.random.default_rng(seed).vonmises(0, 1, (n, 30)).cumsum(1)
    return np.stack([np.cos(angles), np.sin(angles)], 2).reshape(n, 60)


PROBLEMS = {
    "rings": ct.Problem(rings, lambda x: x.view(len(x), 30, 2).norm(dim=2) - 1, event=(60,)),
    "sphere": ct.Problem(sphere, lambda x: x.norm(dim=1) - 1, event=(30,)),
    "Darcy": ct.problem("darcy", 16),
    "sensors": ct.problem("darcy", 16),
    "Burgers": ct.problem("burgers", 32),
    "soliton": ct.Problem(soliton, stationary, event=(1, 128)),
    "beam": ct.Problem(beam, lambda x: bent(x[:, 0]) - x[:, 1], event=(2, 48)),
}


class Tether(ct.Term, name="tether"):
    """Keeps the decoder's corrections from moving a field along the latents' own directions."""

    def forward(self, u, batch):
        decoder, u, cond = batch.transform.steps[-1], u[:8].detach(), batch[:8].context.cond
        along = decoder.encoder[: len(decoder.basis.sizes)]
        along = along / (along / decoder.basis.sizes[:, None]).norm(dim=0).clamp_min(1e-30)
        correction = decoder(u, cond) - design_matrix(u, cond) @ decoder.lift
        return ((correction @ along).square().sum(1).add(1e-12).sqrt().mean() - 0.02).relu()


def variant(*problems: str, target: str = "", value: object = None, terms=None, **settings):
    """The default with a function replaced, or with other term weights or settings."""
    swap = partial(patch, f"ct_physics.{target}", value) if target else nullcontext
    return problems, swap, terms or {}, settings


def weighed(power: float) -> Callable:
    return lambda basis: [w / w.norm() for w in basis.sizes.pow(power).split(basis.counts)]


@contextmanager
def hidden_only() -> Iterator[None]:
    """PyTorch's advice: Muon for the hidden layers, and Adam for the first and the last."""
    outer, lay_out = set(), StageRun.laid_out

    def laid_out(run: StageRun, generator):
        found = generator.named_parameters()
        outer.clear()
        outer.update(id(p) for name, p in found if "input" in name or "output" in name)
        return lay_out(run, generator)

    def chosen(stage: ct.Stage, weight: torch.Tensor) -> bool:
        return for_muon(stage, weight) and id(weight) not in outer

    with (
        patch.object(StageRun, "laid_out", laid_out),
        patch("ct_physics.training.stage.for_muon", chosen),
        patch("ct_physics.training.optimisers.for_muon", chosen),
    ):
        yield


def torch_muon(matrices: list[torch.Tensor], decay: float = 0) -> torch.optim.Optimizer:
    return torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw")


VARIANTS = {
    "default": variant(*PROBLEMS),
    "no physics": variant("Darcy", "Burgers", "soliton", "beam", terms={"physics": 0}),
    "with a tether": variant("Darcy", "Burgers", "soliton", terms={"tether": 2.4}),
    "no coverage": variant("Darcy", "soliton", "sensors", terms={"coverage": 0}),
    "no MMD": variant(
        "soliton", target="terms.coverage.coverage_loss", value=lambda x, _: 0 * x.sum()
    ),
    "no moments": variant(
        "Darcy",
        "sensors",
        "sphere",
        "rings",
        target="terms.coverage.moments",
        value=lambda u: 0 * u.sum(),
    ),
    "no sensing": variant("sensors", terms={"sensing": 0}),
    "no logarithm": variant("Darcy", positive=()),
    "always a logarithm": variant("soliton", positive=(0,)),
    "nothing determined": variant("Darcy", "beam", determined=()),
    "smoothest determined": variant("beam", determined=(0,)),
    "predictable latents kept": variant(
        "Burgers",
        target="transforms.latents.unpredictable",
        value=lambda z, _: list(range(z.shape[1])),
    ),
    "0.1% always dropped": variant(
        "beam",
        target="transforms.latents.leading_axes",
        value=lambda left, _: leading_axes(left, 1e-3),
    ),
    "errors by size": variant("Darcy", target="transforms.decoder.error_weights", value=weighed(1)),
    "Muon on hidden layers": (("rings", "Darcy", "Burgers"), hidden_only, {}, {}),
    "PyTorch's Muon": variant("Darcy", target="training.optimisers.Muon", value=torch_muon),
}


@cache
def rows(problem: str, seed: int) -> np.ndarray:
    return PROBLEMS[problem].sample(ROWS, seed)


def scores(problem: str, model: ct.Model) -> dict[str, float]:
    """For unprojected samples. The spread is the worst channel's, or the mean of a table's."""
    unseen, found = rows(problem, 100), {}
    cond = readings(unseen, 6, 0.005, 1) if problem == "sensors" else None
    # With heavy tails, a few unseen readings lie beyond all those in training.
    sample = partial(model.sample, project=False, extrapolate=True)
    x = sample(ROWS, cond=cond, seed=0)
    made, true = (read_rows(unseen).space.split(torch.from_numpy(v)) for v in (x, unseen))
    ratios = made.std(0).mean(1) / true.std(0).mean(1)
    spreads = ratios.tolist() if x.ndim > 2 else [float(ratios.mean())]
    table = ct.evaluate(model, unseen, cond=cond).table
    if cond is not None:
        drawn = (sample(60, cond=y, seed=case) for case, y in enumerate(cond[:100]))
        checked = calibration(drawn, unseen[:100], rows(problem, 0))
        found = {"p width": checked["width"][0], "K covered": checked["covered"][1]}
    return found | {
        "residual": next(iter(table.values()))["model"],
        "spread": max(spreads, key=lambda spread: abs(np.log(spread))),
        "w1": table["w1"]["model"],
    }


def run(problem: str, name: str, seed: int) -> dict[str, object]:
    (_, swap, terms, settings), data = VARIANTS[name], rows(problem, 0)
    cond = readings(data, 6, 0.005) if problem == "sensors" else None
    call = {"data": data, "residual": PROBLEMS[problem].residual, "cond": cond, "seed": seed}
    # Reflecting rows into a table's bounds would hide what a term does to their spread.
    settings = settings | ({"network": "basis"} if data.ndim > 2 else {"snap": False})
    with swap():
        recipe = Fitting(**call, recipe=replace(BRIEF, **settings)).recipe
        recipe = replace(recipe, stages=[recipe.stages[0], replace(recipe.stages[1], **terms)])
        model = ct.fit(**call, recipe=recipe, progress=False)
    row = {"problem": problem, "variant": name, "seed": seed} | scores(problem, model)
    print(row, flush=True)
    return row


def main() -> None:
    cases = [(problem, name) for name, (problems, *_) in VARIANTS.items() for problem in problems]
    found = json.loads(RESULT.read_text()) if RESULT.exists() else []
    done = {(row["problem"], row["variant"], row["seed"]) for row in found}
    for case in [(*case, seed) for seed in SEEDS for case in cases]:
        if case not in done:
            found.append(run(*case))
            RESULT.write_text(json.dumps(found) + "\n")


if __name__ == "__main__":
    main()
