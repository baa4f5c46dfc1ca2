"""The claims of docs/flights.md, on the real data."""

import pytest

from examples import flights

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(spark, tmp_path_factory):
    return flights.compare(spark, tmp_path_factory.mktemp("flights"))


def test_the_default_matches_the_best_of_mllibs_depths(results):
    mllib = results.filter(like="MLlib", axis=0)

    assert results.AUC["default"] >= max(mllib.AUC.max(), 0.629)
    assert results.Brier["default"] <= min(mllib.Brier.min(), 0.168)


def test_a_column_of_4000_tail_numbers_costs_next_to_nothing_and_is_named(results):
    assert results.AUC["with tailnum"] >= results.AUC["default"] - 0.01
    assert "'tailnum'" in results.notes["with tailnum"]


def test_validating_on_later_months_beats_the_constant_where_random_rows_do_not(results):
    assert results.Brier["calendar, months 8-9 held out"] < results.Brier["constant"]
    assert results.Brier["calendar, random rows held out"] > results.Brier["constant"]
