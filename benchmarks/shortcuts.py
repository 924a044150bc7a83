"""Speed-ups that the package does without, each timed by turns with what it does instead."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from timing import by_turns
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

import ct_physics as ct
from ct_physics.constraints import projection
from ct_physics.constraints.base import Constraint
from ct_physics.methods.losses import pseudo_huber
from ct_physics.methods.scalings import T_MAX
from ct_physics.models.sampler import Sampler
from ct_physics.paper.presets import POINTS, PRESETS
from ct_physics.training.compiling import compiled
from ct_physics.training.runs import Fitting
from ct_physics.training.stage import StageRun

Row = dict[str, object]
type Call = Callable[[], object]


def gains(what: str, repeats: int, ours: Call, designs: dict[str, Call]) -> Iterator[Row]:
    usual, *others = by_turns([ours, *designs.values()], repeats)
    for design, spent in zip(designs, others, strict=True):
        yield {"what": "shortcut", "of": what, "design": design, "gain": usual / spent}


def patched(call: Call, target: object, name: str, value: object) -> Call:
    def run() -> None:
        with patch.object(target, name, value):
            call()

    return run


def brief(data: object, residual: Callable) -> ct.Model:
    return ct.fit(data, residual, recipe=ct.Recipe(effort=0.05), device="cpu", progress=False)


def two_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2, initializer=torch.set_num_threads, initargs=(1,))


def updates(device: str, name: str, repeats: int, count: int) -> Iterator[Row]:
    """Of a preset's second stage. Threads share out `count` parts of the batch."""
    task, recipe = ct.problem(name), PRESETS[name]
    t = Fitting(task.sample(POINTS), task.residual, recipe=recipe, device=device).training
    run = StageRun(t.generator, t.data, recipe, recipe.stages[1], t.terms)
    update = partial(run.update, 1, rows := torch.arange(recipe.batch))
    update()
    draws, f = run.deal(rows, 1), run.generator.method

    def one_pass(batch, draws, terms) -> dict[str, Tensor]:
        (low, high, z, noise), u = draws, batch.u
        with torch.no_grad():
            target = f(u + low[:, None] * z, low)
        x = torch.cat([u + high[:, None] * z, T_MAX * noise])
        guess, made = f(x, torch.cat([high, torch.full_like(high, T_MAX)])).chunk(2)
        distance = pseudo_huber(guess, target) / (high - low)
        return {"consistency": distance.mean(), "physics": terms["physics"](made, batch)}

    def parts(draws: list[Tensor]) -> list[list[Tensor]]:
        return [list(part) for part in zip(*(v.chunk(count) for v in draws), strict=True)]

    with patch.object(f, "losses", one_pass):
        joined = compiled(run.plain, run.trained, draws)[0]
    pool = two_threads()
    part = pool.submit(compiled, run.plain, run.trained, parts(draws)[0]).result()[0]

    def threaded(draws: list[Tensor]) -> tuple:
        losses, grads = zip(*pool.map(part, parts(draws)), strict=True)
        return losses[0], [torch.stack([grad[0] for grad in grads]).mean(0)]

    designs = {
        "one pass for both losses": patched(update, run, "fast", joined),
        "parts of the batch on threads": patched(update, run, "fast", threaded),
        "an optimiser that costs nothing": patched(update, run, "optimisers", []),
    }
    yield from gains(name, repeats, update, designs)


def points(device: str) -> Iterator[Row]:
    task = ct.problem("circle")
    model = brief(task.sample(POINTS), task.residual)
    net = model.f.net.requires_grad_(False)
    many, one = (partial(model.sample, n, project=False) for n in (50_000, 1))
    forward, recorded = net.forward, {}
    for n in 1, 8192, 50_000 % 8192:  # the sampler's chunks
        inputs = torch.ones(n, 2), torch.ones(n), torch.ones(n, 1)
        recorded[n] = make_fx(lambda x, t, cond: forward(x, t, cond))(*inputs)
    graphs = {n: torch.compile(graph, dynamic=False) for n, graph in recorded.items()}

    def fused(*inputs: Tensor) -> Tensor:
        return graphs[len(inputs[0])](*inputs)

    pool = two_threads()

    def half(seed: int) -> object:
        return model.sample(25_000, project=False, seed=seed)

    def chunked(*inputs: Tensor) -> Tensor:
        return torch.cat([*map(forward, *(v.split(2048) for v in inputs), strict=True)])

    designs = {
        "2,048 rows at a time": patched(many, net, "forward", chunked),
        "half of the rows on each thread": lambda: [*pool.map(half, (0, 1))],
        "a compiled network": patched(many, net, "forward", fused),
    }
    yield from gains("50,000 samples", 3, many, designs)
    designs = {
        "no checks or rounding": partial(model.generator.draw, 1, None, 1, 0),
        "a recorded network": patched(one, net, "forward", recorded[1]),
        "a compiled network": patched(one, net, "forward", fused),
    }
    yield from gains("one sample", 200, one, designs)


def valid_rows(device: str) -> Iterator[Row]:
    """Of a table with three rounded lengths and a rounded ratio of them, as diamonds have."""

    def law(x: Tensor) -> Tensor:
        return x[:, 3] - 200 * x[:, 2] / (x[:, 0] + x[:, 1])

    random = np.random.default_rng(0)
    sizes = random.lognormal(1.7, 0.2, (5000, 1))
    shapes = random.normal([1, 1, 0.6], 0.02, (5000, 3))
    x = (sizes * shapes).round(2)
    model = brief(np.c_[x, (200 * x[:, 2] / x[:, :2].sum(1)).round(1)], law)
    draw, kept = partial(model.sample, 4000, seed=0), Sampler(model, 1).projector(law, None)

    def whole_step(law, x: Tensor, cond, move: Tensor, *_) -> tuple[Tensor, Tensor]:
        return x + move, torch.arange(0)

    designs = {
        "the projector kept": patched(draw, Sampler, "projector", lambda *_: kept),
        "no line search": patched(draw, projection, "line_search", whole_step),
        "a bare residual": patched(draw, Constraint, "__call__", lambda _, x, c: law(x)[:, None]),
    }
    yield from gains("4,000 valid rows", 3, draw, designs)


def projected_fields(device: str) -> Iterator[Row]:
    task = ct.problem("darcy")
    model = brief(task.sample(1000), task.residual)
    onto = partial(Sampler(model, 1).projector(task.residual, None), cond=None)
    whole = partial(onto, x := model.generator.draw(24, None, 1, 0).clone())

    pool = two_threads()

    def one_blas_thread() -> None:
        with threadpool_limits(1, "blas"):
            whole()

    designs = {
        "LAPACK on one thread": one_blas_thread,
        "4 fields at a time": lambda: [*map(onto, x.split(4))],
        "half of the fields on each thread": lambda: [*pool.map(onto, x.chunk(2))],
    }
    yield from gains("projected Darcy fields", 1, whole, designs)


SHORTCUTS = [
    partial(updates, name="saddle", repeats=50, count=2),
    partial(updates, name="double_ellipse", repeats=3, count=8),
    points,
    valid_rows,
    projected_fields,
]
