PYTHON ?= python3
VENV ?= .venv

export PATH := $(abspath $(VENV))/bin:$(PATH)
export MOLECULE_GLOB := tests/molecule/*/molecule.yml
export MOLECULE_COMMAND_BORDERS := false

BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
QUICK_INSTALL := install --quiet --disable-pip-version-check --no-compile --root-user-action=ignore
MOLECULE := $(BIN)/molecule --base-config tests/molecule/config.yml
SCENARIOS := $(patsubst tests/molecule/%/molecule.yml,%,$(wildcard $(MOLECULE_GLOB)))
SLOW_SCENARIOS := $(patsubst tests/molecule/%/slow,%,$(wildcard tests/molecule/*/slow))
# Slurm's, unless they fix their own image.
SCENARIOS_ON_BOTH := $(patsubst tests/molecule/%/molecule.yml,%,$(shell grep -l LAB_IMAGE tests/molecule/slurm*/molecule.yml))
HAS_MICROMAMBA := $(shell command -v micromamba)
# Kubernetes, for optional_roles, comes through micromamba.
QUICK_SCENARIOS := $(filter-out $(SLOW_SCENARIOS) $(if $(HAS_MICROMAMBA),,optional_roles),$(SCENARIOS))

# The oldest and the newest ansible-core, the one Python that both support, and the oldest Python of a node.
OTHER_CORES := 2.16 2.21
CORE_PYTHON := $(VENV)/python3.12
NODE_PYTHON := $(VENV)/python3.9
CHECKERS := $(VENV)/checkers

.PHONY: demo test images lint pytest ecosystem other-versions scenarios scenario test-slow test-core bench
.PHONY: pytest-slow docs changelog example-state down clean

demo: $(VENV)/has-ansible
	PYTHONPATH=collections $(BIN)/python -m tests.lab.demo

# The scenarios leave part of a core idle, which the checks beside them use.
test: $(VENV)/has-tools
	$(MAKE) --jobs=2 --output-sync=target images lint
	$(MAKE) pytest
	$(MAKE) --jobs=2 --output-sync=target scenarios ecosystem $(if $(HAS_MICROMAMBA),other-versions)
	@$(if $(HAS_MICROMAMBA),,echo "SKIPPED without micromamba: ansible-core $(OTHER_CORES), Python 3.9, optional_roles")

images: $(VENV)/has-ansible
	$(BIN)/python -m tests.lab prepare

lint: $(VENV)/has-tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/ansible-lint --offline </dev/null

pytest: $(VENV)/has-tools
	$(BIN)/pytest --quiet --numprocesses=auto --dist=loadfile

ecosystem: $(VENV)/has-tools $(CHECKERS)/has-packages
	nice $(BIN)/pytest --quiet tests/ecosystem

other-versions: $(CORE_PYTHON)/has-packages $(NODE_PYTHON)/has-packages $(OTHER_CORES:%=$(VENV)/ansible-%/has-core)
	set -e; for core in $(OTHER_CORES); do \
	    PYTHONPATH=$(abspath $(VENV))/ansible-$$core $(CORE_PYTHON)/bin/pytest --quiet tests/unit; \
	done
	PYTHONPATH=$(abspath $(VENV))/ansible-$(lastword $(OTHER_CORES)) $(NODE_PYTHON)/bin/pytest --quiet \
	    $(shell grep -v '^#' tests/node-tests.txt)

# One after the other, since a machine has one lab.
scenarios: $(VENV)/has-tools
	@tests/make-each $(MAKE) $(foreach name,$(QUICK_SCENARIOS),'scenario NAME=$(name)')

scenario: $(VENV)/has-tools
	$(if $(filter $(NAME),$(SCENARIOS)),,$(error Give NAME one of: $(SCENARIOS)))
	$(MOLECULE) test --scenario-name $(NAME) </dev/null

test-slow: $(VENV)/has-tools
	@tests/make-each $(MAKE) pytest-slow \
	    $(foreach name,$(SLOW_SCENARIOS),'scenario NAME=$(name)') \
	    $(foreach name,$(SCENARIOS_ON_BOTH),'scenario NAME=$(name) LAB_IMAGE=debian12') \
	    $(foreach core,$(OTHER_CORES),'test-core CORE=$(core)')

pytest-slow: $(VENV)/has-tools
	$(BIN)/pytest tests/slow

test-core: CORE_VENV = $(VENV)/core-$(CORE)
test-core: $(CORE_PYTHON)/has-python
	$(MAKE) $(CORE_VENV)/has-tools VENV=$(CORE_VENV) PYTHON=$(CORE_PYTHON)/bin/python
	$(CORE_VENV)/bin/pip install --quiet --no-warn-conflicts 'ansible-core~=$(CORE).0'
	$(MAKE) pytest scenario NAME=site VENV=$(CORE_VENV)
	$(MAKE) scenario NAME=awx VENV=$(CORE_VENV)

bench: $(VENV)/has-tools
	PYTHONPATH=collections $(BIN)/python -m tests.benchmarks $(NAME)

docs: $(VENV)/has-ansible
	$(BIN)/python -m tests.manual

changelog: $(CHECKERS)/has-packages
	$(CHECKERS)/bin/antsibull-changelog generate

example-state: $(VENV)/has-tools
	$(BIN)/python -m tests.lab.example_state

down:
	$(PYTHON) -m tests.lab down

clean:
	$(PYTHON) -B -m tests.lab clean
	rm -rf $(VENV) .ansible .hypothesis .mypy_cache .pytest_cache .ruff_cache dist gpufleet-audit gpufleet-report
	find . -name __pycache__ -prune -exec rm -rf {} +

$(VENV)/has-ansible: constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) ansible-core jmespath
	touch $@

$(VENV)/has-tools: $(VENV)/has-ansible meta/requirements.txt tests/requirements.txt
	$(PIP_INSTALL) --requirement tests/requirements.txt
	$(BIN)/python -c "import hcl2; hcl2.loads('')" # builds its parser
	touch $@

$(CHECKERS)/has-packages: $(VENV)/has-ansible tests/requirements-checkers.txt
	$(PYTHON) -m venv --clear --without-pip $(CHECKERS)
	nice $(BIN)/pip --python $(CHECKERS)/bin/python $(QUICK_INSTALL) --no-deps --requirement $(lastword $^)
	touch $@

$(CORE_PYTHON)/has-python $(NODE_PYTHON)/has-python: $(VENV)/python%/has-python:
	rm -rf $(@D)
	CONDA_PKGS_DIRS=$(abspath $(VENV))/conda micromamba create --yes --quiet --prefix=$(abspath $(@D)) \
	    --override-channels --channel=conda-forge python=$* pip
	touch $@

$(CORE_PYTHON)/has-packages: $(CORE_PYTHON)/has-python constraints.txt tests/requirements-unit.txt
	$(@D)/bin/pip $(QUICK_INSTALL) --constraint constraints.txt --requirement $(lastword $^)
	touch $@

$(NODE_PYTHON)/has-packages: $(NODE_PYTHON)/has-python tests/requirements-node.txt
	$(@D)/bin/pip $(QUICK_INSTALL) --requirement $(lastword $^)
	touch $@

$(VENV)/ansible-%/has-core: $(CORE_PYTHON)/has-packages
	$(CORE_PYTHON)/bin/pip $(QUICK_INSTALL) --no-deps --upgrade --target $(@D) 'ansible-core~=$*.0'
	touch $@
