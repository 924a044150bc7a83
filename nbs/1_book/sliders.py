"""Sliders over frames that are drawn in advance, for JupyterLab and for the site.

A web page has no Python behind it, so a slider only chooses a frame. A notebook of under 1 MB has
room for about 30 frames of three panels. Fix the axes and the seed, so that only one thing moves.
"""

import html
import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import ipywidgets
from IPython.display import display
from matplotlib.figure import Figure

from ct_physics.play.live import Frame

ON_INPUT = """
const [captions, frames] = JSON.parse(this.dataset.frames), place = [];
this.querySelectorAll('input').forEach((input, i) => {
  place.push(input.value);
  input.ariaValueText = input.nextElementSibling.textContent = captions[i][input.value];
});
Object.assign(this.querySelector('img'), frames[place]);
"""

# JupyterLab strips scripts and this style from a notebook until it has been run, which leaves a
# picture and a hint. Then its widget shows while the kernel lives, and the HTML form after that.
STYLE = """<style>
.slider > .controls { display: block !important; }
.slider > .hint,
.jp-Cell:has(.widget-slider) .slider[oninput],
.jp-Cell:has(.slider) .jp-OutputArea-output.jupyter-widgets:not(:has(*)) { display: none; }
</style>"""
HINT = "To get sliders for this picture, choose Run All Cells from the Run menu."


def html_control(label: str, captions: Sequence[str], position: int) -> str:
    label, caption = html.escape(label), html.escape(captions[position])
    return (
        f'<label><span>{label}</span> <input type="range" min="0" max="{len(captions) - 1}" '
        f'value="{position}" aria-valuetext="{caption}" autocomplete="off"> '
        f"<span>{caption}</span></label> "
    )


@dataclass(frozen=True, repr=False)
class Slider:
    """Frames, and the controls that choose among them. End a cell with one to show it."""

    captions: dict[str, list[str]]  # by the control's label, one for each of its positions
    frames: dict[tuple[int, ...], Frame]  # by the positions of the controls
    start: tuple[int, ...]

    def html(self) -> str:
        """The form that needs no kernel."""
        frames = {
            ",".join(map(str, place)): {"src": frame.address, "alt": frame.alt}
            for place, frame in self.frames.items()
        }
        data = html.escape(json.dumps([list(self.captions.values()), frames]))
        controls = "".join(
            map(html_control, self.captions, self.captions.values(), self.start, strict=True)
        )
        script = html.escape(" ".join(ON_INPUT.split()))
        return (
            f'{STYLE}<div class="slider" oninput="{script}" data-frames="{data}">'
            f'<p class="hint"><b>{HINT}</b></p>'
            f'<div class="controls" style="display: none">{controls}</div>'
            f"<div>{self.frames[self.start].tag}</div></div>"
        )

    def widget(self) -> ipywidgets.VBox:
        """The ipywidgets form: the controls, and then the picture."""
        picture = ipywidgets.HTML(self.frames[self.start].tag)
        controls = [
            ipywidgets.SelectionSlider(
                options=[(caption, i) for i, caption in enumerate(captions)],
                index=position,
                description=label,
                style={"description_width": "9em"},
                layout={"width": "36em", "max_width": "95%"},
            )
            for (label, captions), position in zip(self.captions.items(), self.start, strict=True)
        ]

        def show(_: object) -> None:
            picture.value = self.frames[tuple(control.index for control in controls)].tag

        for control in controls:
            control.observe(show, "index")
        return ipywidgets.VBox([*controls, picture])

    def _ipython_display_(self) -> None:
        """Two outputs: in one, a widget that had lost its kernel would hide the HTML form."""
        display(self.widget()._repr_mimebundle_() | {"text/plain": ""}, raw=True)
        display({"text/html": self.html(), "text/plain": repr(self)}, raw=True)

    def __repr__(self) -> str:
        return f"<Slider: {', '.join(self.captions)}; run this cell to see it>"


def caption(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        whole = isinstance(value, Integral) or float(value).is_integer()
        return f"{float(value):,.0f}" if whole else f"{float(value):.3g}"
    return str(value)


def slider(
    draw: Callable[..., Figure],
    /,
    *,
    alt: str,
    start: Mapping[str, object] | None = None,
    **controls: Iterable[object],
) -> Slider:
    """Call `draw` for every combination of the values of `controls`, and show one at a time.

    `draw` is given one value of each control, by name, and returns a figure. `alt` describes it.
    A control starts at its first value, unless `start` names another.
    """
    values, start = {name: list(given) for name, given in controls.items()}, start or {}
    if not values or min(map(len, values.values())) < 2:
        raise ValueError("Give each control at least two values, such as width=[1, 2, 3].")
    for name, value in start.items():
        if value not in values.get(name, []):
            raise ValueError(
                f"start must name a control and one of its values, not {name}={value}."
            )
    captions = {name.replace("_", " "): [caption(v) for v in vs] for name, vs in values.items()}
    frames = {}
    for place in itertools.product(*(range(len(vs)) for vs in values.values())):
        chosen = {name: values[name][i] for name, i in zip(values, place, strict=True)}
        shown = (f"{label} {captions[label][i]}" for label, i in zip(captions, place, strict=True))
        frames[place] = Frame.of(draw(**chosen), f"{alt} Shown for {', '.join(shown)}.")
    first = tuple(vs.index(start[name]) if name in start else 0 for name, vs in values.items())
    return Slider(captions, frames, first)
