"""The API's entries. Defaults come from the code, and an argument with no meaning is an error."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping

from IPython.display import Markdown

from ct_physics.pieces import PIECES

Meaning = str | tuple[str, str]  # with words for the default, where `fit` overrules the code's


def table(kind: str, meanings: Mapping[str, Meaning], defaults: Mapping[str, str]) -> str:
    if wrong := meanings.keys() ^ defaults.keys():
        raise ValueError(f"These are not described, or do not exist: {sorted(wrong)}.")
    lines = [f"| {kind} | Meaning and shape | Default |", "|--|------|--|"]
    for name, meaning in meanings.items():
        meaning, default = (meaning, defaults[name]) if isinstance(meaning, str) else meaning
        lines.append(f"| `{name}` | {meaning} | {default} |")
    return "\n".join(lines)


def default_of(p: inspect.Parameter) -> str:
    if p.default is not p.empty:
        return f"`{p.default!r}`"
    return "none" if p.kind is p.VAR_KEYWORD else "required"


def show_doc(call: Callable[..., object], /, **meanings: str) -> Markdown:
    """The signature of `call`, the first line of its docstring, and a row for each argument."""
    found = inspect.signature(call, annotation_format=Format.STRING).parameters.values()
    arguments = [p.replace(annotation=p.empty) for p in found if p.name != "self"]
    signature = f"```python\n{call.__qualname__}{inspect.Signature(arguments)}\n```"
    rows = table("Argument", meanings, {p.name: default_of(p) for p in arguments})
    return Markdown(f"{signature}\n\n{inspect.getdoc(call).splitlines()[0]}\n\n{rows}")


def show_settings(**meanings: Meaning) -> Markdown:
    """A row for each setting of the package's own pieces."""
    ours = [piece for piece in PIECES.values() if piece.__module__.startswith("ct_physics")]
    defaults = {name: f"`{v!r}`" for piece in ours for name, v in piece.defaults().items()}
    return Markdown(table("Setting", meanings, defaults))
