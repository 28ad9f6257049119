PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo docs test lint test-install bench

demo: $(VENV)/installed
	$(BIN)/nadya check examples/blur.ndy
	$(BIN)/nadya run examples/blur.ndy
	@echo "The next file has a borrow error on purpose:"
	$(BIN)/nadya check examples/overlap.ndy; test $$? = 1

test: $(VENV)/installed
	$(BIN)/pytest

lint: $(VENV)/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-install: $(VENV)/installed
	$(BIN)/pytest tests/installation.py

docs: $(VENV)/installed
	$(BIN)/python -m nadya.diagnostics.explanations > docs/diagnostics.md

bench: $(VENV)/installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m compileall -q compiler server
	$(BIN)/python benchmarks/run.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q compiler server
	touch $@
