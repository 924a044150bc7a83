"""Try the report on true data and on forgeries, and time it."""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import ct_physics as ct
from forgeries import FIELDS, FORGERIES, TABLES, pairs

RESULTS = Path(__file__).parent.parent / "nbs" / "results" / "report"
SOURCES = TABLES | FIELDS
# Rows on each side, and how many splits of each source.
SPLITS = [(TABLES, 200, 60), (TABLES, 2000, 20), (TABLES, 100_000, 5)]
SPLITS += [(FIELDS, 200, 30), (FIELDS, 1000, 10)]


def trial(source: str, forgery: str | None, rows: int, seed: int) -> tuple[list[str], float]:
    random = np.random.default_rng([rows, seed])
    samples, data = (SOURCES[source](rows, random) for _ in range(2))
    samples, began = FORGERIES[forgery](samples, random) if forgery else samples, time.time()
    return ct.evaluate(samples, data).faults, time.time() - began


def summary(source: str, forgery: str | None, rows: int, seeds: int) -> dict[str, object]:
    faults, seconds = zip(*(trial(source, forgery, rows, s) for s in range(seeds)), strict=True)
    row = {"source": source, "forgery": forgery, "rows": rows, "trials": seeds}
    row |= {"alarms": sum(map(bool, faults)), "seconds": round(float(np.median(seconds)), 2)}
    print(row, *{found[0][:90] for found in faults if found and not forgery}, flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", choices=["true", "forged"])
    run = parser.parse_args().run
    if run == "true":
        cases = [(name, None, rows, seeds) for names, rows, seeds in SPLITS for name in names]
    else:
        cases = [(source, forgery, 1000, 3) for source, forgery in pairs()]
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{run}.json").write_text(json.dumps([summary(*case) for case in cases]) + "\n")


if __name__ == "__main__":
    main()
