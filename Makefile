PYTHON ?= python3
VENV ?= .venv
ARGS ?= sampler=smote_enn model=gb

.PHONY: run test lint ui install install-dev

run: install
	$(VENV)/bin/python -m diabetes.train $(ARGS)

test: install
	$(VENV)/bin/python -m pytest -n auto --dist worksteal -q

lint: install-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/lint-imports
	$(VENV)/bin/mypy

ui: install
	$(VENV)/bin/python -m diabetes.ui

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@echo "Installing the pinned packages into $(VENV). This happens once, and takes a minute or two."
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q -c constraints.txt -e ".[test]"
	@touch $@
	@echo "Installed."

install-dev: $(VENV)/installed-dev

# dcurves is the independent answer for one test. Its dependencies ask for an older pandas.
$(VENV)/installed-dev: $(VENV)/installed
	$(VENV)/bin/python -m pip install -q -c constraints.txt -e ".[dev]"
	$(VENV)/bin/python -m pip install -q --no-deps -c constraints.txt dcurves lifelines autograd autograd-gamma
	@touch $@
