"""The README's code, and the shape of the notebooks."""

import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import ct_physics as ct

ROOT = Path(__file__).parent.parent


def sources(kind, *patterns):
    """Each notebook's name, with the source of each of its cells of one kind."""
    paths = [path for pattern in patterns for path in (ROOT / "nbs").glob(f"{pattern}.ipynb")]
    assert paths
    for path in paths:
        for cell in json.loads(path.read_text("utf-8"))["cells"]:
            if cell["cell_type"] == kind:
                yield path.name, "".join(cell["source"])


def test_the_readme_runs_as_written(tmp_path):
    readme = (ROOT / "README.md").read_text("utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", readme, flags=re.DOTALL | re.MULTILINE)
    assert blocks
    command = [sys.executable, "-c", "\n".join(blocks)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_only_the_books_chapters_have_lessons():
    book = list(sources("markdown", "1_book/*"))
    chapters = {name for name, _ in book}
    assert len(chapters) <= 20 and chapters == {n for n, text in book if "**Exercise" in text}
    others = sources("markdown", "[2-4]_*/**/*")
    assert not [name for name, text in others if re.search("What we learned|Exercise", text)]


def test_readers_meet_no_directive_that_is_only_for_the_site():
    cells = sources("code", "index", "1_book/*", "2_guides/*")
    assert not [name for name, code in cells if re.search(r"#\| (?!exports|default_exp)", code)]


def test_each_public_name_has_an_entry():
    text = "\n".join(text for _, text in sources("markdown", "3_reference/*_api"))
    public = {name for name, v in vars(ct).items() if callable(v) and name[0] != "_"}
    assert len(public) > 10 and not public - set(re.findall("(?m)^## (.*)", text))


@pytest.mark.filterwarnings("error")  # which is all that a repeated cell id gets
def test_every_notebook_is_valid_for_jupyterlab():
    paths = list((ROOT / "nbs").rglob("*.ipynb"))
    assert paths
    for path in paths:
        nbformat.validate(json.loads(path.read_text("utf-8")))


def test_every_notebook_is_under_a_megabyte():
    sizes = {str(path): path.stat().st_size for path in (ROOT / "nbs").rglob("*.ipynb")}
    assert sizes
    assert not {path: size for path, size in sizes.items() if size >= 1_000_000}
