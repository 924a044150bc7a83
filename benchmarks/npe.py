"""Neural posterior estimation by the `sbi` package. It runs where `rivals.txt` is installed."""

import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from sbi.inference import NPE
from sbi.utils import BoxUniform
from simulators import DRAWS, TASKS, references, simulations


def main(task: str, count: str, folder: str, out: str) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    theta, y = (torch.tensor(v).float() for v in simulations(task, int(count), 0))
    corner = torch.tensor(TASKS[task][1]).float()
    observed = torch.tensor(references(Path(folder), task)[0]).float()
    with TemporaryDirectory() as logs, chdir(logs):  # it writes its logs wherever it runs
        began = time.process_time()
        trainer = NPE(BoxUniform(-corner, corner), "nsf", show_progress_bars=False)
        trainer.append_simulations(theta, y).train()
        posterior, fitted = trainer.build_posterior(), time.process_time()
    samples = np.stack([posterior.sample((DRAWS,), x, show_progress_bars=False) for x in observed])
    np.savez(out, samples=samples, seconds=fitted - began, sampling=time.process_time() - fitted)


if __name__ == "__main__":
    main(*sys.argv[1:])
