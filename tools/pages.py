"""What nbdev does to each notebook on its way to the site; see `doc_procs` in pyproject.toml."""

import re
from ast import ClassDef, FunctionDef
from typing import Any

WIDGET = "application/vnd.jupyter.widget-view+json"
LONGEST_OPEN = 40  # lines of an exported cell


def without_widgets(cell: Any) -> None:
    """Widgets need a kernel, and HTML outputs make Quarto fetch scripts from other hosts."""
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        if "text/html" in data:
            raw = "".join(data["text/html"])
            output["data"] = {"text/markdown": f"``````{{=html}}\n{raw}\n``````"}
        elif WIDGET in data:
            output["data"] = {}
    if "outputs" in cell:
        cell["outputs"] = [output for output in cell["outputs"] if output.get("data") != {}]


def fold_collapsed(cell: Any) -> None:
    """A cell that is collapsed in JupyterLab is folded under its first line, a comment."""
    if cell.metadata.get("jupyter", {}).get("source_hidden"):
        fold = r'#| code-fold: true\n#| code-summary: "\1"'
        cell.source = re.sub(r"(?m)^# (.*)", fold, cell.source, count=1)


def fold_long_source(cell: Any) -> None:
    """Exported code is shown, unless it would fill more than a screen."""
    exported = cell.cell_type == "code" and "exports" in cell.directives_
    lines = cell.source.splitlines()
    if exported and "code-fold" not in cell.directives_ and len(lines) > LONGEST_OPEN:
        names = [node.name for node in cell.parsed_() if isinstance(node, FunctionDef | ClassDef)]
        summary = f"The source of {', '.join(names)}" if names else "The source"
        cell.source = f'#| code-fold: true\n#| code-summary: "{summary}"\n{cell.source}'
