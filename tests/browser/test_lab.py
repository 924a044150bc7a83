"""The interactive notebooks in a real JupyterLab."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
PATIENCE = 120_000  # milliseconds; the kernel has to import torch

WATCHED_FIT = """
import ct_physics as ct
from ct_physics.play.live import LiveView

circle = ct.problem("circle")
data = circle.sample(1000)
recipe = ct.Recipe([ct.Stage(600, 1e-3)], cells=1)
ct.fit(data, recipe=recipe, watch=LiveView(data, circle.residual), progress=False)
"""


def address(runtime, server):
    """The server chooses a free port, and writes it to a file once it listens."""
    for _ in range(600):
        assert server.poll() is None, "JupyterLab did not start."
        for path in runtime.glob("jpserver-*.json"):
            if path.read_text().rstrip().endswith("}"):
                return json.loads(path.read_text())["url"]
        time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start within a minute.")


@pytest.fixture
def run_in_lab(page, tmp_path):
    """Opens a notebook, without its outputs, in a JupyterLab of its own, and runs every cell."""
    token, home = secrets.token_hex(), tmp_path / "jupyter"
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--log-level=ERROR"]
    options += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | folders | {"JUPYTER_TOKEN": token, "OMP_NUM_THREADS": "1"},
    )

    def run(notebook):
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs = []
        nbformat.write(notebook, tmp_path / "copy.ipynb")
        page.set_viewport_size({"width": 1280, "height": 6000})  # only visible cells are drawn
        page.goto(f"{address(home / 'RUNTIME', server)}lab/tree/copy.ipynb?token={token}")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        page.wait_for_function(f"{kernel}?.status == 'idle'", timeout=PATIENCE)
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")

    try:
        yield run
    finally:
        server.terminate()
        server.wait(30)


def test_a_chapter_runs_and_its_slider_answers(page, run_in_lab, tmp_path):
    (chapter,) = (ROOT / "nbs").glob("*/*_sliders.ipynb")
    for helper in chapter.parent.glob("*.py"):
        shutil.copy(helper, tmp_path)
    run_in_lab(nbformat.read(chapter, as_version=4))
    picture = page.locator(".jupyter-widgets img").first
    picture.wait_for(timeout=PATIENCE)
    before = picture.get_attribute("src")
    track = page.locator(".widget-slider .noUi-base").first
    page.locator(".widget-slider .noUi-handle").first.drag_to(track)
    expect(picture).not_to_have_attribute("src", before)
    assert picture.evaluate("async img => { await img.decode(); return img.naturalWidth; }")
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)


def test_the_live_view_changes_in_place(page, run_in_lab):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(WATCHED_FIT)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    run_in_lab(notebook)
    status = page.locator(".jp-OutputArea p")
    expect(status).to_contain_text("Update 100 of 600", timeout=PATIENCE)
    expect(status).to_contain_text("Update 600 of 600", timeout=PATIENCE)
    expect(page.locator(".jp-OutputArea img")).to_have_count(2)
