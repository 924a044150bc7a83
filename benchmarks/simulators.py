"""Three tasks of the simulation-based inference benchmark (Lueckmann et al., arXiv 2101.04653)."""

from pathlib import Path

import numpy as np

DRAWS = 10_000  # for each observation


def two_moons(theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
    n, turned = len(theta), (theta @ [1, 1j]) * np.exp(-0.25j * np.pi)
    arc = 0.25 + random.normal(0.1, 0.01, n) * np.exp(1j * np.pi * (random.random(n) - 0.5))
    return np.c_[arc.real - abs(turned.real), arc.imag + turned.imag]


def gaussian_mixture(theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return random.normal(theta, np.where(random.random((len(theta), 1)) < 0.5, 1, 0.1))


def slcp(theta: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Four points from a Gaussian whose mean, scales and correlation are the parameters."""
    scales, covariance = theta[:, 2:4] ** 2, np.ones((len(theta), 2, 2))
    covariance[:, 0, 1] = covariance[:, 1, 0] = np.tanh(theta[:, 4])
    root = np.linalg.cholesky(covariance * scales[:, None] * scales[..., None] + 1e-6 * np.eye(2))
    points = theta[:, None, :2] + random.normal(size=(len(theta), 4, 2)) @ root.mT
    return points.reshape(-1, 8)


# Each simulator, with the corner of its uniform prior.
TASKS = {
    "two_moons": (two_moons, np.full(2, 1.0)),
    "gaussian_mixture": (gaussian_mixture, np.full(2, 10.0)),
    "slcp": (slcp, np.full(5, 3.0)),
}


def simulations(task: str, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    (simulator, corner), random = TASKS[task], np.random.default_rng(seed)
    theta = random.uniform(-corner, corner, (count, len(corner)))
    return theta, simulator(theta, random)


def references(folder: Path, task: str) -> tuple[np.ndarray, np.ndarray]:
    """The benchmark's ten observations, and its draws from each one's true posterior."""
    known = np.load(folder / "posteriors.npz")
    return known[f"{task}_observations"], known[task]
