"""The tutorial's commands print what it says they do."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from math import log2
from pathlib import Path

import pandas as pd
import pytest

from sparktree import C45Classifier, explain

PROJECT = Path(__file__).parents[2]
PAGE = (PROJECT / "docs" / "tutorial.md").read_text("utf-8")
DAYS = pd.read_csv(PROJECT / "examples" / "days.csv")


@pytest.fixture(autouse=True)
def in_a_copy_of_the_project(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_the_commands_print_what_the_page_shows():
    sessions = re.findall(r"```console\n\$ sparktree (.*?)\n(.*?)```", PAGE, re.DOTALL)

    assert len(sessions) == 2
    for command, shown in sessions:
        words = [sys.executable, "-X", "utf8", "-m", "sparktree", *shlex.split(command)]
        assert subprocess.run(words, capture_output=True, check=True, encoding="utf-8").stdout == shown


def test_the_python_prints_what_the_page_shows():
    code = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE, re.DOTALL))
    code = re.sub(r"\n\n(?!>>>|\Z)", "\n<BLANKLINE>\n", code)
    examples = doctest.DocTestParser().get_doctest(code, {}, "tutorial", None, 0)

    with pd.option_context("display.unicode.east_asian_width", False):  # the page sets it
        result = doctest.DocTestRunner().run(examples)

    assert result.attempted > 5 and not result.failed


def test_the_table_on_the_page_is_the_file():
    for name, column in DAYS.items():
        assert f"| {name} | {' | '.join(map(str, column))} |" in PAGE


def test_c45_settles_the_tie_at_node_2_by_the_number_of_cuts():
    model = C45Classifier(labelCol="早起き").fit(DAYS)

    table = explain(DAYS, model, node=2).set_index("split")

    tied = table.loc[["帰宅時間 <= 19", "就寝時間 <= 23"]]
    assert list(tied.information_gain) == pytest.approx([0.320, 0.320], abs=5e-4)
    assert list(tied.chosen) == ["", "winner"]
    assert list(tied.mdl_penalty) == pytest.approx([log2(3) / 9, log2(2) / 9])
