import shutil
from pathlib import Path

import jupytext
import pytest

from twins import exchange


@pytest.fixture
def pair(tmp_path):
    notebook = shutil.copy(
        Path(__file__).parent.parent / "nbs/2_guides/03_conditions.ipynb", tmp_path
    )
    assert not exchange(tmp_path, back=False)
    return Path(notebook), tmp_path / "_py" / "03_conditions.py"


def edit(path, old="# Conditions", new="# Edited"):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_an_edit_goes_back_and_the_outputs_stay(pair, tmp_path):
    before = jupytext.read(pair[0]).cells
    edit(pair[1])
    assert not exchange(tmp_path, back=True)
    first, *rest = jupytext.read(pair[0]).cells
    assert first.source.startswith("# Edited") and rest == before[1:]


def test_an_edited_twin_is_not_overwritten(pair, tmp_path):
    edit(pair[1])
    assert "has edits" in exchange(tmp_path, back=False)[0]
    assert "# Edited" in pair[1].read_text("utf-8")


@pytest.mark.parametrize("back", [False, True])
def test_an_edit_to_a_stale_twin_is_refused(pair, tmp_path, back):
    edit(pair[0], "whole family", "family")
    edit(pair[1])
    before = [path.read_bytes() for path in pair]
    assert "both changed" in exchange(tmp_path, back)[0]
    assert before == [path.read_bytes() for path in pair]


def test_a_stale_twin_undoes_nothing(pair, tmp_path):
    edit(pair[0])
    assert not exchange(tmp_path, back=True)
    assert all("# Edited" in path.read_text("utf-8") for path in pair)
