import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent

PROGRAM = """
import sys
sys.path.insert(0, "site")
from importlib.machinery import PathFinder
absent = "nbdev", "fastcore", "IPython", "ipywidgets", "pandas"
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name in absent else find(name, *more)
import ct_physics as ct
assert not {"scipy", "matplotlib", "sklearn"} & set(sys.modules)
task = ct.problem("circle")
model = ct.fit(task.sample(100), task.residual, recipe=ct.Recipe(effort=0.002))
print(ct.__file__, model.sample(3).shape, ct.evaluate(model, task.sample(50)))
"""


def landing_page():
    """Its code, and the display of its last expression."""
    cells = json.loads((ROOT / "nbs" / "index.ipynb").read_text("utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    *lines, shown = code.splitlines()
    return "\n".join([*lines, f"print({shown}._repr_html_())"])


def test_wheel_works_outside_the_checkout_without_the_notebook_tools(tmp_path):
    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True)

    shutil.copytree(ROOT / "ct_physics", tmp_path / "source" / "ct_physics")
    for name in ("pyproject.toml", "setup.py", "settings.ini", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "source")
    python("-m", "build", "--outdir", "dist", "source")  # by way of a source distribution
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    printed = python("-c", PROGRAM + landing_page()).stdout
    assert str(tmp_path / "site") in printed and "(3, 2)" in printed and "<p>Good" in printed
