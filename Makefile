PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-wheel benchmark

demo: $(VENV)/.train
	$(BIN)/ossicle demo --overwrite

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-wheel: $(VENV)/.dev
	$(BIN)/pytest -m install tests/test_wheel.py

# For example: make benchmark ARGS="--only detect start --repeats 5"
benchmark: $(VENV)/.benchmark
	@$(BIN)/python benchmarks/speed.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra, so that it is installed again only when the requirements change.
$(addprefix $(VENV)/.,train dev benchmark): $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Ossicle with its \"$*\" extra into $(VENV). This takes a few minutes, once."
	$(PIP) --editable ".[$*]"
	@touch $@
