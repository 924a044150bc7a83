import json
import subprocess
import sys
from html.parser import HTMLParser
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest

import ct_physics as ct
from ct_physics.play import live
from sliders import caption, slider


def draw(**values):
    figure = plt.figure(figsize=(1.5, 0.5))
    figure.text(0, 0.5, " ".join(map(str, values.values())))
    return figure


def tags(text):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: found.append((name, dict(attributes)))
    parser.feed(text)
    return found


def test_both_forms_show_the_same_frame_at_each_place():
    shown = slider(draw, first=[1, 2, 3], second_one="ab", start={"first": 2}, alt="Text.")
    _, on_site = json.loads(tags(shown.html())[1][1]["data-frames"])
    first, second, picture = shown.widget().children
    assert (first.index, second.index) == (1, 0) and picture.value in shown.html()
    assert len({frame["src"] for frame in on_site.values()}) == 6
    for place, frame in on_site.items():
        first.index, second.index = map(int, place.split(","))
        assert frame.items() <= tags(picture.value)[0][1].items()
    assert on_site["2,1"]["alt"] == "Text. Shown for first 3, second one b."


def test_a_slider_leaves_no_figure_open():
    before = plt.get_fignums()
    slider(draw, n=[1, 2], alt="Text.")
    assert plt.get_fignums() == before


def test_labels_values_and_alt_text_stay_text():
    odd = "\"'><b>&amp;"
    found = tags(slider(draw, alt=odd, **{odd: [odd, "plain"]}).html())
    assert [name for name, _ in found] == [
        "style",
        "div",
        "p",
        "b",
        "div",
        "label",
        "span",
        "input",
        "span",
        "div",
        "img",
    ]
    assert found[-1][1]["alt"] == f"{odd} Shown for {odd} {odd}."
    assert json.loads(found[1][1]["data-frames"])[0] == [[odd, "plain"]]


def test_captions_are_short():
    values = [156_000, np.int64(3), 1000.0, 1 / 3, np.float32(0.1), True, "all"]
    assert list(map(caption, values)) == ["156,000", "3", "1,000", "0.333", "0.1", "True", "all"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "at least two"),
        ({"n": [1]}, "at least two"),
        ({"n": [1, 2], "start": {"n": 3}}, "start must"),
        ({"n": [1, 2], "start": {"m": 1}}, "start must"),
    ],
)
def test_bad_controls_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        slider(draw, alt="Text.", **arguments)


def test_draw_must_return_its_figure():
    with pytest.raises(TypeError, match="must return a matplotlib Figure"):
        slider(lambda n: None, n=[1, 2], alt="Text.")


@pytest.mark.parametrize("kernel", [True, False])
def test_live_view_rests_ends_on_the_last_update_and_leaves_the_run_alone(
    kernel, circle, quick_fit, monkeypatch
):
    calls = []
    handle = SimpleNamespace(
        display=lambda output, raw: calls.append(("new", output["text/html"])),
        update=lambda output, raw: calls.append(("replace", output["text/html"])),
    )
    monkeypatch.setattr(live, "DisplayHandle", lambda: handle)
    monkeypatch.setattr(live, "get_ipython", lambda: SimpleNamespace(kernel=1) if kernel else None)
    data, recipe = circle.sample(200), ct.Recipe([ct.Stage(250, 1e-3)], batch=32, width=8, cells=1)
    watched = quick_fit(data, recipe=recipe, watch=live.LiveView(data, every=3600))
    assert [kind for kind, _ in calls] == (["new", "replace"] if kernel else ["new"])
    assert "Update 250 of 250" in calls[-1][1]
    alone = quick_fit(data, recipe=recipe)
    assert np.array_equal(watched.sample(20, seed=0), alone.sample(20, seed=0))


def test_the_live_view_needs_no_widgets():
    program = "import sys; sys.modules['ipywidgets'] = None; import ct_physics.play.live"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
