"""A tree as SVG. Leaves line up, and a branch is as thick as its share of the rows."""

from collections.abc import Iterator
from html import escape

from sparktree.export.cards import (
    BAR,
    HEAD,
    HEAD_LINE,
    LABEL,
    LABEL_LINE,
    NOTE,
    NOTE_LINE,
    PAD,
    TAG,
    Card,
    Deck,
)
from sparktree.export.outcomes import size, title
from sparktree.export.palette import INK, LINE, SOFT_INK, WHITE
from sparktree.export.typeset import BOLD, FONTS, width_of, wrapped
from sparktree.export.wording import counted
from sparktree.tree.fitted import FittedTree

GAP, DROP, TRUNK = 14, 44, 34  # between neighbours; the least height of a curve; the thickness of all rows
_MARGIN, _LEAST_WIDTH = 24, 420


def _text(x: float, y: float, text: str, font_size: float, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{font_size}"{more}>{escape(text, quote=False)}</text>'


def _box(x: float, y: float, width: float, height: float, radius: float, fill: str, more: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}"'
    return f'<rect {place} rx="{radius}" fill="{fill}"{more}/>'


def _label_height(card: Card) -> int:
    return LABEL_LINE * len(card.label) + 12


def _centres(cards: list[Card]) -> tuple[list[float], float]:
    """Each subtree has a strip of its own, and its top sits midway between its outer children."""
    spans, offsets, starts = [0.0] * len(cards), [0.0] * len(cards), [0.0] * len(cards)
    for place, card in reversed(list(enumerate(cards))):
        half, filled = (max(card.width, card.label_width) + GAP) / 2, 0.0
        for child in card.children:
            starts[child], filled = filled, filled + spans[child]
        middle = sum(starts[i] + offsets[i] for i in card.children[:1] + card.children[-1:]) / 2
        offsets[place] = max(middle, half)
        spans[place] = offsets[place] + max(filled - middle, half)
        for child in card.children:
            starts[child] += offsets[place] - middle
    for place, card in enumerate(cards):
        for child in card.children:
            starts[child] += starts[place]
    return [start + offset for start, offset in zip(starts, offsets, strict=True)], spans[0]


def _rows(cards: list[Card], xs: list[float]) -> tuple[list[float], list[tuple[float, float]]]:
    """Each card's top, and the heights between which the branches below it curve."""
    generations = [[0]]
    while below := [child for place in generations[-1] for child in cards[place].children]:
        generations.append(below)
    ends = [card for card in cards if not card.children]
    tops, curves, top = [0.0] * len(cards), [(0.0, 0.0)] * len(cards), 0.0
    for depth, generation in enumerate(generations[:-1]):
        inner = [place for place in generation if cards[place].children]
        start = top + max(cards[place].height for place in inner)
        reach = max(abs(xs[cards[place].children[0]] - xs[place]) for place in inner)
        stop = start + DROP + min(reach / 12, 4 * DROP)
        for place in inner:
            tops[place], curves[place] = top, (start, stop)
        labelled = ends if depth == len(generations) - 2 else [cards[i] for i in generations[depth + 1]]
        top = stop + max(map(_label_height, labelled))
    return [tops[place] if card.children else top for place, card in enumerate(cards)], curves


def _branches(cards: list[Card], xs: list[float], tops: list[float], curves: list) -> Iterator[str]:
    for place, card in enumerate(cards):
        start, stop = curves[place]
        x = xs[place] - TRUNK * sum(cards[i].share for i in card.children) / 2
        for i in card.children:
            thickness, middle = TRUNK * cards[i].share, (start + stop) / 2
            source, x = x + thickness / 2, x + thickness
            path = (
                f"M{source:.1f} {tops[place] + card.height:.1f}V{start:.1f}"
                f"C{source:.1f} {middle:.1f} {xs[i]:.1f} {middle:.1f} {xs[i]:.1f} {stop:.1f}V{tops[i]:.1f}"
            )
            dashes = "" if thickness else ' stroke-dasharray="4 3"'
            stroke = f'stroke="{cards[i].colour}" stroke-width="{max(thickness, 1.5):.1f}"'
            yield f'<path d="{path}" {stroke}{dashes}/>'


def _pill(lines: list[str], width: float, top: float) -> Iterator[str]:
    yield _box(-width / 2, top, width, LABEL_LINE * len(lines) + 5, 9, WHITE, f' stroke="{LINE}"')
    for i, line in enumerate(lines, 1):
        yield _text(0, top + LABEL_LINE * i - 0.5, line, LABEL, ' text-anchor="middle"')


def _card(card: Card, is_folded: bool) -> Iterator[str]:
    """Around the middle of its top edge."""
    width, soft = card.width, f' fill="{SOFT_INK}"'
    left, y = PAD - width / 2, PAD - 4
    outline = LINE if card.fill == WHITE else card.colour
    dashes = "" if card.share else ' stroke-dasharray="4 3"'
    yield f"<title>{escape(card.tip, quote=False)}</title>"
    yield _box(
        -width / 2, 0, width, card.height, 7, card.fill, f' stroke="{outline}" stroke-width="1.2"{dashes}'
    )
    if card.share:
        yield _text(width / 2 - 6, 13, str(card.node), TAG, soft + ' text-anchor="end"')
    for line in card.head:
        y += HEAD_LINE
        yield _text(left, y - 1, line, HEAD, ' font-weight="bold"')
    if card.bar:
        x, room = left, width - 2 * PAD
        yield _box(x, y + 5, room, 6, 0, INK, ' fill-opacity="0.08"')
        for share, colour in card.bar:
            yield _box(x, y + 5, room * share, 6, 0, colour)
            x += room * share
        y += BAR
    for line in card.notes:
        y += NOTE_LINE
        yield _text(left, y - 1, line, NOTE, soft)
    if is_folded:
        more = f"+ {counted(card.n_leaves, 'leaf', 'leaves')}"
        yield from _pill([more], width_of(more, LABEL) + 14, card.height - 3)


def _heading(deck: Deck, room: float) -> tuple[list[str], float]:
    parts, y = [], 0.0
    for line in wrapped(title(deck.tree), 16 * BOLD, room, 3):
        y += 20
        parts.append(_text(0, y - 6, line, 16, ' font-weight="bold"'))
    parts.append(_text(0, y + 12, size(deck.tree), 12, f' fill="{SOFT_INK}"'))
    x, y = 0.0, y + 34
    for name, colour in deck.palette.legend:
        (line,) = wrapped(name, 12, 240, 1)
        if x + width_of(line, 12) + 16 > room:
            x, y = 0, y + 18
        parts += [_box(x, y - 10, 11, 11, 3, colour), _text(x + 16, y, line, 12)]
        x += width_of(line, 12) + 30
    return parts, y + 18


def tree_svg(tree: FittedTree, max_leaves: int | None = None) -> str:
    deck = Deck(tree)
    cards = deck.opened(max_leaves)
    xs, span = _centres(cards)
    tops, curves = _rows(cards, xs)
    room = max(span, _LEAST_WIDTH)
    heading, head_height = _heading(deck, room)
    bottom = max(top + card.height + 16 * deck.is_folded(card) for top, card in zip(tops, cards, strict=True))
    width, height = round(room + 2 * _MARGIN), round(head_height + bottom + 2 * _MARGIN)
    label_tops = {i: curves[place][1] for place, card in enumerate(cards) for i in card.children}
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" font-family="{FONTS}" fill="{INK}" role="img">',
        f"<title>{escape(title(tree), quote=False)}</title>",
        _box(-_MARGIN, -_MARGIN, width, height, 0, WHITE),
        *heading,
        f'<g transform="translate({(room - span) / 2:.1f} {head_height})">',
        '<g fill="none" opacity="0.55">',
        *_branches(cards, xs, tops, curves),
        "</g>",
    ]
    for place, card in enumerate(cards):
        label = _pill(card.label, card.label_width, label_tops[place] - tops[place]) if card.label else ()
        drawn = "".join([*_card(card, deck.is_folded(card)), *label])
        parts.append(f'<g transform="translate({xs[place]:.1f} {tops[place]:.1f})">{drawn}</g>')
    return "\n".join([*parts, "</g>", "</svg>", ""])
