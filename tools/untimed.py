"""Drop the timings that nbdev saves with each cell, which JupyterLab rejects as invalid."""

import sys
from pathlib import Path

from fastcore.nbio import read_nb, write_nb

for path in Path(sys.argv[1]).rglob("*.ipynb"):
    notebook = read_nb(path)
    if [cell.metadata.pop("execution") for cell in notebook.cells if "execution" in cell.metadata]:
        write_nb(notebook, path)
