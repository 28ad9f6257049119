PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

EXTENSION := vscode-extension
EDITORS := .editors
FUZZ_SECONDS ?= 1200

.PHONY: demo docs polynomials test lint test-install test-optimiser test-deployment test-gpu test-editors vsix bench fuzz

demo: $(VENV)/installed
	$(BIN)/nadya check examples/blur.ndy
	$(BIN)/nadya run examples/blur.ndy
	@echo "The next file has a borrow error on purpose:"
	$(BIN)/nadya check examples/overlap.ndy; test $$? = 1

test: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2

lint: $(VENV)/installed $(EXTENSION)/node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix $(EXTENSION) run lint

vsix: $(EXTENSION)/node_modules
	npm --prefix $(EXTENSION) run package

test-editors: $(VENV)/installed $(EDITORS)/installed vsix
	npm --prefix $(EXTENSION) test
	$(BIN)/pytest tests/editors

test-optimiser: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 tests/optimiser

test-deployment: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 tests/deployment

test-gpu: $(VENV)/installed
	$(BIN)/pytest --numprocesses 2 tests/gpu

test-install: $(VENV)/installed
	$(BIN)/pytest tests/installation.py

docs: $(VENV)/installed
	$(BIN)/python -m nadya.diagnostics.explanations > docs/diagnostics.md
	$(BIN)/python -m nadya.ide.reference > docs/library.md

polynomials: $(VENV)/installed
	$(BIN)/python tools/fit_polynomials.py > compiler/nadya/core/Math/Polynomials.ndy

bench: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m compileall -q compiler server
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/fast_math.py
	$(BIN)/python benchmarks/library.py
	$(BIN)/python benchmarks/kernels/run.py
	$(BIN)/python benchmarks/kernels/run.py --from-c

fuzz: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[fuzz]'
	$(BIN)/python tools/fuzz.py build/fuzz -max_total_time=$(FUZZ_SECONDS)
	@! ls build/fuzz/failures | grep ndy

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q compiler server
	touch $@

$(EXTENSION)/node_modules: $(EXTENSION)/package-lock.json
	npm --prefix $(EXTENSION) ci --ignore-scripts
	touch $@

$(EDITORS)/installed:
	micromamba create --quiet --yes --prefix $(abspath $(EDITORS)) --channel conda-forge \
		code-server=4.114 nvim=0.12 helix=25.07 emacs=30 tmux
	touch $@
