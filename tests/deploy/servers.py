"""Spark's own servers, started from the pyspark package on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
LOOPBACK = "127.0.0.1"
SPARK_SUBMIT = SPARK_HOME / "bin" / "spark-submit"


def free_port():
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def environment(**extra):
    fixed = {"SPARK_HOME": SPARK_HOME, "SPARK_LOCAL_IP": LOOPBACK, "PYSPARK_PYTHON": sys.executable}
    return os.environ | {name: str(value) for name, value in (fixed | extra).items()}


class Running:
    """A process with its children, and what they have printed."""

    def __init__(self, command, log, **variables):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=log.parent,
                env=environment(**variables),
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def family(self):
        with suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                parent = psutil.Process(self.process.pid)
                return [parent, *parent.children(recursive=True)]
        return []

    def wait_until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.output[-5000:]
            time.sleep(0.02)

    def finish(self, seconds=900):
        return self.process.wait(seconds)

    def listening_addresses(self):
        sockets = [each for member in self.family() for each in member.net_connections()]
        return {
            each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN
        }

    def kill(self):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        self.kill()


def settings_flags(settings):
    quiet = {"spark.ui.enabled": "false", "spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK}
    return [word for name, value in (quiet | settings).items() for word in ("--conf", f"{name}={value}")]


def _daemon(kind, folder, *arguments):
    folder.mkdir()
    command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
    return Running(
        [*command, "--host", LOOPBACK, "--webui-port", free_port(), *arguments],
        folder / "log",
        SPARK_DAEMON_MEMORY="256m",
        SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
        SPARK_LOCAL_DIRS=folder,
        SPARK_WORKER_DIR=folder,
    )


@dataclass
class Cluster:
    url: str
    workers: tuple[Running, ...]

    def executors(self):
        children = [each for worker in self.workers for each in psutil.Process(worker.process.pid).children()]
        # The script that starts a worker may leave a dead shell among its children.
        return [each for each in children if each.name() == "java"]


@contextmanager
def standalone_cluster(folder):
    """A master and two workers of one core each."""
    port = free_port()
    url = f"spark://{LOOPBACK}:{port}"
    with _daemon("Master", folder / "master", "--port", port) as master:
        master.wait_until(lambda: "ALIVE" in master.output)
        size = ("--cores", 1, "--memory", "1g", url)
        with _daemon("Worker", folder / "a", *size) as a, _daemon("Worker", folder / "b", *size) as b:
            master.wait_until(lambda: master.output.count("Registering worker") >= 2)
            assert all(each.listening_addresses() == {LOOPBACK} for each in (master, a, b))
            yield Cluster(url, (a, b))


@contextmanager
def connect_server(folder):
    """The server's URL."""
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": port,
        "spark.sql.shuffle.partitions": 2,
        "spark.local.dir": folder,
    }
    main = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    with Running(
        [SPARK_SUBMIT, "--master", "local[2]", *main, *settings_flags(settings)], folder / "log"
    ) as server:
        server.wait_until(lambda: "Spark Connect server started" in server.output)
        assert server.listening_addresses() == {LOOPBACK}
        yield f"sc://{LOOPBACK}:{port}"
