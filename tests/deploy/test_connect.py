import sys
from pathlib import Path

import pytest

from tests.deploy.servers import SPARK_HOME, Running, connect_server


@pytest.mark.slow
@pytest.mark.skipif(not any(SPARK_HOME.glob("jars/spark-connect_*")), reason="pyspark 3.5 ships no server")
def test_everything_works_through_spark_connect(tmp_path):
    checks = Path(__file__).with_name("connect_client.py")
    command = [sys.executable, "-m", "pytest", checks, "--tb=short", "--basetemp", tmp_path / "files"]

    with connect_server(tmp_path) as url, Running(command, tmp_path / "client", SPARK_REMOTE=url) as client:
        assert client.finish() == 0, client.output
