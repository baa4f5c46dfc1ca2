"""The judges earn their say by matching J48 and rpart."""

import pytest

from tests.judges.compare import assert_same_tree
from tests.judges.recorded import CASES, RecordedCase
from tests.judges.verdict import judge_of


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_judge_builds_the_recorded_tree(path):
    case = RecordedCase(path)

    case.check(judge_of(case.estimator, case.train, case.params))


@pytest.mark.parametrize(
    ("change", "key"), [({"counts": [1, 2.001]}, "counts"), ({"feature": "z", "threshold": 1}, "feature")]
)
def test_a_difference_is_reported_with_its_path(change, key):
    def stump(right):
        return {
            "feature": "x",
            "threshold": 2.5,
            "children": [{"counts": [3, 0]}, {"counts": [1, 2]} | right],
        }

    with pytest.raises(AssertionError, match=rf"differ in {key}.* at root / x > 2\.5"):
        assert_same_tree(stump(change), stump({}))
