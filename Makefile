PYTHON ?= python3
BIN := .venv/bin
# Outside the checkout, where the unprivileged users that HTCondor's tools switch to can read them.
export SHUNTER_TOOLS ?= /var/tmp/shunter-tools-$(shell id -u)
REFERENCE := $(SHUNTER_TOOLS)/htcondor-25.7.2/bin/condor_version $(SHUNTER_TOOLS)/htcondor-23.0.3/bin/condor_version

.PHONY: demo test lint test-reference test-live bench bench-live reference-tools

demo: .venv/product
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: .venv/dev
	$(BIN)/pytest -q -n auto

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-reference: .venv/htcondor reference-tools
	$(BIN)/pytest -q -n auto tests/reference

test-live: .venv/htcondor
	$(BIN)/python -m tests.live.bed pytest -q -n 3 tests/live

bench: .venv/htcondor reference-tools
	$(BIN)/python -m bench

bench-live: .venv/htcondor
	$(BIN)/python -m tests.live.bed python -m bench.live

reference-tools: $(REFERENCE)

$(SHUNTER_TOOLS)/htcondor-%/bin/condor_version:
	@command -v micromamba >/dev/null || { echo "HTCondor's tools are installed with micromamba, which is not on PATH" >&2; exit 1; }
	micromamba create -q -y -p $(SHUNTER_TOOLS)/htcondor-$* -c conda-forge htcondor-utils=$*

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

.venv/dev: .venv/product
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@

.venv/htcondor: .venv/dev
	$(BIN)/pip install -q -e '.[htcondor]'
	@touch $@
