"""The report: one offline HTML page. Python words every figure; the scripts only lay them out."""

import json
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from sparktree.export.cards import Deck
from sparktree.export.outcomes import remarks, size, title
from sparktree.export.report import nodes, sections
from sparktree.export.report.metrics import metrics_blocks
from sparktree.tree.fitted import FittedTree

_SCRIPTS = (
    "dom.js",
    "charts.js",
    "sheets.js",
    "layout.js",
    "canvas.js",
    "viewport.js",
    "panel.js",
    "page.js",
)


def _asset(name: str) -> str:
    return files(__name__).joinpath("assets").joinpath(name).read_text("utf-8")


def tree_html(tree: FittedTree, metrics: Mapping[str, Any] | None = None) -> str:
    deck = Deck(tree)
    tabs = {
        "Rules": sections.rules_blocks(deck),
        "Importance": sections.importance_blocks(tree),
        "Pruning": sections.pruning_blocks(tree),
        "Metrics": metrics_blocks(metrics) if metrics else [],
    }
    data = nodes.tree_data(deck) | {"tabs": {name: blocks for name, blocks in tabs.items() if blocks}}
    return Template(_asset("page.html")).substitute(
        title=escape(title(tree)),
        size=escape(size(tree)),
        remarks="".join(f"<li>{escape(remark)}</li>" for remark in remarks(tree)),
        style=_asset("page.css"),
        # With no "<" in it, nothing in the data can end its script element.
        data=json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join(map(_asset, _SCRIPTS)),
    )
