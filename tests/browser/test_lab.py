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
PANEL = "window.jupyterapp?.shell.currentWidget"
KERNEL = f"{PANEL}?.sessionContext?.session?.kernel"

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


def wait_for_kernel(page):
    page.wait_for_function(f"{KERNEL}?.status == 'idle'", timeout=PATIENCE)


def run_all(page):
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")


def read(name):
    return nbformat.read(ROOT / "nbs" / f"{name}.ipynb", as_version=4)


@pytest.fixture
def lab(page, tmp_path):
    """Opens a copy of a notebook, as it was saved, in a JupyterLab of its own."""
    token, home = secrets.token_hex(), tmp_path / "jupyter"
    folders = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--log-level=ERROR"]
    options += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | folders | {"JUPYTER_TOKEN": token, "OMP_NUM_THREADS": "1"},
    )

    def opened(notebook):
        nbformat.write(notebook, tmp_path / "copy.ipynb")
        page.set_viewport_size({"width": 1280, "height": 6000})  # only visible cells are drawn
        page.goto(f"{address(home / 'RUNTIME', server)}lab/tree/copy.ipynb?token={token}")
        wait_for_kernel(page)

    try:
        yield opened
    finally:
        server.terminate()
        server.wait(30)


def test_the_opening_notebook_shows_its_picture_first_and_then_a_bar(page, lab, tmp_path):
    (tmp_path / "results").mkdir()
    shutil.copy(ROOT / "nbs" / "results" / "landing.png", tmp_path / "results")
    lab(read("index"))
    picture = page.locator(".jp-MarkdownOutput img")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    assert (
        picture.bounding_box()["y"] < 400 < page.locator(".jp-CodeCell").first.bounding_box()["y"]
    )
    run_all(page)
    expect(page.locator(".widget-hprogress")).to_be_visible(timeout=PATIENCE)


def test_a_slider_is_a_picture_then_a_widget_and_outlives_its_kernel(page, lab, tmp_path):
    for helper in (ROOT / "nbs" / "1_book").glob("*.py"):
        shutil.copy(helper, tmp_path)
    lab(read("1_book/03_schedule"))
    expect(page.locator(".slider img")).to_be_visible()
    expect(page.locator(".slider")).to_contain_text("Run All Cells", use_inner_text=True)
    expect(page.locator(".slider input")).to_be_hidden()

    run_all(page)
    picture = page.locator(".jupyter-widgets img").first
    picture.wait_for(timeout=PATIENCE)
    before = picture.get_attribute("src")
    track = page.locator(".widget-slider .noUi-base").first
    page.locator(".widget-slider .noUi-handle").first.drag_to(track)
    expect(picture).not_to_have_attribute("src", before)
    assert picture.evaluate("async img => { await img.decode(); return img.naturalWidth; }")
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(page.locator(".slider[oninput]")).to_be_hidden()

    page.evaluate(f"{PANEL}.context.save()")
    page.evaluate(f"{KERNEL}.restart()")
    page.reload()
    lost = page.get_by_text("model not found")
    lost.wait_for(state="attached", timeout=PATIENCE)
    expect(lost).to_be_hidden()
    before = page.locator(".slider img").get_attribute("src")
    page.locator(".slider input").fill("5")
    expect(page.locator(".slider img")).not_to_have_attribute("src", before)


def test_the_live_view_changes_in_place(page, lab):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(WATCHED_FIT)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    lab(notebook)
    run_all(page)
    status = page.locator(".jp-OutputArea p")
    expect(status).to_contain_text("Update 100 of 600", timeout=PATIENCE)
    expect(status).to_contain_text("Update 600 of 600", timeout=PATIENCE)
    expect(page.locator(".jp-OutputArea img")).to_have_count(2)
