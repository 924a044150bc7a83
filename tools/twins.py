"""Write the notebooks' text twins, or take their edits back, and never lose an edit to either.

Beside each twin lies its text as of the last exchange, which shows the side that has changed.
"""

import argparse
import sys
from pathlib import Path

import jupytext
from jupytext.combine import combine_inputs_with_outputs


def as_text(notebook: Path) -> str:
    return jupytext.writes(jupytext.read(notebook), "py:percent")


def exchange(folder: Path, back: bool) -> list[str]:
    """Returns the conflicts. If there is one, no file is changed."""
    work, conflicts = [], []
    for notebook in sorted([*folder.glob("*.ipynb"), *folder.glob("[0-9]*/**/*.ipynb")]):
        twin = folder / "_py" / notebook.relative_to(folder).with_suffix(".py")
        last = twin.with_name(f".{twin.stem}.last")
        text, known = (p.read_text("utf-8") if p.exists() else None for p in (twin, last))
        edited = text not in (None, known, now := as_text(notebook))
        if edited and now != known:
            conflicts.append(f"{twin} and its notebook both changed: merge them, and delete it.")
        elif edited and not back:
            conflicts.append(f"{twin} has edits: run make from-twins, or delete it.")
        work.append((notebook, twin, last, edited))
    for notebook, twin, last, edited in [] if conflicts else work:
        if edited:
            merged = combine_inputs_with_outputs(jupytext.read(twin), jupytext.read(notebook))
            jupytext.write(merged, notebook)
        twin.parent.mkdir(parents=True, exist_ok=True)
        for path in (twin, last):
            path.write_text(as_text(notebook), "utf-8")
    return conflicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--back", action="store_true", help="take the twins' edits")
    sys.exit("\n".join(exchange(**vars(parser.parse_args()))) or None)
