"""One model for any sensors on the two-phase rocks, beside guided sampling from a plain flow.

`sparse` trains on up to a tenth of the pressures, and `dense` on the forward, inverse and
inpainting problems together. `guided` needs the model that `rough.py rocks` has kept.
"""

import argparse
import json
import time
from collections.abc import Callable
from copy import deepcopy, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from platformdirs import user_cache_path
from torch import Tensor

import ct_physics as ct
from book import NOISE, rough_scores, some_pressures, with_sensors
from ct_physics.methods.flow import HIGHEST, LOWEST
from ct_physics.training.runs import Fitting

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "sensors"
KEPT, CASES, DRAWS, STEPS = user_cache_path("ct_physics") / "rough", 200, 19, 100
TASK = ct.problem("rocks", grid=32)


def forward(x: Tensor) -> Tensor:
    return torch.stack([x[:, 0] * torch.nan, x[:, 1]], 1)


def noisy(x: Tensor) -> Tensor:
    return torch.stack([x[:, 0] + NOISE * torch.randn_like(x[:, 0]), x[:, 1]], 1)


def inverse(x: Tensor) -> Tensor:
    return torch.stack([noisy(x)[:, 0], x[:, 1] * torch.nan], 1)


def inpainting(x: Tensor) -> Tensor:
    """Both channels, except in a square of half the side, which may be anywhere."""
    n = x.shape[-1]
    offsets = torch.arange(n) - torch.randint(n // 2 + 1, (2, len(x), 1, 1))
    down, across = (offsets >= 0) & (offsets < n // 2)
    return noisy(x).masked_fill(down[..., None] & across[..., None, :], torch.nan)


def any_of_them(x: Tensor) -> Tensor:
    found = torch.stack([observe(x) for observe in PROBLEMS["dense"].values()])
    return found[torch.randint(3, (len(x),)), torch.arange(len(x))]


PROBLEMS: dict[str, dict[str, Callable[[Tensor], Tensor]]] = {
    "sparse": {f"{k} sensors": partial(with_sensors, count=k) for k in (10, 36, 80)},
    "dense": {"forward": forward, "inverse": inverse, "inpainting": inpainting},
}


def guided(flow: ct.Model, y: Tensor, strength: float) -> Tensor:
    """Diffusion posterior sampling (Chung et al., arXiv 2209.14687), with a size for each step."""
    generator, levels = flow.generator, np.geomspace(HIGHEST, LOWEST, STEPS + 1).tolist()
    spectrum = generator.transform.steps[-1]
    x = HIGHEST * torch.randn(len(y), *generator.shapes.x)
    for t, lower in zip(levels, levels[1:], strict=False):
        guess = flow.f.denoised(x.requires_grad_(), x.new_full((len(x),), t), None)
        missed = ((spectrum.decode(guess).view_as(x) - y) / spectrum.scale)[:, : y.shape[1]]
        (slope,) = torch.autograd.grad(missed.nan_to_num(0.0).flatten(1).norm(dim=1).sum(), x)
        x = guess.lerp(x, (kept := lower / t) ** 2).detach() - strength * t * slope
        x += lower * (1 - kept**2) ** 0.5 * torch.randn_like(x)
    return generator.transform.decode(guess.detach(), None).view_as(x)


def scores(drawn: Tensor, true: Tensor, y: Tensor) -> dict[str, float]:
    """Errors are those of single samples, `(draws, cases, 2, n, n)`."""
    (p, k), (true_p, true_k) = drawn.unbind(2), true.unbind(1)
    found = {
        "error of p": ((p - true_p).norm(dim=(2, 3)) / true_p.norm(dim=(1, 2))).mean(),
        "wrong K": ((k > 7.5) != (true_k > 7.5)).double().mean(),
        "miss": (p - y[:, 0]).square().nanmean().sqrt() / NOISE,
        "two-valued": ((k - 7.5).abs() - 4.5).abs().lt(0.45).double().mean(),
        "residual": TASK.residual(drawn.flatten(0, 1)).abs().mean(),
        "spread": p[0].std(0).mean() / true_p.std(0).mean(),
    }
    if len(p) == DRAWS:
        found["covered"] = ((p.amin(0) < true_p) & (true_p < p.amax(0))).double().mean()
    return {name: float(value) for name, value in found.items()}


def posed(observe: Callable[[Tensor], Tensor], seed: int = 100) -> tuple[Tensor, Tensor]:
    torch.manual_seed(seed)
    return (true := torch.from_numpy(TASK.sample(CASES, seed))), observe(true)


def one_step(label: str, model: ct.Model, run: str) -> list[dict[str, object]]:
    rows = []
    for name, observe in PROBLEMS[run].items():
        (true, y), began = posed(observe), time.process_time()
        drawn = np.stack([model.sample(DRAWS, cond=c, seed=i) for i, c in enumerate(y)], 1)
        row = {"problem": name, "samples": label}
        row |= {"ms": 1000 * (time.process_time() - began) / (CASES * DRAWS)}
        told = rough_scores("rocks", drawn[0], TASK.sample(CASES, 101), TASK.residual)["classifier"]
        rows.append(row | scores(torch.from_numpy(drawn), true, y) | {"classifier": told})
    return rows


def many_steps(seed: int) -> list[dict[str, object]]:
    """The strength is the best of five on other cases, for each problem."""
    flow, rows = ct.load(KEPT / f"rocks-{seed}").warmup, []
    flow.generator.requires_grad_(False)

    def error(strength: float, true: Tensor, y: Tensor) -> float:
        found = scores(guided(flow, y, strength)[None], true, y)
        return np.nan_to_num(found["error of p"] + found["wrong K"], nan=np.inf)

    for name, observe in (PROBLEMS["sparse"] | PROBLEMS["dense"]).items():
        few = [v[:8] for v in posed(observe, 102)]
        strength = min([0.3, 1, 3, 10, 30], key=lambda s, few=few: error(s, *few))
        (true, y), began = (v[:48] for v in posed(observe)), time.process_time()
        drawn = guided(flow, y, strength)[None]
        row = {"problem": name, "samples": "guided", "strength": strength}
        rows.append(row | {"ms": 1000 * (time.process_time() - began) / len(y)})
        rows[-1] |= scores(drawn, true, y)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=[*PROBLEMS, "guided"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-physics", action="store_true", help="from that seed's stage 1")
    args = parser.parse_args()
    name, data = f"{args.run}-{args.seed}", TASK.sample(4000)
    options = {"cond": some_pressures if args.run == "sparse" else any_of_them, "seed": args.seed}
    RESULTS.mkdir(exist_ok=True)
    if args.run == "guided":
        rows = many_steps(args.seed)
    elif args.no_physics:
        start, name = ct.load(KEPT / name).warmup, f"{name}-no-physics"
        first, second = start.recipe.stages
        recipe = replace(start.recipe, stages=(first, replace(second, physics=0)))
        model = ct.fit(data, TASK.residual, recipe=recipe, start=start, progress=False, **options)
        rows = one_step("no physics", model, args.run)
    else:
        began = time.process_time()
        model = ct.fit(data, TASK.residual, progress=False, **options)
        cost = {"minutes": (time.process_time() - began) / 60}
        model.save(KEPT / name)
        rows = [row | cost for row in one_step("ours", model, args.run)]
        if name == "sparse-0":  # the guide and the slider draw from it
            small = replace(model, warmup=None, generator=deepcopy(model.generator).half())
            small.save(RESULTS / "rocks.safetensors")
        if args.seed == 0:
            untrained = Fitting(data, TASK.residual, **options).model()
            untrained.f.begin(untrained.recipe.stages[1], 1)
            rows += one_step("untrained", untrained, args.run)
    print(*rows, sep="\n")
    (RESULTS / f"{name}.json").write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
