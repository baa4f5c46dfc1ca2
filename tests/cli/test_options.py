import logging
import queue
import subprocess
import sys
from pathlib import Path

import pytest

from sparktree.cli import console
from sparktree.cli.options import OPTIONS
from sparktree.cli.parsing import parse

ROOT = Path(__file__).parents[2]
TRAIN = ["train", "d.csv", "--label", "y", "--model", "m"]


def modules_after(*arguments):
    script = "import sys; from sparktree.cli.main import main; print(main(sys.argv[1:]), *sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, encoding="utf-8")
    code, *modules = done.stdout.splitlines()[-1].split()
    assert code == "0", done.stderr
    return set(modules)


def test_help_imports_nothing_heavy():
    assert not modules_after("train", "--help") & {"numpy", "pandas", "pyarrow", "pyspark", "numba"}


def test_show_imports_no_pyspark(model):
    assert "pyspark" not in modules_after("show", str(model))


def test_flags_override_a_commands_table_which_overrides_the_top(tmp_path):
    config = tmp_path / "job.toml"
    config.write_text(
        'data = "all.csv"\nmodel = "m"\nlabel = "y"\noutput = "out"\nexclude = ["a"]\n'
        "conf.spark.sql.ansi.enabled = false\n"
        '[train]\ndata = "train.csv"\nparam = {maxDepth = 3, seed = 1}\n[predict]\ndata = "new.csv"\n'
    )

    options = parse(["train", "--config", str(config), "--param", "maxDepth=5", "--exclude", "b, c"])

    assert (options.data, options.model, options.output) == ("train.csv", "m", None)
    assert options.param == {"maxDepth": "5", "seed": 1}
    assert options.exclude == ["b", "c"]
    assert options.conf == {"spark.sql.ansi.enabled": "false"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lable = "y"', "Did you mean 'label'?"),
        ('[predict]\noutptu = "x"', "Did you mean 'output'?"),
        ('[trian]\nlabel = "y"', "Did you mean 'train'?"),
        ("maxDepth = 3", "[train.param]"),
        ('holdout = "most"', "must be a number"),
        ('algorithm = "id3"', "'cart' or 'c45'"),
        ("label = ", "cannot be read"),
    ],
)
def test_a_slip_in_the_configuration_is_named(cli, text, message):
    Path("job.toml").write_text(text)

    assert message in cli(*TRAIN, "--config", "job.toml", code=2).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--exclud", "a"], "Did you mean '--exclude'?"),
        (["--param", "maxDepth"], "NAME=VALUE"),
        (["--param", "maxDeph=3"], "Did you mean 'maxDepth'?"),
        (["--holdout", "25"], "between 0 and 1"),
        (["--encoding", "klingon"], "name of an encoding"),
        (["--min", "accuracy=0.9"], "--holdout"),
        (["--holdout", "0.2", "--min", "brier=0.1"], "--max"),
        (["--holdout", "0.2", "--beat", "rmse"], "accuracy, auc"),
        (["--algorithm", "c45", "--task", "regression"], "only classifies"),
        ([], "d.csv: no such file"),
    ],
)
def test_a_bad_argument_gets_one_line(cli, flags, message):
    (line,) = cli(*TRAIN, *flags, code=2).err.splitlines()

    assert message in line


@pytest.mark.parametrize("config", sorted((ROOT / "conf").glob("*.toml")), ids=lambda path: path.name)
@pytest.mark.parametrize("command", ["train", "predict", "evaluate"])
def test_the_example_configurations_are_complete(config, command):
    assert parse([command, "--config", str(config)]).model


def test_every_option_is_documented():
    pages = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("command-line.md", "files.md"))

    assert [each.flag for each in OPTIONS.values() if each.name != "data" and each.flag not in pages] == []


def test_a_long_step_shows_its_latest_progress(monkeypatch):
    lines = queue.Queue()
    monkeypatch.setattr(console, "note", lines.put)
    with console.progress(quiet=False, verbose=False):
        logging.getLogger("sparktree").info("soon over")
    assert lines.empty()

    monkeypatch.setattr(console, "_PAUSE", 0.01)
    with console.progress(quiet=False, verbose=False):
        logging.getLogger("sparktree").info("level 7")
        assert lines.get(timeout=60).endswith("s] level 7")
