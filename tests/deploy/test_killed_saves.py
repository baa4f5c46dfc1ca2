import subprocess
import sys
from pathlib import Path

import pytest

from sparktree import Tree, storage
from sparktree.ml.models import TreeModel
from tests.ml.tables import customers, estimator_of


def kill_at_every_step(model, folder):
    """The folders that the killed saves left, then that of the one that finished."""
    model.save(folder / "new")
    script = Path(__file__).with_name("killed_saves.py")
    subprocess.run([sys.executable, script, folder / "old", folder / "new", folder / "copies"], check=True)
    return sorted((folder / "copies").iterdir())


def test_a_save_killed_at_any_step_leaves_the_old_model_or_the_new(tmp_path):
    old, new = estimator_of("c45").fit(customers()), estimator_of("regression").fit(customers())
    old.write().withFiles({"report.html": "old"}).save(tmp_path / "old")

    is_new = []
    for folder in kill_at_every_step(new, tmp_path):
        found = TreeModel.load(folder)
        is_new.append(found.uid == new.uid)
        expected = new if is_new[-1] else old
        assert (found.tree, found.settings()) == (expected.tree, expected.settings())
        assert Tree.load(folder) == expected.tree
        assert (folder / "report.html").read_text() in ("old", "new")
        if is_new[-1]:
            assert Tree.load(folder / "previous") == old.tree

        old.write().overwrite().keepPrevious().save(folder)
        assert (Tree.load(folder), Tree.load(folder / "previous")) == (old.tree, expected.tree)
        assert {path.name for path in folder.iterdir()} <= {
            "metadata",
            "previous",
            "report.html",
            "tree.json",
        }
    assert is_new == sorted(is_new)
    assert is_new.count(False) > 5 and is_new.count(True) > 5


@pytest.mark.slow
def test_a_killed_first_save_does_not_block_the_next(tmp_path):
    model = estimator_of("cart").fit(customers())
    (tmp_path / "old").mkdir()

    folders = kill_at_every_step(model, tmp_path)

    unsaved = [folder for folder in folders if not storage.holds_model(folder)]
    assert 0 < len(unsaved) < len(folders)
    for folder in unsaved:
        model.save(folder)
    assert {Tree.load(folder) for folder in folders} == {model.tree}
