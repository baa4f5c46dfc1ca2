"""spark-submit jobs/train.py on a standalone master with two workers gives the local tree."""

import shutil
import subprocess
import venv

import numpy as np
import pytest

from sparktree import CARTClassifier, Tree
from tests.deploy.servers import ROOT, SPARK_HOME, SPARK_SUBMIT, Running, settings_flags, standalone_cluster
from tests.ml.tables import FEATURES, customers

pytestmark = pytest.mark.slow

ROWS = customers(20_000)[[*FEATURES, "churned"]]
PARAMS = {"pruning": "none", "maxDepth": 6, "maxLocalRows": 0}
SETTINGS = {
    "spark.executor.memory": "600m",
    "spark.scheduler.minRegisteredResourcesRatio": 1,
    "spark.cores.max": 2,
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with standalone_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def submit(cluster, tmp_path):
    (tmp_path / "data").mkdir()
    for i, rows in enumerate(np.array_split(np.arange(len(ROWS)), 4)):
        ROWS.iloc[rows].to_parquet(tmp_path / "data" / f"{i}.parquet", index=False)

    def start(params, spark_flags=(), **variables):
        spark = [SPARK_SUBMIT, "--master", cluster.url, *settings_flags(SETTINGS), *spark_flags]
        job = [
            ROOT / "jobs" / "train.py",
            tmp_path / "data",
            "--label",
            "churned",
            "--model",
            tmp_path / "model",
        ]
        flags = [word for name, value in params.items() for word in ("--param", f"{name}={value}")]
        return Running([*spark, *job, *flags, "--verbose"], tmp_path / "job.log", **variables)

    return start


def local_tree(params):
    return CARTClassifier(labelCol="churned", **params).fit(ROWS).tree


def test_a_lost_executor_changes_nothing(cluster, submit, tmp_path):
    with submit(PARAMS) as job:
        job.wait_until(lambda: "depth 2" in job.output)
        executors = cluster.executors()
        executors[0].kill()
        assert len(executors) == 2 and "depth 5" not in job.output

        assert job.finish() == 0, job.output

    assert "exited with code 137" in cluster.workers[0].output
    assert Tree.load(tmp_path / "model") == local_tree(PARAMS)


def test_a_killed_driver_resumes_from_its_checkpoint(submit, tmp_path):
    params = PARAMS | {"checkpointDir": tmp_path / "checkpoint"}
    with submit(params) as job:
        job.wait_until(lambda: "depth 3" in job.output)
    assert not (tmp_path / "model").exists()

    with submit(params) as job:
        assert job.finish() == 0, job.output

    assert "Resuming" in job.output and "depth 1," not in job.output
    assert Tree.load(tmp_path / "model") == local_tree(PARAMS)
    assert not any((tmp_path / "checkpoint").iterdir())


def environment_without_sparktree(folder):
    """Its python, which borrows this environment's libraries, and its own site-packages."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/*/site-packages"))
    libraries = folder.with_name(f"{folder.name}-libraries")
    libraries.mkdir()
    for library in SPARK_HOME.parent.iterdir():
        if "sparktree" not in library.name:
            (libraries / library.name).symlink_to(library)
    (packages / "libraries.pth").write_text(str(libraries))
    python = folder / "bin" / "python"
    assert subprocess.run([python, "-c", "import sparktree"], cwd=folder, capture_output=True).returncode
    return python, packages


@pytest.fixture(scope="module")
def locked_down(tmp_path_factory):
    """Flags and variables for a driver and executors that can write nothing in their home."""
    folder = tmp_path_factory.mktemp("locked")
    (folder / "file").touch()  # not even root can write below a file
    variables = {
        "HOME": folder / "file" / "home",
        "TMPDIR": folder,
        "XDG_CACHE_HOME": "",
        "NUMBA_CACHE_DIR": "",
    }
    return settings_flags(
        {f"spark.executorEnv.{name}": value for name, value in variables.items()}
    ), variables


@pytest.mark.parametrize("flag", ["--py-files", "--archives"])
def test_the_package_is_shipped_with_the_job(flag, submit, wheel, locked_down, tmp_path):
    flags, variables = locked_down
    python, packages = environment_without_sparktree(tmp_path / "packed")
    if flag == "--py-files":
        shipped, on_executors = shutil.copy(wheel, tmp_path / "sparktree.zip"), python
    else:
        shutil.unpack_archive(wheel, packages, "zip")
        archive = shutil.make_archive(tmp_path / "packed", "gztar", tmp_path / "packed")
        shipped, on_executors = f"{archive}#environment", "./environment/bin/python"
    params = PARAMS | {"maxDepth": 2}

    pythons = {"PYSPARK_DRIVER_PYTHON": python, "PYSPARK_PYTHON": on_executors}
    with submit(params, [*flags, flag, shipped], **variables, **pythons) as job:
        assert job.finish() == 0, job.output

    assert Tree.load(tmp_path / "model") == local_tree(params)
