PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo console test lint wheel-check clean

demo: $(VENV)/installed
	$(BIN)/edged demo

console: $(VENV)/installed-web
	$(BIN)/edged demo --console

test: $(VENV)/installed-test
	$(BIN)/edged demo >/dev/null # compiles the kernels once, for all the workers
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

lint: $(VENV)/installed-test $(VENV)/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/installed-lint
	PYTHON=$(abspath $(BIN))/python .ci/check-wheel

clean:
	rm -rf .venv build dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "edged needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
