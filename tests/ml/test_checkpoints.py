import logging
from contextlib import contextmanager

import pytest

from sparktree import ParameterError
from tests.ml.tables import KINDS, customers, estimator_of, splits_of, to_spark

ROWS = customers(2000)


@contextmanager
def interrupted_at(words):
    """Stop the fit, as Ctrl-C would, when its progress says `words`."""

    def interrupt(record):
        if words in record.getMessage():
            raise KeyboardInterrupt

    log = logging.getLogger("sparktree")
    level = log.level
    log.setLevel(logging.INFO)
    log.addFilter(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        log.removeFilter(interrupt)
        log.setLevel(level)


def resumable(kind, folder, **params):
    return estimator_of(kind, **{"maxDepth": 4, "maxLocalRows": 0, "checkpointDir": folder} | params)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_resumes_on_another_partitioning(kind, spark, tmp_path, caplog):
    (tmp_path / "mine.txt").touch()
    with interrupted_at("depth 2"):
        resumable(kind, tmp_path).fit(to_spark(spark, ROWS))

    with caplog.at_level(logging.INFO, "sparktree"):
        model = resumable(kind, tmp_path).fit(to_spark(spark, ROWS[::-1]).repartition(3))

    assert "Resuming" in caplog.text
    assert splits_of(model.tree) == splits_of(estimator_of(kind, maxDepth=4).fit(ROWS).tree)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_a_checkpoint_from_other_data_or_parameters_is_refused_and_kept(spark, tmp_path):
    table, changed = to_spark(spark, ROWS), ROWS.copy()
    changed.loc[1234, "spend"] += 0.01
    with interrupted_at("depth 1"):
        resumable("cart", tmp_path).fit(table)
    saved = {path: path.read_bytes() for path in tmp_path.iterdir()}

    with pytest.raises(ParameterError, match="other data or parameters"):
        resumable("cart", tmp_path).fit(to_spark(spark, changed))
    with pytest.raises(ParameterError, match="other data or parameters"):
        resumable("cart", tmp_path, impurity="entropy").fit(table)

    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == saved
