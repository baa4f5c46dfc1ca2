"""The estimators build the brute-force tree, in memory, by counting and by hand-off."""

import pytest

from tests.judges.random_cases import TOPICS, c45_case, cart_case
from tests.judges.recorded import CASES, RecordedCase
from tests.judges.verdict import fit
from tests.learn.ways import COUNTED, CRAMPED, EVERY_WAY, IN_MEMORY, to_spark

MIXTURES = [
    ("surrogates", "costs", "validation"),
    ("learn", "validation"),
    ("learn", "monotone"),
    ("monotone", "costs"),
    ("monotone", "validation"),
    ("validation", "leaves"),
]


def seeds(quick, total):
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, total))]


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_tree_is_the_one_recorded_from_j48_or_rpart(path):
    case = RecordedCase(path)

    for way in (IN_MEMORY, COUNTED):
        case.check(fit(case.estimator, case.train, case.params, **way))


@pytest.mark.parametrize("seed", seeds(8, 30))
@pytest.mark.parametrize("topic", TOPICS)
def test_cart_is_the_brute_force_tree(topic, seed):
    cart_case(seed, topic).check(*EVERY_WAY)


@pytest.mark.parametrize("seed", seeds(2, 10))
@pytest.mark.parametrize("topics", MIXTURES, ids="+".join)
def test_cart_options_combine(topics, seed):
    cart_case(seed, *topics).check(*EVERY_WAY)


@pytest.mark.parametrize("seed", seeds(35, 120))
def test_c45_is_the_brute_force_tree(seed):
    c45_case(seed).check(*EVERY_WAY)


def test_the_c45_cases_raise_subtrees_with_and_without_unknown_values():
    raising = [case for case in map(c45_case, range(35)) if case.judge().n_raises]

    assert {case.frame.isna().any(axis=None) for case in raising} == {True, False}


@pytest.mark.parametrize("seed", seeds(1, 4))
@pytest.mark.parametrize("topic", ["plain", "surrogates", "learn", "monotone"])
def test_cart_is_exact_when_bins_hold_many_values_and_memory_is_short(topic, seed):
    cart_case(seed, topic, n_rows=1200).check(IN_MEMORY, CRAMPED)


@pytest.mark.parametrize("seed", seeds(2, 8))
def test_c45_is_exact_when_bins_hold_many_values_and_memory_is_short(seed):
    c45_case(seed, n_rows=1500).check(IN_MEMORY, CRAMPED)


@pytest.mark.parametrize(
    ("case", "way"),
    [
        (c45_case(23), {"maxLocalRows": 20}),
        pytest.param(c45_case(1), {"maxLocalRows": 40, "stagingDir": "cache"}, marks=pytest.mark.slow),
        pytest.param(
            cart_case(2, "surrogates", "costs", "validation"), {"maxLocalRows": 40}, marks=pytest.mark.slow
        ),
        pytest.param(
            cart_case(0, "learn"), {"maxLocalRows": 0, "stagingDir": "cache"}, marks=pytest.mark.slow
        ),
        pytest.param(cart_case(3, "monotone"), {"maxLocalRows": 0}, marks=pytest.mark.slow),
    ],
)
def test_spark_builds_the_brute_force_tree(spark, case, way):
    case.check({"data": to_spark(spark, case.frame, 3)} | way)
