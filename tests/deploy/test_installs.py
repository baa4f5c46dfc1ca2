"""The package works with nothing but what it declares, outside the checkout."""

import subprocess
import venv

import pytest

from sparktree import Tree
from tests.deploy.servers import ROOT, environment
from tests.ml.tables import FEATURES, customers, estimator_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True, symlinks=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_trains(source, wheel, programs, tmp_path):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    variables = environment()
    for name in ("PYTHONPATH", "SPARK_HOME", "PYSPARK_PYTHON"):
        variables.pop(name, None)

    def run(program, *arguments):
        subprocess.run([programs / program, *arguments], cwd=tmp_path, env=variables, check=True)

    customers()[[*FEATURES, "churned"]].to_csv(tmp_path / "customers.csv", index=False)
    run("pip", "uninstall", "-qy", "sparktree")
    run("pip", "install", "-q", "--no-compile", wheel if source == "wheel" else f"git+{ROOT.as_uri()}")

    run(
        "sparktree", "train", "customers.csv", "--label", "churned", "--model", "model", "--param", "cp=0.005"
    )

    expected = estimator_of("cart", labelCol="churned").fit(customers()).tree
    assert Tree.load(tmp_path / "model").to_dict() == expected.to_dict()
