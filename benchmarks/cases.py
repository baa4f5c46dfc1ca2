"""The cases: a table, who is timed on it, and the targets."""

from dataclasses import dataclass

from benchmarks import contenders, fresh
from benchmarks.contenders import MASTER, Contender, Fit, c45, cart, mllib_tree, on_pandas, on_spark, unpruned
from benchmarks.tables import SHAPES
from benchmarks.targets import (
    FLAT_MEMORY,
    LOWER_LOSS,
    NO_TARGET,
    ONE_CORE,
    Target,
    costs_at_most,
    faster,
    within,
)

K, M = 1_000, 1_000_000


@dataclass(frozen=True)
class Row:
    work: str
    ours: Contender
    peer: Contender | None
    target: Target


@dataclass(frozen=True)
class Case:
    table: str
    n_rows: int
    rows: list[Row]


def _ours(fit: Fit, name: str = "sparktree") -> Contender:
    return on_spark(name, fit, is_ours=True)


def _mllib(depth: int = 10) -> Contender:
    return on_spark("MLlib", mllib_tree(depth))


def _against_mllib(table: str, n_rows: int, times: float, depth: int = 10, **params: object) -> Case:
    work = ", ".join([f"depth {depth}", *(f"`{name}={value}`" for name, value in params.items())])
    return Case(
        table, n_rows, [Row(work, _ours(cart(**unpruned(depth, **params))), _mllib(depth), faster(times))]
    )


def _cluster_path(n_rows: int, times: float, **params: object) -> Case:
    fit = contenders.not_a_plain_scan(cart(**unpruned(stagingDir="cache", **params)))
    work = ", ".join(["not a plain scan", "`stagingDir=cache`", *(f"`{k}={v}`" for k, v in params.items())])
    return Case("dense", n_rows, [Row(work, _ours(fit), _mllib(), faster(times))])


def _pandas() -> Case:
    ours = on_pandas("sparktree", cart(**unpruned()), is_ours=True)
    peers = [
        ("scikit-learn", contenders.scikit_learn, 50),
        ("YDF CART", contenders.ydf_cart, 20),
        ("one LightGBM tree", contenders.lightgbm_tree, 2),
        ("one XGBoost tree", contenders.xgboost_tree, 2),
    ]
    return Case(
        "dense", 2 * M, [Row("pandas", ours, on_pandas(name, fit), faster(x)) for name, fit, x in peers]
    )


def _j48() -> Case:
    j48 = Contender("J48, reading left out", contenders.j48, warms_up=False)
    ours = {"Spark": _ours(c45()), "pandas": on_pandas("sparktree", c45(), is_ours=True)}
    return Case(
        "dense", 200 * K, [Row(f"C4.5 defaults, {on}", each, j48, faster(20)) for on, each in ours.items()]
    )


def _large_c45() -> Case:
    ours = _ours(c45(minInstancesPerNode=500, maxMemoryInMB=128))
    work = "C4.5, `minInstancesPerNode=500`, `maxMemoryInMB=128`"
    return Case("dense", 5 * M, [Row(work, ours, _mllib(), costs_at_most(2))])


def _transform(depth: int, times: float) -> Case:
    ours, theirs = cart(**unpruned(depth)), mllib_tree(depth)
    rows = [
        Row(
            f"`transform`, depth {depth}, {written}",
            contenders.scoring("sparktree", ours, columns, is_ours=True),
            contenders.scoring("MLlib", theirs, columns),
            faster(times),
        )
        for written, columns in [("the prediction", "prediction"), ("every column", "*")]
    ]
    return Case("dense", 10 * M, rows)


def _default_cp() -> Case:
    default, chosen = contenders.default_and_chosen_cp()
    row = Row("defaults", _ours(default), _ours(chosen, "ours at the chosen `cp`"), costs_at_most(2.5))
    return Case("dense", 2 * M, [row])


def _surrogates() -> Case:
    five, none = _ours(cart(**unpruned(maxSurrogates=5))), _ours(cart(**unpruned()), "ours with none")
    return Case("mixed", 2 * M, [Row("five surrogates", five, none, costs_at_most(1.6))])


def _loss(table: str) -> Case:
    ours, peers = (
        _ours(cart()),
        [on_spark(f"MLlib, depth {depth}", mllib_tree(depth)) for depth in (5, 10, 20)],
    )
    return Case(table, 2 * M, [Row("defaults", ours, peer, LOWER_LOSS) for peer in peers])


def _growth() -> Case:
    large, small = fresh.small_heap("sparktree"), fresh.small_heap("ours on a tenth of the rows", shrink=10)
    work = "`maxMemoryInMB=128`, 2 GB heap"
    return Case("dense", 30 * M, [Row(work, large, small, each) for each in (costs_at_most(12), FLAT_MEMORY)])


def _first_fit() -> Case:
    rows = [
        Row(
            f"extra time of a first fit, {on}, {kernels}",
            fresh.first_fit(master, is_cached),
            None,
            within(most),
        )
        for on, master in [("Spark", MASTER), ("pandas", None)]
        for kernels, is_cached, most in [("no compiled kernels", False, 15), ("a later process", True, 2)]
    ]
    return Case("dense", 200 * K, rows)


CASES = {
    "dense": _against_mllib("dense", 2 * M, 4),
    "dense-deep": _against_mllib("dense", 2 * M, 12, depth=20),
    "dense-10m": _against_mllib("dense", 10 * M, 2, maxMemoryInMB=128),
    "dense-counted": _against_mllib("dense", 2 * M, 1.3, maxLocalRows=0),
    "mixed": _against_mllib("mixed", 2 * M, 4, maxSurrogates=5),
    "multiclass": _against_mllib("multiclass", 2 * M, 2.5),
    "regression": _against_mllib("regression", 2 * M, 2.5),
    "wide": _against_mllib("wide", 100 * K, 4),
    "noise": _against_mllib("noise", 2 * M, 1.5),
    "dense-10k": _against_mllib("dense", 10 * K, 4),
    "cluster-2m": _cluster_path(2 * M, 4),
    "cluster-10m": _cluster_path(10 * M, 2, maxMemoryInMB=128),
    "job": Case(
        "dense",
        10 * M,
        [Row("`spark-submit`, whole process", contenders.job(True), contenders.job(False), faster(3))],
    ),
    "pandas": _pandas(),
    "c45": _j48(),
    "c45-5m": _large_c45(),
    "transform-10": _transform(10, 3),
    "transform-20": _transform(20, 2),
    "scan": Case(
        "dense",
        10 * M,
        [
            Row(f"no model: {work}", contenders.scan(is_summed), None, NO_TARGET)
            for work, is_summed in [("the sum of the features", True), ("every column", False)]
        ],
    ),
    "default-cp": _default_cp(),
    "default-10k": Case("dense", 10 * K, [Row("defaults", _ours(cart()), None, within(3))]),
    "surrogates": _surrogates(),
    **{f"loss-{table}": _loss(table) for table in ("dense", "mixed", "regression")},
    **{
        f"shape-{shape}": _against_mllib(shape, 200 * K if shape == "sparse" else 2 * M, 1)
        for shape in SHAPES
    },
    "growth": _growth(),
    "first-fit": _first_fit(),
    "help": Case("", 0, [Row("`sparktree --help`", fresh.help_text(), None, within(0.3))]),
    "cores": Case(
        "dense", 2 * M, [Row("cores that Python keeps busy in `local[1]`", fresh.one_core(), None, ONE_CORE)]
    ),
}
