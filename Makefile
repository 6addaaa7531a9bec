# Each target installs what it needs into .venv. `make PYTHON=/path/to/python ...` chooses the interpreter.

PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
# Tests spend some of their time waiting for processes, so one worker more than there are cores is quickest.
JOBS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 1)))
DIST ?= dist
BASE := .venv/installed-base
DEV := .venv/installed-dev
SITE := .venv/installed-site

.PHONY: help install demo test test-real test-install test-windows lint bench docs site sbom constraints
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

install: $(DEV) ## Install Bernstein, every extra and the development tools

demo: $(BASE) ## Watch a scripted run; it needs no agent and no key
	@$(BIN)/bernstein demo

test: $(DEV) ## Run the tests; ARGS goes to pytest
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -n $(JOBS) $(ARGS)

test-real: test-install ## Also drive pinned third-party agents; TOOLS="claude codex" picks some
	tests/real/run.sh $(TOOLS)

# It needs the package index, so it cannot run sealed with the other real tests.
test-install: $(DEV) ## Run the demo from a wheel, a git URL and a wheelhouse, with pip, pipx and uv
	$(BIN)/pytest -m real --timeout 600 tests/real/test_install.py tests/real/test_offline_install.py \
		tests/real/test_install_script.py

test-windows: $(DEV) ## Test locks and jobs on a Python for Windows; tests/real/wine.sh names what it needs
	tests/real/wine.sh
	$(BIN)/pytest -m real --timeout 300 tests/real/test_windows.py

lint: $(DEV) ## Check style, types and the layering of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: $(DEV) ## Measure every figure of docs/internals/performance.md
	$(BIN)/python benches/all.py

docs: $(DEV) ## Write the reference pages and schemas from the code, and pin what is new in the public surface
	$(BIN)/python -m tests.surface.describe

site: $(SITE) ## Build the manual as a site with search, in site/
	NO_MKDOCS_2_WARNING=1 .venv/site/bin/mkdocs build
	@echo "To read it: python3 -m http.server --bind 127.0.0.1 --directory site"

sbom: $(DEV) ## Build the wheel, and write its CycloneDX SBOM beside it in dist/
	rm -f "$(DIST)"/bernstein-*.whl "$(DIST)"/bernstein-*.cdx.json
	$(BIN)/python -m hatchling build -t wheel -d "$(DIST)"
	$(BIN)/python scripts/sbom.py "$(DIST)"/bernstein-*.whl

constraints: $(BIN)/python ## Pin new dependencies in constraints.txt; delete a line first to upgrade it
	$(PIP) install --dry-run --ignore-installed --report .venv/resolved.json -c constraints.txt '.[all,dev]'
	$(BIN)/python .ci/pins.py .venv/resolved.json constraints.txt

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "No Python 3.11 or later is on PATH. Name one: make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

# In a virtualenv of its own, so that it moves none of the pins that the tests run with.
$(SITE): Makefile | $(BIN)/python
	@echo "Installing MkDocs into .venv/site"
	@$(BIN)/python -m venv .venv/site
	@.venv/site/bin/pip --quiet --disable-pip-version-check install --no-compile mkdocs==1.6.1 mkdocs-material==9.8.3
	@touch $@

$(BASE): pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Bernstein into .venv"
	@$(PIP) install -c constraints.txt -e .
	@touch $@

# Most of the vendors' SDKs is never imported, and compiling it all would take longer than the rest.
$(DEV): pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Bernstein, its extras and the development tools into .venv"
	@$(PIP) install --no-compile -c constraints.txt -e '.[all,dev]'
	@touch $@ $(BASE)
