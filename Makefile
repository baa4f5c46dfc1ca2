# Each target sets up its own environment. It needs only Python 3.11+ and Java 17+.
PYTHON ?= python3
VENV = .venv
PINS =

export PATH := $(abspath $(VENV))/bin:$(PATH)
export PYSPARK_PYTHON := $(abspath $(VENV))/bin/python
export SPARK_LOCAL_IP ?= 127.0.0.1
# Use the Spark that pip installs, whatever else is on this machine.
unexport SPARK_HOME PYSPARK_DRIVER_PYTHON

JAVA = $(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java
JAVA_MAJOR = $(shell "$(JAVA)" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')

.PHONY: demo test test-slow test-spark35 test-spark-core lint java

demo: java $(VENV)/.has-sparktree
	"$(VENV)/bin/spark-submit" jobs/train.py --config conf/demo.toml

test: java $(VENV)/.has-test
	"$(VENV)/bin/pytest"

test-slow: java $(VENV)/.has-test
	"$(VENV)/bin/pytest" -m slow

test-spark35:
	$(MAKE) test-spark-core VENV=.venv-spark35 PINS="pyspark==3.5.*"

test-spark-core: java $(VENV)/.has-test
	"$(VENV)/bin/pytest" tests/ml tests/scoring/test_spark_scoring.py tests/learn/test_columns.py \
		tests/learn/test_invariance.py tests/cli/test_train.py tests/cli/test_predict.py

lint: $(VENV)/.has-lint
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

java:
	@$(if $(shell [ "0$(JAVA_MAJOR)" -ge 17 ] && echo found),:,$(error Install Java 17 or newer (apt install default-jre-headless, or brew install openjdk@17) and put it on PATH or in JAVA_HOME))

$(VENV)/bin/pip:
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/.has-sparktree: pyproject.toml | $(VENV)/bin/pip
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check --editable .
	@touch "$@"

$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/pip
	"$(VENV)/bin/pip" install --quiet --disable-pip-version-check --editable ".[$*]" $(foreach pin,$(PINS),"$(pin)")
	@touch "$@"
