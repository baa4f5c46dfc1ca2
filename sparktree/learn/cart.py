"""A CART fit: grow the tree beside those that validate it, choose its size, and prune."""

from dataclasses import replace
from math import ceil

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import Scoring
from sparktree.errors import ParameterError
from sparktree.learn import notes
from sparktree.learn.cart_growth import CartGrowth
from sparktree.learn.complexity import CpTable, cp_table, prune
from sparktree.learn.describe import Grown
from sparktree.learn.grower import Grower, plant
from sparktree.learn.objective import Classification, Objective, Regression
from sparktree.learn.settings import Settings
from sparktree.learn.surrogates import Surrogates
from sparktree.learn.training_set import TrainingSet
from sparktree.learn.validation import Validation, count_held_out
from sparktree.tree.columns import find_column
from sparktree.tree.fitted import ROOT, TIE, FittedTree, Summary
from sparktree.tree.forest import Forest

ALL_ROWS = -1
_CROSS_VALIDATED_ROWS = 100_000  # above this, one held-out fifth is steady enough
_MANY_LEVELS, _ROWS_PER_LEVEL = 32, 1000  # a column past the first and short of the second may only fit noise
_MOST_TRIALS = 3
_TAIL_ROWS = 100


def draws_folds(settings: Settings) -> bool:
    is_automatic = settings.algorithm == "cart" and settings.cp == "auto" and settings.pruning != "none"
    return is_automatic and not (settings.fold_col or settings.validation_indicator_col)


def growth_of(
    data: TrainingSet, settings: Settings, forest: Forest, allowed: ndarray, cp: float | None, whole: ndarray
) -> CartGrowth:
    """For the trees of `forest`. `whole` is the totals of all rows."""
    objective: Objective = Regression()
    if data.n_classes:
        objective = Classification.of(data.label, whole[: data.n_classes], settings)
    everything = Forest.empty(len(whole))
    everything.add_leaves(1)
    everything.totals[0] = whole
    risk = objective.risks(everything.totals, objective.answers(everything, ROOT))
    roots = forest.roots()
    units = risk * (objective.weights(forest.totals[roots]) / objective.weights(everything.totals))
    directions, learns = _directions(data, settings), settings.missing == "learn"
    least = settings.min_instances_per_node
    least = max(ceil(round(least * data.n_rows, 6) if least < 1 else least), 1)
    # A held-out row may lack a value, or a level, that none of the node's own rows lack.
    may_lack = data.survey.has_missing[:-1] | (data.n_levels > 0)
    eager = may_lack[:, None] & (forest.nodes["held_out"][roots] != ALL_ROWS) | (cp is None)
    return CartGrowth(
        objective,
        Scoring(objective.criterion, data.n_classes, float(least), learns),
        Surrogates(objective, 0 if learns else settings.max_surrogates, allowed & (directions == 0)[:, None]),
        min_split=max(settings.min_instances_per_split, 2 * least),
        max_depth=np.inf if settings.max_depth is None else settings.max_depth,
        cp=cp,
        units=units,
        allowed=allowed,
        directions=directions,
        eager=eager,
    )


def _directions(data: TrainingSet, settings: Settings) -> ndarray:
    directions, names = np.zeros(len(data.features), np.int64), [feature.name for feature in data.features]
    for name, direction in (settings.monotone_constraints or {}).items():
        index = find_column(name, names, "feature")
        directions[index] = direction
        if direction and data.features[index].is_nominal:
            raise ParameterError(
                f"monotoneConstraints names {name!r}, whose levels have no order. Take it out."
            )
    if directions.any() and data.n_classes > 2:
        raise ParameterError(
            f"monotoneConstraints needs a regression or two classes, "
            f"but {data.label.column!r} has {data.n_classes}."
        )
    return directions


class CartFit:
    def __init__(self, grower: Grower, data: TrainingSet, settings: Settings) -> None:
        self.grower, self.data, self.settings = grower, data, settings
        self.prunes = settings.pruning != "none"
        self.is_automatic = self.prunes and settings.cp == "auto"
        lowest_cp = np.clip(1 / data.n_rows, 1e-7, 1e-5) if settings.cp == "auto" else settings.cp
        self.cp = float(lowest_cp) if self.prunes else 0.0
        self.notes: list[str] = []
        _directions(data, settings)  # refuses bad constraints before any pass

    def fit(self) -> Grown:
        folds = self._folds()
        allowed = (
            self._useful_features(folds) if self.is_automatic else np.ones(len(self.data.features), bool)
        )
        forest, growth = self._grow([ALL_ROWS, *folds], np.tile(allowed[:, None], 1 + len(folds)))
        table = cp_table(forest, 0, growth.objective, growth.units, self.cp)
        columns, chosen = table._asdict(), len(table.cp) - 1
        if folds:
            roots = forest.roots()[1:]
            held = count_held_out(self.grower.source, forest, roots, growth.objective)
            validation = Validation(forest, roots, growth.objective, held, table.probes)
            unit = validation.error_under(growth.objective.answers(forest, ROOT)[0]) or 1.0
            columns |= {"xerror": validation.errors / unit, "xstd": validation.deviations / unit}
            mean_weight = growth.objective.weights(forest.totals[:1])[0] / self.data.n_rows
            chosen = validation.choose(unit, mean_weight) if self.is_automatic else chosen
        if self.settings.max_leaves:
            chosen = min(chosen, int(np.searchsorted(table.nsplit, self.settings.max_leaves)) - 1)
        if chosen < len(table.cp) - 1:
            forest.make_leaves(np.flatnonzero(forest.nodes["strength"] <= table.cp[chosen] + TIE))
        forest = forest.extract(ROOT)
        growth.surrogates.find_postponed(self.grower, forest)
        forest = forest.extract(ROOT)
        if len(forest) == 1:
            self.notes.append(
                notes.why_one_cart_leaf(growth, forest, table, self.settings, self.is_automatic)
            )
        return self._fitted(growth, forest, table, columns, chosen)

    def _folds(self) -> list[int]:
        codebook, n_rows = self.data.codebook, self.data.n_rows
        if codebook.roles.validation:
            return [codebook.codes[codebook.roles.validation][True]]
        if codebook.roles.fold:
            return list(codebook.codes[codebook.roles.fold].values())
        if not self.is_automatic:
            return []
        self.grower.source.deal_folds(10 if n_rows <= _CROSS_VALIDATED_ROWS else 5, self.settings.seed)
        return list(range(10)) if n_rows <= _CROSS_VALIDATED_ROWS else [0]

    def _grow(self, held_out: list[int], allowed: ndarray, idle: int = 0) -> tuple[Forest, CartGrowth]:
        """Pruned at the lowest cp. The first tree has all the rows; the first `idle` are left as roots."""
        forest = plant(self.grower.source, self.data.n_totals, held_out)
        roots, cp = forest.roots(), self.cp if self.prunes else None
        is_empty = forest.nodes["rows"] == 0  # a fold took every row of a tiny table
        forest.totals[is_empty] = forest.totals[0]
        growth = growth_of(self.data, self.settings, forest, allowed, cp, forest.totals[0])
        purpose = "Trying the fit without columns of many levels" if idle else "Growing"
        self.grower.descend(forest, growth.still_open(forest, roots[idle:]), growth, purpose)
        prune(forest, roots, growth.objective, growth.units, cp)
        return forest.extract(roots), growth

    def _useful_features(self, folds: list[int]) -> ndarray:
        """A column with few rows for each level wins splits by chance, and hides the real ones below them.

        Pruning cannot undo that, so the folds are also grown without such columns, the widest first.
        """
        n_levels = self.data.n_levels
        widths = np.unique(
            n_levels[(n_levels > _MANY_LEVELS) & (n_levels * _ROWS_PER_LEVEL > self.data.n_rows)]
        )[::-1]
        limits = [np.inf, *widths[: _MOST_TRIALS - 1], *widths[_MOST_TRIALS - 1 :][-1:]]
        trials = [n_levels < limit for limit in limits if (n_levels < limit).any()]
        if len(trials) == 1:
            return trials[0]
        allowed = np.column_stack([trials[0], *np.repeat(trials, len(folds), axis=0)])
        forest, growth = self._grow([ALL_ROWS, *folds * len(trials)], allowed, idle=1)
        roots, probes = forest.roots()[1:], np.r_[np.inf, np.geomspace(1, self.cp, 200)]
        held = count_held_out(self.grower.source, forest, roots, growth.objective)
        curves = [
            Validation(forest, own, growth.objective, held, probes).errors
            for own in np.split(roots, len(trials))
        ]
        errors = np.min(curves, axis=1) / (curves[0][0] or 1)
        best = int((errors <= errors.min() + TIE).argmax())
        if best:
            self.notes.append(notes.left_out_by_validation(self.data, trials[best], errors[0], errors[best]))
        return trials[best]

    def _fitted(
        self, growth: CartGrowth, grown: Forest, table: CpTable, columns: dict[str, ndarray], chosen: int
    ) -> Grown:
        forest, objective, data = grown.copy(), growth.objective, self.data
        answers = objective.answers(forest, np.arange(len(forest)))
        root_impurity = float(objective.impurities(forest.totals[:1])[0]) or 1.0
        forest.nodes["gain"] /= root_impurity
        if not data.n_classes:
            forest.totals[:, 2] = np.sqrt(forest.totals[:, 2] / forest.totals[:, 0])
            forest.totals[:, 1:2] = answers
            forest.totals[:, 1:] = np.ldexp(forest.totals[:, 1:], data.codebook.label_exponent)
            answers = forest.totals[:, 1:2].copy()
        # Past the chosen row the table serves only to draw a curve.
        tail = np.geomspace(1, max(len(table.cp) - 1 - chosen, 1), _TAIL_ROWS).round().astype(int) + chosen
        shown = np.unique(np.r_[: chosen + 1, tail.clip(max=len(table.cp) - 1)])
        if len(table.cp) - 1 - chosen <= _TAIL_ROWS:
            shown = np.arange(len(table.cp))
        tree = FittedTree(
            "cart", data.features, data.label, forest, answers, Summary(0, notes=tuple(self.notes))
        )
        is_pruned = self.prunes or chosen < len(table.cp) - 1
        tree = replace(
            tree,
            losses=objective.losses,
            cp=float(table.cp[chosen]) if is_pruned else None,
            cp_columns={name: column[shown] for name, column in columns.items()},
        )
        return Grown(tree, growth, grown, root_impurity)
