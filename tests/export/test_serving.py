import subprocess
import sys

import pandas as pd
import pytest

import sparktree
from sparktree import ModelError, Tree

SERVE = """
import sys
import pandas as pd
from sparktree import Tree

tree = Tree.load(sys.argv[1])
row = pd.DataFrame([{"age": 25, "plan": "free"}])
print(tree.predict(row)[0], tree.reasons(row)[0], sep="|")
str(tree), tree.rules(), tree.to_svg(), tree.to_html()
assert not [name for name in sys.modules if name.startswith(("pyspark", "py4j"))]
"""


def test_a_saved_model_is_served_and_shown_without_pyspark(tmp_path):
    rows = pd.DataFrame({"age": [20, 40] * 20, "plan": "free", "churned": ["yes", "no"] * 20})
    model = sparktree.CARTClassifier(labelCol="churned").fit(rows)
    model.write().save(str(tmp_path / "model"))
    assert Tree.load(tmp_path / "model") == model.tree
    done = subprocess.run([sys.executable, "-c", SERVE, tmp_path / "model"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "yes|age <= 30\n"), done.stderr


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(ModelError, match=tmp_path.name):
        Tree.load(tmp_path)
