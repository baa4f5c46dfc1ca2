"""The Spark session of one command, which starts only if the command needs it."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

_LOCAL = re.compile(r"local(\[.*\])?")
_LOCAL_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


class StartError(OSError):
    """Spark cannot start on this machine."""


class Session(ExitStack):
    """A session that was already running is used as it is, and left running."""

    def __init__(self, master: str | None, settings: Mapping[str, str], verbose: bool = False) -> None:
        super().__init__()
        self._master = master or settings.get("spark.master") or os.environ.get("SPARK_REMOTE")
        self._settings, self._verbose = settings, verbose
        self._is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
        self.was_running = _running() is not None
        self.wants_spark = bool(self._master or settings or self._is_submitted)  # even for a small table

    @property
    def spark_if_wanted(self) -> SparkSession | None:
        """The session through which to reach a path. With None, a plain path is on this machine."""
        return self.spark if self.wants_spark else _running()

    @property
    def is_connect(self) -> bool:
        return ".connect." in type(self.spark_if_wanted).__module__

    @property
    def is_local(self) -> bool:
        """Do the tasks see this machine's files, and is that what a plain path means?"""
        spark: Any = self.spark_if_wanted
        if spark is None:
            return True
        if self.is_connect or not _LOCAL.fullmatch(spark.sparkContext.master):
            return False
        return spark._jsc.hadoopConfiguration().get("fs.defaultFS").startswith("file:")

    @cached_property
    def scratch(self) -> str:
        """A private folder on this machine, until the command ends."""
        return self.enter_context(
            tempfile.TemporaryDirectory(prefix="sparktree-", ignore_cleanup_errors=True)
        )

    @cached_property
    def spark(self) -> SparkSession:
        self.wants_spark = True
        if running := _running():
            return running
        if self._master and self._master.startswith("sc://") and not self._is_submitted:
            spark = SparkSession.builder.remote(self._master).config(map=dict(self._settings)).getOrCreate()
        else:
            spark = self._join() if self._is_submitted else self._launch()
        self.callback(spark.stop)
        return spark

    def _join(self) -> SparkSession:
        """Under spark-submit, whatever was given to it stands."""
        SparkContext._ensure_initialized()
        given = SparkConf()
        wanted = self._defaults(given.get("spark.master", "local")) | dict(self._settings)
        if not self._verbose:
            _quieten(SparkContext._jvm, given._jconf)
        missing: Any = {key: value for key, value in wanted.items() if not given.contains(key)}
        return SparkSession.builder.config(map=missing).getOrCreate()

    def _launch(self) -> SparkSession:
        _require_java()
        master = self._master or "local[*]"
        own = {"spark.app.name": "sparktree", "spark.driver.memory": _driver_memory()}
        settings: Any = self._defaults(master) | own | dict(self._settings) | {"spark.master": master}
        builder = SparkSession.builder.config(map=settings)
        if self._verbose:
            return builder.getOrCreate()
        log = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            with _stderr_to(log.fileno()):  # the JVM inherits it
                return builder.getOrCreate()
        except PySparkRuntimeError:
            log.seek(0)
            said = " ".join(log.read(600).decode(errors="replace").split())
            raise StartError(f"Spark did not start; it needs Java 17 or 21. Java said: {said}") from None

    def _defaults(self, master: str) -> dict[str, str]:
        quiet = {"spark.ui.showConsoleProgress": "false"}
        if not _LOCAL.fullmatch(master):
            return quiet
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        return quiet | _LOCAL_SETTINGS


def _running() -> SparkSession | None:
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    return None


def _quieten(jvm: Any, conf: Any) -> None:
    """Unless log4j was set up by hand. `spark.log.level` takes over once the session has started."""
    java, log4j = jvm.java.lang, jvm.org.apache.logging.log4j
    properties = map(java.System.getProperty, ("log4j2.configurationFile", "log4j.configurationFile"))
    if not (any(properties) or java.ClassLoader.getSystemResource("log4j2.properties")):
        conf.log()  # Spark sets its own level at the first use of a logger
        log4j.core.config.Configurator.setRootLevel(log4j.Level.ERROR)


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=os.path.join(home, "bin") if home else None):
        where = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise StartError(
            f"Spark needs Java, and there is none {where}. Install Java 17 "
            "(apt install openjdk-17-jre-headless, or brew install openjdk@17)."
        )


def _driver_memory() -> str:
    """A quarter of the machine's, from 1 to 8 GB: the fit itself works outside the JVM."""
    with suppress(AttributeError, ValueError):
        return f"{min(max(os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') >> 32, 1), 8)}g"
    return "2g"


@contextmanager
def _stderr_to(descriptor: int) -> Iterator[None]:
    original = os.dup(2)
    os.dup2(descriptor, 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
