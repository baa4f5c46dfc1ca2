"""Spark expressions that take a row through a tree's steps, and blend the answers of a divided row."""

from collections.abc import Callable, Mapping
from math import ceil, sqrt

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

from sparktree.spark.scoring_constants import let, literal, with_arrays
from sparktree.spark.scoring_inputs import Row
from sparktree.spark.scoring_steps import MISSING, N_EXITS, Steps
from sparktree.tree.fitted import WEIGHT_TIE, FittedTree


def _step_of(at: Column, steps: Steps) -> Column:
    step = F.shiftright(at, steps.place_bits)
    return step if steps.entries.dtype == np.int32 else step.cast("int")


def end_of(at: Column, steps: Steps) -> Column:
    return _step_of(at, steps) - len(steps)


def take_step(
    at: Column, row: Row, steps: Steps, arrays: Mapping[str, Column] | Column, start: int, stop: int
) -> Column:
    """`arrays` are `steps.arrays(start, stop)`. A row that is past those steps stays where it is."""
    index, place = _step_of(at, steps) - start, at.bitwiseAND((1 << steps.place_bits) - 1).cast("int")
    value = F.nanvl(row.at(place), F.lit(None))  # Spark puts NaN above every number
    side = F.coalesce((value > F.get(arrays["thresholds"], index)).cast("int"), F.lit(MISSING))
    following = F.get(arrays["exits"], index * N_EXITS + side)
    return F.when(at < stop << steps.place_bits, following).otherwise(at)


def _repeat(times: int, start: Column, change: Callable[[Column], Column]) -> Column:
    return F.aggregate(F.array_repeat(F.lit(0), times), start, lambda state, _: change(state))


def _loop(start: Column, row: Row, steps: Steps, arrays: Column) -> Column:
    """Spark's loops cannot break, so an outer one skips the inner one once the row has ended."""
    side, stop = ceil(sqrt(steps.longest)), len(steps) << steps.place_bits

    def unless_ended(at: Column, change: Callable[[Column], Column]) -> Column:
        return F.when(at < stop, _repeat(side, at, change)).otherwise(at)

    def step(at: Column) -> Column:
        return take_step(at, row.held_in(arrays), steps, arrays, 0, len(steps))

    return unless_ended(start, lambda at: unless_ended(at, step))


def take_all_steps(at: Column, row: Row, steps: Steps) -> Column:
    """A turn of this loop costs about three times as much as `take_step` in a projection of its own."""
    end = with_arrays(row.columns, steps.arrays(), lambda arrays: _loop(at, row, steps, arrays))
    return F.when(at < len(steps) << steps.place_bits, end).otherwise(at)


def blend_arrays(tree: FittedTree, steps: Steps) -> dict[str, np.ndarray]:
    links = {name: tree.forest.nodes[name] for name in ("first_child", "n_children", "share")}
    return links | steps.arrays() | {"entries": steps.entries, "answers": tree.answers}


def blend(node: Column, row: Row, tree: FittedTree, steps: Steps) -> Column:
    """The answer of a row divided at `node`. Each round shares out the parts that are still divided."""
    n_nodes = len(tree.forest)

    def part(end: Column, fraction: Column) -> Column:
        return F.struct(end.alias("end"), fraction.alias("fraction"))

    def state(divided: Column, total: Column) -> Column:
        return F.struct(divided.alias("divided"), total.alias("total"))

    def run(arrays: Column) -> Column:
        def share_out(whole: Column) -> Column:
            first = arrays["first_child"][whole["end"] - n_nodes]
            return F.transform(
                F.sequence(first, first + arrays["n_children"][whole["end"] - n_nodes] - 1),
                lambda child: part(
                    end_of(_loop(arrays["entries"][child], row, steps, arrays), steps),
                    whole["fraction"] * arrays["share"][child],
                ),
            )

        def add(total: Column, each: Column) -> Column:
            return F.zip_with(total, arrays["answers"][each["end"]], lambda a, b: a + b * each["fraction"])

        def settle(parts: Column, total: Column) -> Column:
            stopped = F.filter(parts, lambda each: each["end"] < n_nodes)
            return state(
                F.filter(parts, lambda each: each["end"] >= n_nodes), F.aggregate(stopped, total, add)
            )

        def one_round(now: Column) -> Column:
            parts = F.flatten(F.transform(now["divided"], share_out))
            following = let(parts, lambda shared: settle(shared, now["total"]))
            return F.when(F.size(now["divided"]) == 0, now).otherwise(following)

        start = state(F.array(part(node + n_nodes, F.lit(1.0))), literal(np.zeros(len(tree.classes))))
        return _repeat(tree.depth, start, one_round)["total"]

    return with_arrays(row.columns, blend_arrays(tree, steps), run)


def decide(probabilities: Column, tree: FittedTree) -> Column:
    """`FittedTree.decide` for C4.5, which alone blends."""

    def ratio(p: Column, threshold: Column) -> Column:
        return F.when(threshold > 0, p / threshold).when(p > 0, float("inf")).otherwise(0.0)

    def first_best(scores: Column, tolerance: float) -> Column:
        is_best = let(
            F.array_max(scores) - tolerance, lambda bar: F.transform(scores, lambda each: each >= bar)
        )
        return F.array_position(is_best, True).cast("int") - 1

    if tree.thresholds is None:
        return first_best(probabilities, WEIGHT_TIE)
    return first_best(F.zip_with(probabilities, literal(np.array(tree.thresholds)), ratio), 0)
