import os
import shutil
import subprocess

import pytest

from tests.deploy.servers import ROOT


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("target", ["demo", "test"])
@pytest.mark.parametrize("version", [None, "1.8.0_402"])
def test_a_missing_or_old_java_gets_one_line_before_anything_is_installed(target, version, tmp_path):
    if version:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (tmp_path / "bin" / "java").chmod(0o755)
    variables = {"PATH": os.environ["PATH"], "JAVA_HOME": str(tmp_path)}

    command = ["make", target, f"VENV={tmp_path / 'venv'}"]
    made = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    (line,) = (made.stdout + made.stderr).splitlines()
    assert made.returncode and "Install Java 17" in line
    assert not (tmp_path / "venv").exists()
