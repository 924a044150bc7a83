"""Each page of the built site, as a reader meets it."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect

import ct_physics as ct

ROOT = Path(__file__).parents[2]
NBS, SITE = ROOT / "nbs", ROOT / "_docs"
# nbdev leaves a notebook's number out of its page's name.
PAGES = {
    path.relative_to(NBS).with_name(re.sub(r"^\d+_", "", path.stem) + ".html").as_posix(): path
    for path in sorted(NBS.rglob("*.ipynb"))
    if not any(part[0] in "._" for part in path.relative_to(NBS).parts)
}
PHONE = {"width": 360, "height": 740}

# Each fault is a selector, and a condition that the selected element is at fault.
ELEMENT_FAULTS = {
    "maths not rendered": (".math", "!e.querySelector('.katex')"),
    "maths in error": (".katex-error, .katex-html [style*='#cc0000']", "true"),
    "dollar signs left in the text": (
        "main p, main li, main td",
        r"[...e.childNodes].some(n => n.nodeType == 3 && /\$\S.*\$|\$\$/.test(n.data))",
    ),
    "missing image": ("img", "!e.naturalWidth"),
    "no alt text": ("main img", "!e.alt.trim()"),
    "error or progress bar in an output": (
        ".cell-output",
        r"e.matches('.cell-output-error') || /\d+%\|/.test(e.textContent)",
    ),
    "table printed as text": (".cell-output pre", r"e.textContent.split(/\d {2,}(?=[-\d])/)[4]"),
}


def element_faults(page):
    for fault, (selector, condition) in ELEMENT_FAULTS.items():
        script = f"all => all.filter(e => {condition}).map(e => e.outerHTML.slice(0, 160))"
        yield from (f"{fault}: {found}" for found in page.locator(selector).evaluate_all(script))


@cache
def anchors(path):
    return {unescape(name) for name in re.findall(r'\sid="([^"]*)"', path.read_text("utf-8"))}


def link_faults(page, site):
    """Links to other hosts cannot be followed from here; all the rest are."""
    for link in set(page.locator("a[href]").evaluate_all("all => all.map(a => a.href)")):
        if urlsplit(link).netloc != urlsplit(site).netloc:
            continue
        target = urlsplit(link.removeprefix(site))
        path = SITE / unquote(target.path).lstrip("/")
        path = path / "index.html" if path.is_dir() else path
        if not link.startswith(site) or not path.is_file() or path.suffix == ".ipynb":
            yield f"dead link: {link}"
        elif target.fragment and unquote(target.fragment) not in anchors(path):
            yield f"dead anchor: {link}"


def hidden_code(page, name):
    """CI runs all of a notebook's cells, so a reader can run them if all are on the page."""
    if name.startswith("3_reference"):  # these pages are for their results
        return
    shown = "\n".join(page.locator("pre.sourceCode").all_text_contents()).splitlines()
    for cell in json.loads(PAGES[name].read_text("utf-8"))["cells"]:
        lines = "".join(cell["source"]).splitlines() if cell["cell_type"] == "code" else []
        code = {line for line in lines if line and not line.startswith("#")}
        yield from (f"code left out: {line}" for line in code - set(shown))


def slider_faults(page, name):
    """Every slider of the notebook is on the page, and each key press shows another picture."""
    cells = json.loads(PAGES[name].read_text("utf-8"))["cells"]
    saved = sum(
        "<Slider: " in str(cell["outputs"]) or any(s.startswith("slider(") for s in cell["source"])
        for cell in cells
        if cell["cell_type"] == "code"
    )
    sliders = page.locator(".slider").all()
    if len(sliders) != saved:
        yield f"{len(sliders)} sliders on the page, but {saved} in the notebook"
    look = "async img => { await img.decode(); return [img.src, img.alt]; }"
    for slider in sliders:
        for label in slider.locator("label").all():
            control, seen = label.locator("input"), []
            for key in ("Home", "End"):
                control.press(key)
                seen.append([*slider.locator("img").evaluate(look), label.inner_text()])
            if any(first == last for first, last in zip(*seen, strict=True)):
                yield f"the picture, its alt text or the caption ignores {label.inner_text()!r}"


def phone_faults(page):
    page.set_viewport_size(PHONE)
    page.locator("details").evaluate_all("all => all.forEach(e => e.open = true)")
    width = page.evaluate("document.documentElement.scrollWidth")
    if width > PHONE["width"]:
        yield f"{width} pixels wide on a phone of {PHONE['width']}"


def screenshot(page, name, device):
    if folder := os.environ.get("SHOTS"):
        file = Path(name.replace("/", "-")).with_suffix(".png")
        page.screenshot(path=Path(folder) / device / file, full_page=True)


def visit(page, site, name):
    """Open a page. The list returned goes on collecting its faults."""
    faults = []

    def requested(request):
        if not request.url.startswith((site, "data:", "blob:")):
            faults.append(f"request outside the site: {request.url}")

    def logged(message):
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            faults.append(f"console: {message.text} {message.location['url']}")

    page.on("request", requested)
    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
    assert page.goto(site + name).ok, f"{name} is not on the site; run `make site`."
    return faults


@pytest.mark.parametrize("name", PAGES)
def test_page(page, site, name):
    faults = visit(page, site, name)
    screenshot(page, name, "desktop")
    if not page.locator("#quarto-sidebar a.active").count():
        faults.append("not in the sidebar")
    if re.search(r"\d (Book|Guides|Reference|Source)", page.text_content("#quarto-sidebar")):
        faults.append("the sidebar shows a folder's number")
    faults += [*element_faults(page), *link_faults(page, site), *slider_faults(page, name)]
    faults += [*hidden_code(page, name), *phone_faults(page)]
    screenshot(page, name, "phone")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("planted", "fault"),
    [
        ('<span class="math">x</span>', "maths not rendered"),
        ("<p>$x$</p>", "dollar signs"),
        ('<img src="absent.png" alt="A picture">', "missing image"),
        ('<img src="absent.png">', "no alt text"),
        ('<a href="absent.html">a link</a>', "dead link"),
        ('<a href="/index.html">a link</a>', "dead link"),
        ('<a href="#absent">a link</a>', "dead anchor"),
        ('<div class="cell-output"><pre>a  1  2  3\nb  4  5  6</pre></div>', "table printed"),
        ('<div style="width: 900px">wide</div>', "pixels wide"),
    ],
)
def test_a_planted_fault_is_found(page, site, planted, fault):
    visit(page, site, "index.html")
    page.locator("main").evaluate("(e, html) => e.insertAdjacentHTML('beforeend', html)", planted)
    assert fault in str([*element_faults(page), *link_faults(page, site), *phone_faults(page)])


def first_found(page, site, word):
    """The address of the first result."""
    faults = visit(page, site, "index.html")
    page.locator("#quarto-search input").fill(word)
    page.locator(".search-result-link").first.wait_for()
    links = page.locator(".search-result-link").evaluate_all("all => all.map(a => a.href)")
    assert not faults, "\n".join(faults)
    return urlsplit(links[0].removeprefix(site))


@pytest.mark.parametrize(
    ("word", "name"),
    [
        ("curriculum", "1_book/schedule.html"),
        ("CSV", "2_guides/csv.html"),
        ("inequality", "2_guides/csv.html"),
    ],
)
def test_search_leads_to_the_page_on_a_word(page, site, word, name):
    assert first_found(page, site, word).path == name


def test_search_finds_each_public_names_entry_first(page, site):
    for name in [name for name, v in vars(ct).items() if callable(v) and name[0] != "_"]:
        found = first_found(page, site, name)
        assert found.path == "3_reference/api.html" and found.fragment.startswith(name.lower())


def test_a_tap_enlarges_a_figure_on_a_phone(page, site):
    page.set_viewport_size(PHONE)
    visit(page, site, "3_reference/darcy.html")
    figure = page.locator(".cell-output-display img").first
    before = figure.bounding_box()["width"]
    figure.click()
    assert figure.bounding_box()["width"] > 2 * before
    assert not list(phone_faults(page))


def test_the_landing_page_leads_to_both_figures_and_to_a_project_that_builds(page, site, tmp_path):
    visit(page, site, "index.html")
    for figure in ("figure1", "figure2"):
        expect(page.locator(f"main a[href$='{figure}.html']")).to_have_count(1)
    address = page.get_by_role("link", name="Download the project").evaluate("a => a.href")
    (archive := tmp_path / "project.zip").write_bytes(page.request.get(address).body())
    shutil.unpack_archive(archive, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--wheel"], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("dist/*.whl")) and (tmp_path / "nbs" / "index.ipynb").exists()
