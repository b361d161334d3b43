PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest -n 2 --dist worksteal
export PATH := $(PATH):$(CURDIR)/.venv/llama/bin
# Containers often set this, and each of the tests' many processes would then compile tokviz anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick lowest lint browser engines benchmark screenshots demos

run: .venv/app-ready
	$(BIN)/tokviz $(ARGS)

# Linting takes one core, so it runs beside the tests of the lowest versions.
test: browser engines node_modules/.package-lock.json
	$(MAKE) --jobs=2 --old-file=browser lint lowest
	$(PYTEST) $(ARGS)

# The files directly in tests/ui import Playwright, so they cannot even be collected.
quick: .venv/quick-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(PYTEST) -m "not slow" --ignore-glob "tests/ui/test_*" $(ARGS)

lowest: browser
	scripts/install-lowest.sh .venv/lowest
	TOKVIZ_LOWEST=.venv/lowest $(PYTEST) tests/lowest_versions.py

lint: .venv/dev-ready node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc --checkJs

benchmark: browser engines
	$(BIN)/python -m benchmarks.$(or $(ONLY),paint)

screenshots: browser
	$(BIN)/python -m scripts.screenshots

demos: .venv/app-ready
	$(BIN)/python -m scripts.demos

browser: .venv/dev-ready
	scripts/install-browser.sh

engines: .venv/dev-ready
	scripts/install-engines.sh

node_modules/.package-lock.json: package-lock.json
	scripts/install-node-tools.sh

.venv/app-ready: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tokviz needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing tokviz into .venv. The first time takes a minute or two."
	$(INSTALL) --constraint requirements.txt --editable .
	touch $@

.venv/quick-ready: .venv/app-ready requirements-quick.txt
	$(INSTALL) --constraint requirements.txt --requirement requirements-quick.txt
	touch $@

.venv/dev-ready: .venv/quick-ready requirements-dev.txt
	$(INSTALL) --requirement requirements-dev.txt
	touch $@
