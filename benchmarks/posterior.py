"""On a small grid, compare the posterior for 36 sensors with that of Hamiltonian Monte Carlo."""

import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
from scipy.linalg import cho_solve_banded
from scipy.optimize import least_squares

import ct_physics as ct
from book import readings
from ct_physics.constraints.jacobian import banded_cholesky
from ct_physics.problems.darcy import Darcy, mean_pressure, permeability_modes

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "fields" / "posterior.npz"
GRID, NOISE, SIDE, CASES = 20, 0.005, 6, 3
CHAINS, WARMUP, DRAWS, LEAPS, AGREED = 4, 60, 100, 50, 1.03
SOLVER, MODES = Darcy(GRID), permeability_modes(GRID)
NODES = torch.eye(GRID**2, dtype=torch.float64).view(-1, 1, GRID, GRID)
MEAN = mean_pressure(NODES[:, 0]).numpy()
SENSORS = readings(NODES.numpy(), SIDE, 0).T - MEAN  # they read p less its mean


def solved(weights: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For these weights on the prior's modes: p and ln K, the misfits, and the energy's slope."""
    k, (dx, dy, laplacian, _) = np.exp(weights @ MODES), SOLVER.operators
    a, b = SOLVER.system(k)
    normal = a.T @ a
    normal[0, 0] *= 2
    factor = banded_cholesky(normal), True
    p = cho_solve_banded(factor, a.T @ b)
    misfit = (SENSORS @ p - y) / NOISE
    adjoint = cho_solve_banded(factor, misfit @ SENSORS / NOISE)
    pairs = ((a @ adjoint)[: k.size], p), ((a @ p - b)[: k.size], adjoint)
    slope = sum(v * (laplacian @ q) + v * (dx @ q) @ dx + v * (dy @ q) @ dy for v, q in pairs)
    fields = np.stack([p - MEAN @ p, np.log(k)]).reshape(2, GRID, GRID)
    return fields, misfit, weights + MODES @ (k * slope)


def mcmc(y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`(chains, draws, 2, n, n)`, once the chains agree. The mass is the mode's curvature."""
    best = least_squares(lambda w: np.append(solved(w, y)[1], w), np.zeros(len(MODES)))
    precisions, axes = np.linalg.eigh(best.jac.T @ best.jac)
    root = axes / precisions**0.5

    def state(w: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
        fields, misfit, slope = solved(w, y)
        return w, fields, (misfit @ misfit + w @ w) / 2, slope @ root

    def chain() -> Iterator[np.ndarray]:
        now, stride = state(best.x + root @ random.standard_normal(len(root))), 0.02
        for draw in count():
            new, speed = now, random.standard_normal(len(root))
            energy, step = now[2] + speed @ speed / 2, stride * random.uniform(0.5, 1.5)
            for _ in range(LEAPS):
                speed = speed - step / 2 * new[3]
                new = state(new[0] + step * root @ speed)
                speed = speed - step / 2 * new[3]
                if (gain := energy - new[2] - speed @ speed / 2) < -500:  # it has diverged
                    break
            now = new if np.log(random.random()) < gain else now
            stride *= np.exp(0.2 * (draw < WARMUP) * (np.exp(min(gain, 0)) - 0.75))
            yield now[1]

    chains, found = [islice(chain(), WARMUP, None) for _ in range(CHAINS)], []
    while not found or r_hat(np.hstack(found)) > AGREED:
        found.append([[*islice(each, DRAWS)] for each in chains])
    return np.hstack(found)


def r_hat(chains: np.ndarray) -> float:
    """The worst node's split R-hat: near 1 when the halves of all the chains agree."""
    halves = np.concatenate(np.split(chains, 2, 1))
    return float(np.sqrt(1 + halves.mean(1).var(0, ddof=1) / halves.var(1).mean(0)).max())


def as_logs(x: np.ndarray) -> np.ndarray:
    return np.stack([x[:, 0], np.log(x[:, 1])], 1)


def moments(fields: np.ndarray) -> np.ndarray:
    return np.stack([fields.mean(0), fields.std(0)])


def main() -> None:
    task = ct.problem("darcy", GRID)
    data, truths = task.sample(20_000), task.sample(CASES, seed=100)
    observed, began = readings(truths, SIDE, NOISE, seed=100), time.process_time()
    model = ct.fit(data, task.residual, cond=readings(data, SIDE, NOISE), progress=False)
    trained = time.process_time()
    drawn = [model.sample(1000, cond=y, seed=0) for y in observed]
    found = {"sampling seconds": (time.process_time() - trained) / CASES}
    found |= {"training seconds": trained - began, "solves": []}
    found |= {"truth": as_logs(truths), "prior": moments(as_logs(data))}
    found |= {"model": [moments(as_logs(x)) for x in drawn]}
    found |= {"mcmc": [], "r_hat": [], "mcmc seconds": []}
    for case, y in enumerate(observed):
        began, chains = time.process_time(), mcmc(y, np.random.default_rng(case))
        found["mcmc seconds"].append(time.process_time() - began)
        found["mcmc"].append(moments(np.concatenate(chains)))
        found["solves"].append(CHAINS * (WARMUP + chains.shape[1]) * LEAPS)
        found["r_hat"].append(r_hat(chains))
        print(f"case {case}: R-hat {found['r_hat'][-1]:.3f}", flush=True)
    np.savez_compressed(RESULT, **{name: np.float32(value) for name, value in found.items()})


if __name__ == "__main__":
    main()
