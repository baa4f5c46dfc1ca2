"""The command and the jobs as users start them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyspark
import pytest
from pyspark.find_spark_home import _find_spark_home

from sparktree import Tree
from tests.deploy.servers import connect_server

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "sparktree"]
SUBMIT = [Path(_find_spark_home(), "bin", "spark-submit"), "--master", "local[2]"]


@pytest.fixture
def run(tmp_path):
    def start(*arguments, code=0, **environment):
        done = subprocess.run(
            arguments, cwd=tmp_path, env=os.environ | environment, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return start


def test_the_demo_trains_predicts_and_evaluates_through_spark_submit(run, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    demo = ["--config", ROOT / "conf" / "demo.toml"]

    trained = run(
        *SUBMIT, ROOT / "jobs" / "train.py", *demo, "--master", "sc://ignored", "--summary", "s.json"
    )
    run(*SUBMIT, ROOT / "jobs" / "predict.py", *demo)
    run(*SUBMIT, ROOT / "jobs" / "evaluate.py", *demo, "--min", "accuracy=0.9999", code=3)

    assert "flipper_length_mm" in trained.stdout
    assert float(re.search(r"accuracy +([\d.]+)", trained.stdout)[1]) > 0.85
    assert " INFO " not in trained.stdout + trained.stderr
    assert json.loads((tmp_path / "s.json").read_text())["engine"] == "spark"
    assert len(pd.read_csv(tmp_path / "artifacts" / "penguins-predicted.csv")) == 344


def test_its_own_spark_is_silent_and_gives_the_tree_from_memory(run, penguins, model, tmp_path):
    flags = ["--label", "species", "--model", "m", "--partitions", "3", "--quiet"]

    done = run(*COMMAND, "train", penguins, *flags)

    assert done.stderr == ""
    assert Tree.load(tmp_path / "m") == Tree.load(model)
    assert [each.name for each in tmp_path.iterdir()] == ["m"]


def test_java_is_needed_only_for_spark_and_its_absence_gets_one_line(run, penguins):
    train = [*COMMAND, "train", penguins, "--label", "species", "--model", "m"]
    bare = {"PATH": "", "JAVA_HOME": "", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert "└─" in run(*train, **bare).stdout
    (line,) = run(*train, "--where", "year > 2007", code=1, **bare).stderr.splitlines()
    assert "Install Java 17" in line


@pytest.mark.skipif(pyspark.__version__ < "4", reason="pyspark ships a Connect server from 4.0 on")
def test_commands_run_through_spark_connect(run, penguins, model, tmp_path):
    with connect_server(tmp_path) as url:
        common = [penguins, "--model", tmp_path / "m", "--master", url]
        run(*COMMAND, "train", *common, "--label", "species", "--validate", penguins, "--summary", "s.json")
        run(*COMMAND, "predict", *common, "--output", tmp_path / "out")
        refused = run(*COMMAND, "predict", *common, "--output", tmp_path / "out", code=2)

    assert Tree.load(tmp_path / "m") == Tree.load(model)
    assert json.loads((tmp_path / "s.json").read_text())["metrics"]["rows"] == 344
    assert list(pd.read_parquet(tmp_path / "out")["prediction"]) == list(
        Tree.load(model).predict(pd.read_csv(penguins))
    )
    assert "cannot move files" in refused.stderr
