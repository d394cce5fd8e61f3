# Each target sets up what it needs in $(VENV). Only Python 3.11 or later is required.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint docs studies bench wheel clean

demo: $(VENV)/.base
	$(BIN)/python vignettes/demo.py build/demo

test: $(VENV)/.test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m sphinx --fail-on-warning --keep-going --quiet docs docs/_build/html

studies: $(VENV)/.base
	$(BIN)/python docs/studies/render.py

# SurvSet holds the cohorts of the risk benchmarks. Its own requirements would hold ours back.
bench: $(VENV)/.dev
	$(INSTALL) --no-deps SurvSet
	$(BIN)/python -m tests.benchmarks.peers
	$(BIN)/python -m tests.benchmarks.limits
	$(BIN)/python -m tests.benchmarks.calls
	$(BIN)/python -m tests.benchmarks.accuracy
	$(BIN)/python -m tests.benchmarks.new_samples
	$(BIN)/python -m tests.benchmarks.traps

wheel: $(VENV)/.dev
	$(BIN)/python -m build --wheel

clean:
	rm -rf $(VENV) build dist docs/_build docs/generated docs/vignettes

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

# rpy2 is built against the R that is there. Without it, the tests of the live bridge skip.
$(VENV)/.test: $(VENV)/.base
	$(INSTALL) --editable '.[test]'
	$(BIN)/python .ci/rpy2_requirement.py >$(VENV)/rpy2.txt
	test ! -s $(VENV)/rpy2.txt || $(INSTALL) --requirement $(VENV)/rpy2.txt || echo "rpy2 did not build: see docs/install.md"
	touch $@

$(VENV)/.dev: $(VENV)/.test
	$(INSTALL) --editable '.[dev]'
	touch $@
