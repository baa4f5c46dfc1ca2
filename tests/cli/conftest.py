import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from sparktree.cli.main import main

PENGUINS = Path(__file__).parents[2] / "data" / "penguins.csv"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def summary(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = Result(main(list(map(str, arguments))), *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run


@pytest.fixture
def on_spark(spark):
    """The flags that send even a small table to the shared session."""
    return ["--master", spark.sparkContext.master]


@pytest.fixture(params=["memory", "spark"])
def engine(request):
    return request.getfixturevalue("on_spark") if request.param == "spark" else []


@pytest.fixture(scope="session")
def penguins():
    return PENGUINS


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli") / "model"
    assert main(["train", str(PENGUINS), "--label", "species", "--model", str(folder)]) == 0
    return folder
