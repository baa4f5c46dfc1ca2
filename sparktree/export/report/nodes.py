"""The report's tree: cards to draw, and what the side panel says about each node."""

from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from sparktree.export import cards, svg
from sparktree.export.cards import Deck
from sparktree.export.conditions import Condition, Phrases
from sparktree.export.palette import INK, LINE, SOFT_INK, ClassPalette
from sparktree.export.typeset import FONTS
from sparktree.export.wording import amount, counted, exact, figure, percent, word
from sparktree.tree.nodes import Cut, Detail, Grouping, Node, Rival
from sparktree.tree.schema import Feature

_OPEN_LEAVES = 7  # the tree opens this small
_LISTED_CLASSES = 8
_GAIN_NOTES = {
    "cart": "Each feature's best split, with the share of the root's impurity that it removes.",
    "c45": "Each feature's best split, with the share of the root's entropy that it removes. By default C4.5 "
    "chooses by gain ratio, so the winner need not remove the most.",
}
_CARD_FIELDS = (
    *("node", "label", "head", "notes", "bar", "colour", "fill", "share", "n_leaves", "children"),
    *("width", "height", "label_width"),
)
_SIZES = ("HEAD", "NOTE", "LABEL", "TAG", "PAD", "HEAD_LINE", "BAR", "NOTE_LINE", "LABEL_LINE")


def tree_data(deck: Deck) -> dict[str, Any]:
    tree, phrases = deck.tree, Phrases(deck.tree)
    look = {name: getattr(cards, name) for name in _SIZES} | {"FONTS": FONTS, "INK": INK, "LINE": LINE}
    return {
        "look": look | {"SOFT_INK": SOFT_INK, "GAP": svg.GAP, "DROP": svg.DROP, "TRUNK": svg.TRUNK},
        "legend": deck.palette.legend,
        "cardFields": _CARD_FIELDS,
        "cards": [[getattr(card, name) for name in _CARD_FIELDS] for card in deck.cards],
        "opened": [card.node for card in deck.opened(_OPEN_LEAVES) if card.children],
        "gainNote": _GAIN_NOTES[tree.algorithm],
        "tallyColumns": _tally_columns(deck),
        "nodes": [_node(deck, phrases, node) for node in tree.nodes],
        "details": {int(at): _detail(deck, tree.nodes[at], detail) for at, detail in tree.details.items()},
    }


def _node(deck: Deck, phrases: Phrases, node: Node) -> list:
    """Its condition, prediction and tally; for a split also its feature and the way of missing values."""
    said = [phrases.of_branch(node), deck.outcomes.prediction(node.id), _tally(deck, node)]
    return [*said, phrases.names[node.split.feature], deck.phrases.of_missing(node)] if node.split else said


def _tally_columns(deck: Deck) -> list[str]:
    columns = ["Class", "Probability", "Rows"] if deck.tree.classes else ["Mean", "Deviation", "Rows"]
    return columns + ["Weight"] * deck.outcomes.is_weighted


def _tally(deck: Deck, node: Node) -> list[list[str]]:
    outcomes = deck.outcomes
    if node.counts:
        order = np.argsort(-outcomes.counts[node.id], kind="stable")[:_LISTED_CLASSES].tolist()
        rows = [
            [
                outcomes.class_names[k],
                percent(node.answer[k]),
                amount(node.raw_counts[k]),
                amount(node.counts[k]),
            ]
            for k in order
            if node.counts[k]
        ]
    else:
        rows = [
            [outcomes.prediction(node.id), figure(node.deviation), amount(node.rows), amount(node.weight)]
        ]
    return [row[: 3 + outcomes.is_weighted] for row in rows]


def _detail(deck: Deck, node: Node, detail: Detail) -> dict[str, Any]:
    assert node.split
    feature = deck.tree.features[node.split.feature]
    rivals = [Rival(node.split, node.gain), *detail.rivals]
    most = max(rival.gain for rival in rivals) or 1
    record: dict[str, Any] = {
        "rivals": [
            (_split_text(deck, rival), f"{figure(100 * rival.gain, 3)}%", round(max(rival.gain, 0) / most, 3))
            for rival in rivals
        ],
        "bins": [_bin(deck, totals) for totals in detail.bins],
        "missing": _bin(deck, detail.missing) if any(detail.missing[: len(node.counts) or 1]) else None,
    }
    if isinstance(node.split, Grouping):
        targets = {code: node.children[i] for i, codes in enumerate(node.split.branches) for code in codes}
        levels = feature.levels or ()
        names = [word(levels[code]) if code >= 0 else "(all others)" for code in detail.codes]
        return record | {"names": names, "targets": [targets.get(code) for code in detail.codes]}
    # Bins are drawn equally wide, so the cut is placed within its own bin.
    edges, threshold = np.nan_to_num(detail.edges), node.split.threshold
    between = np.floor(threshold) + 0.5 if feature.whole else threshold
    place = np.interp(np.nan_to_num(between) / 2, edges / 2, np.arange(len(edges)))
    caption = deck.phrases.test(Condition.of(node.split, 0))
    cut = (float(place), caption) if threshold < np.inf and isfinite(place) else None
    return record | {"ranges": _ranges(feature, detail.edges), "cut": cut}


def _split_text(deck: Deck, rival: Rival) -> str:
    split = rival.split
    if isinstance(split, Cut) or (deck.tree.algorithm == "cart" and len(split.branches) == 2):
        return deck.phrases.of(Condition.of(split, 0))
    return f"{deck.phrases.names[split.feature]}, {counted(len(split.branches), 'branch', 'branches')}"


def _bin(deck: Deck, totals: tuple[float, ...]) -> dict[str, Any]:
    """Heights that follow the legend; for a regression one height, and the mean."""
    if isinstance(deck.palette, ClassPalette):
        parts = deck.palette.folded(np.array([totals]))[0].tolist()
        pairs = zip(deck.palette.legend, parts, strict=True)
        tip = ", ".join(f"{name} {amount(part)}" for (name, _), part in pairs if part)
        return {"parts": parts, "total": amount(sum(parts)), "tip": tip}
    weight, mean = totals
    if not weight:
        return {"parts": [0], "total": "0", "tip": ""}
    text = deck.outcomes.value_text(mean)
    record = {"parts": [weight], "total": amount(weight), "tip": f"{amount(weight)} with mean {text}"}
    return record | {"mean": mean, "meanText": text, "colour": deck.palette.colour_of(mean)}


def _ranges(feature: Feature, edges: tuple[float, ...]) -> list[tuple[str, ...]]:
    """The least and the greatest value that each bin can hold."""
    if feature.whole or feature.kind != "number":
        ends = np.column_stack([np.ceil(edges[:-1]), np.floor(edges[1:])])
        if feature.high is not None:
            ends = np.minimum(ends, feature.high)  # the last bin may run past the year 9999
        values = ([feature.value_at(end) for end in pair] for pair in ends.tolist())
        return [tuple(exact(v) if isinstance(v, float) else str(v)[:19] for v in pair) for pair in values]
    texts = ([figure(edge, digits) for edge in edges] for digits in range(3, 18))
    return list(pairwise(next(each for each in texts if len(set(each)) >= len(set(edges)))))
