"""How many samples of a phase stray, when it is asked for at the wrap."""

import json
from pathlib import Path

import numpy as np

import ct_physics as ct

RESULT = Path(__file__).parent.parent / "nbs" / "results" / "phase.json"


def strays(seed: int, prune: bool) -> float:
    random = np.random.default_rng(seed)
    phase = random.uniform(0, 2 * np.pi, 3000)
    seen = random.normal(np.c_[np.cos(phase), np.sin(phase)], 0.1)
    model = ct.fit(phase, cond=seen, recipe=ct.Recipe(prune=prune), seed=seed, progress=False)
    return float(np.mean(abs(model.sample(20_000, cond=[1, 0], seed=0) - np.pi) < np.pi - 0.5))


if __name__ == "__main__":
    rows = [{"default": strays(s, True), "unpruned": strays(s, False)} for s in range(3)]
    RESULT.write_text(json.dumps(rows, indent=1) + "\n")
