"""Colours that stay apart under the common kinds of colour blindness."""

from functools import lru_cache

import numpy as np

from sparktree.export.outcomes import Outcomes

# Okabe and Ito's palette, then three of Paul Tol's "muted" one.
_HUES = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933"),
)
_LOW, _MIDDLE, _HIGH = "#0072b2", "#b4bac2", "#d55e00"
BLUE, ORANGE = _HUES[:2]
GREY, WHITE = "#9aa1ab", "#ffffff"
INK, SOFT_INK, LINE = "#1c2430", "#525c6b", "#c5cbd3"


@lru_cache(maxsize=4096)
def mixed(start: str, end: str, percent: int) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * percent / 100) for a, b in pairs).hex()


class ClassPalette:
    """The commonest classes have a hue each, and the rest share grey."""

    def __init__(self, outcomes: Outcomes, answers: np.ndarray) -> None:
        self.outcomes, names = outcomes, outcomes.class_names
        commonest = np.argsort(-outcomes.raw_counts[0], kind="stable")[: len(_HUES)]
        # Of two classes, the rarer is mostly the event of interest, so it gets the warm colour.
        self.named = commonest if len(names) == 2 else np.sort(commonest)
        self.legend = [(names[k], hue) for k, hue in zip(self.named, _HUES, strict=False)]
        if len(names) > len(_HUES):
            self.legend.append((f"other classes ({len(names) - len(_HUES):,})", GREY))
        self.hues = dict(zip(self.named.tolist(), _HUES, strict=False))
        self.bars = self.folded(answers).round(3).tolist()

    def folded(self, table: np.ndarray) -> np.ndarray:
        """[:, class] as [:, entry of the legend]."""
        rest = np.delete(table, self.named, axis=1).sum(axis=1)
        return np.column_stack([table[:, self.named], rest])[:, : len(self.legend)]

    def colour(self, node: int) -> str:
        return self.hues.get(self.outcomes.decisions[node], GREY)

    def tint(self, node: int) -> str:
        """Stronger as the node is surer."""
        return mixed(WHITE, self.colour(node), round(4 + 26 * self.outcomes.values[node] ** 3))

    def bar(self, node: int) -> list[tuple[float, str]]:
        return [(share, hue) for share, (_, hue) in zip(self.bars[node], self.legend, strict=True) if share]


class ValuePalette:
    """Blue below the overall mean and red above it."""

    def __init__(self, outcomes: Outcomes) -> None:
        self.values = outcomes.values
        self.low, self.mean, self.high = self.values.min(), self.values[0], self.values.max()
        stops = (("lowest", self.low, _LOW), ("mean", self.mean, _MIDDLE), ("highest", self.high, _HIGH))
        self.legend = [(f"{name} {outcomes.value_text(value)}", hue) for name, value, hue in stops]

    def colour(self, node: int) -> str:
        return self.colour_of(self.values[node])

    def colour_of(self, value: float) -> str:
        end, hue = (self.low, _LOW) if value < self.mean else (self.high, _HIGH)
        reach = abs(value - self.mean) / (abs(end - self.mean) or 1)
        return mixed(_MIDDLE, hue, round(100 * min(reach, 1) ** 0.7))

    def tint(self, node: int) -> str:
        return mixed(WHITE, self.colour(node), 26)

    def bar(self, node: int) -> list[tuple[float, str]]:
        """From the lowest prediction in the tree to the highest."""
        share = (self.values[node] - self.low) / (self.high - self.low or 1)
        return [(round(0.03 + 0.97 * float(share), 3), self.colour(node))]
