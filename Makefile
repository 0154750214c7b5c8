PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NEWEST_PYTHON := 3.14
# Outside the checkout, where the unprivileged users that HTCondor's tools switch to can read them.
export SHUNTER_TOOLS ?= /var/tmp/shunter-tools-$(shell id -u)
# Without cached bytecode, every command that a test starts compiles Shunter again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-proofs lint test-reference test-live test-browser test-alerts test-install test-newest fuzz bench bench-live soak

demo: $(VENV)/product
	@PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh

test: $(VENV)/dev
	$(BIN)/pytest -q -n auto

lint: $(VENV)/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These also run against the newest HTCondor, from the test bed's image, and against older ones.
BY_RELEASE = $(foreach topic,releases routing transform_cases submit_random config,tests/reference/test_$(topic).py)

test-reference: $(VENV)/htcondor reference-tools
	$(BIN)/pytest -q -n auto tests/reference
	image=$$($(BIN)/python -m tests.live.bed) && for release in $$image 24.12.4 24.0.10; do \
	  SHUNTER_REFERENCE=$$release $(BIN)/pytest -q -n auto $(BY_RELEASE) || exit; done

test-live: $(VENV)/htcondor $(addprefix $(SHUNTER_TOOLS)/,wheel-24.0 wheel-25.0 mariadb-connector libfaketime)
	@$(MAKE) --no-print-directory -j 2 --output-sync live-pools live-real-ce

# A bed has room for one real CE at a time, so those tests run beside the rest in a bed of their own.
.PHONY: live-pools live-real-ce
live-pools:
	$(BIN)/python -m tests.live.bed pytest -q -n 4 -m 'not real_ce' tests/live
live-real-ce:
	$(BIN)/python -m tests.live.bed pytest -q -m real_ce tests/live

# The soundness tests of `prove` at full size, with 2,000 pairs of configurations.
test-proofs: $(VENV)/dev
	SHUNTER_PROOF_ROUNDS=20 $(BIN)/pytest -q -n auto tests/prove/test_soundness.py

test-browser: $(VENV)/dev
	$(BIN)/pytest -q tests/browser

test-alerts: $(SHUNTER_TOOLS)/promtool
	$</usr/bin/promtool test rules tests/alerts/cases.yml

test-install: $(VENV)/dev
	$(BIN)/pytest -q tests/install

test-newest: $(SHUNTER_TOOLS)/python-$(NEWEST_PYTHON)/bin/python
	$(MAKE) test PYTHON=$< VENV=build/python-$(NEWEST_PYTHON)

FUZZ_SECONDS ?= 600
fuzz: $(VENV)/fuzz
	for target in classad config transform submit queuelog saved; do $(BIN)/python -m tests.fuzz $$target $(FUZZ_SECONDS) || exit; done

# `make bench ONLY=route` runs one.
bench: $(VENV)/htcondor reference-tools
	$(BIN)/python -m bench $(ONLY)

bench-live: $(VENV)/htcondor
	$(BIN)/python -m tests.live.bed python -m bench.live
	$(BIN)/python -m tests.live.bed python -m bench.inspection
	$(BIN)/python -m tests.live.bed python -m bench.hooks

KILLS ?= 1000
soak: $(VENV)/htcondor
	$(BIN)/python -m tests.live.bed python -m tests.live.soak --kills $(KILLS)

.PHONY: reference-tools
reference-tools: $(foreach version,25.7.2 24.12.4 24.0.10 23.0.3,$(SHUNTER_TOOLS)/htcondor-$(version)/bin/condor_version)

$(SHUNTER_TOOLS)/htcondor-%/bin/condor_version:
	micromamba create -q -y -p $(SHUNTER_TOOLS)/htcondor-$* -c conda-forge htcondor-utils=$*

# Unpacked, since installing it would start a server. Debian 13 has promtool in a package of its own.
$(SHUNTER_TOOLS)/promtool:
	mkdir -p $@.part && cd $@.part && { apt-get download promtool || apt-get download prometheus; } && dpkg -x *.deb .
	mv $@.part $@

$(SHUNTER_TOOLS)/mariadb-connector:
	micromamba create -q -y -p $@ -c conda-forge mariadb-connector-c=3.4.8

$(SHUNTER_TOOLS)/libfaketime:
	micromamba create -q -y -p $@ -c conda-forge libfaketime=0.9.8

$(SHUNTER_TOOLS)/wheel-%: | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check --target $@ 'htcondor==$*.*'

$(SHUNTER_TOOLS)/python-%/bin/python:
	micromamba create -q -y -p $(SHUNTER_TOOLS)/python-$* -c conda-forge python=$*

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -e .
	@$(BIN)/python -m compileall -q src
	@touch $@

$(VENV)/dev: $(VENV)/product
	$(BIN)/pip install -q --disable-pip-version-check -e '.[dev]'
	@touch $@

$(VENV)/htcondor: $(VENV)/dev
	$(BIN)/pip install -q --disable-pip-version-check -e '.[htcondor]'
	@touch $@

$(VENV)/fuzz: $(VENV)/dev
	$(BIN)/pip install -q --disable-pip-version-check -e '.[fuzz]'
	@touch $@
