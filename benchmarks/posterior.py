"""On a small grid, add sensors one square at a time, and compare the posterior with MCMC's."""

import time
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import ct_physics as ct
from book import readings
from ct_physics.problems.darcy import Darcy, permeability_modes

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "fields" / "posterior.npz"
GRID, NOISE, SIDES, CASES = 20, 0.01, (2, 3, 4, 6), 3
CHAINS, STEPS, THINNED = 4, 16_000, 20
SOLVER, MODES = Darcy(GRID), permeability_modes(GRID)


def solved(weights: np.ndarray) -> np.ndarray:
    """p and ln K for these weights on the prior's modes."""
    log_k = (weights @ MODES).reshape(GRID, GRID)
    return np.stack([SOLVER.pressure(np.exp(log_k)), log_k])


def mcmc(y: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Crank-Nicolson, in shorter steps where the sensors say more: `(chains, draws, 2, n, n)`."""

    def misfit(field: np.ndarray) -> np.ndarray:
        return (readings(field[None], SIDES[-1], 0)[0] - y) / NOISE

    best = least_squares(lambda w: np.append(misfit(solved(w)), w), np.zeros(len(MODES)))
    precisions, axes = np.linalg.eigh(best.jac.T @ best.jac)

    def state(z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """With its field and its log-likelihood."""
        field = solved(axes @ z)
        return z, field, -np.square(misfit(field)).sum() / 2

    def chain() -> list[np.ndarray]:
        now, fields = (
            state(best.x @ axes + random.standard_normal(len(MODES)) / precisions**0.5),
            [],
        )
        for _ in range(STEPS):
            stride = random.uniform(0.15, 0.6) / precisions**0.5
            proposed = state(
                np.sqrt(1 - stride**2) * now[0] + stride * random.standard_normal(len(MODES))
            )
            now = proposed if np.log(random.random()) < proposed[2] - now[2] else now
            fields.append(now[1])
        return fields[STEPS // 10 :: THINNED]

    return np.array([chain() for _ in range(CHAINS)])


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
    found = {"truth": as_logs(truths), "sides": (0, *SIDES), "model": [], "mcmc": []}
    found |= {"r_hat": [], "mcmc seconds": [], "solves": CHAINS * STEPS}
    found["model"].append([moments(as_logs(data))] * CASES)
    for side in SIDES:
        began, recipe = time.process_time(), ct.Recipe(effort=1 if side == SIDES[-1] else 0.4)
        cond = readings(data, side, NOISE)
        model = ct.fit(data, task.residual, cond=cond, recipe=recipe, progress=False)
        trained, observed = time.process_time(), readings(truths, side, NOISE, seed=100)
        drawn = [model.sample(1000, cond=y, seed=0) for y in observed]
        found["sampling seconds"] = (time.process_time() - trained) / CASES
        found["training seconds"] = trained - began
        found["model"].append([moments(as_logs(x)) for x in drawn])
    for case, y in enumerate(observed):
        began, chains = time.process_time(), mcmc(y, np.random.default_rng(case))
        found["mcmc seconds"].append(time.process_time() - began)
        found["mcmc"].append(moments(np.concatenate(chains)))
        found["r_hat"].append(r_hat(chains))
        print(f"case {case}: R-hat {found['r_hat'][-1]:.3f}", flush=True)
    np.savez_compressed(RESULT, **{name: np.float32(value) for name, value in found.items()})


if __name__ == "__main__":
    main()
