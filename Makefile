# Each target sets up what it needs, given Python 3.11 or newer.
PYTHON ?= python3
BPY ?= 4.5.18
VENV := .venv
BPY_VENV := .venv-bpy-$(BPY)
INSTALL := -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint proto

demo: $(VENV)/installed
	$(VENV)/bin/replate demo

test: $(VENV)/installed-dev $(BPY_VENV)/installed
	REPLATE_BPY_PYTHON="$$(cat $(BPY_VENV)/installed)" OMP_NUM_THREADS=1 $(VENV)/bin/pytest -q -rs -n 2 --dist loadfile $(TESTS)

lint: $(VENV)/installed-dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports
	$(VENV)/bin/python proto/generate.py --check

proto: $(VENV)/installed-dev
	$(VENV)/bin/python proto/generate.py

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) -c constraints.txt -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(VENV)/bin/python
	$(VENV)/bin/python $(INSTALL) -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/installed

# bpy pins its own numpy, so it lives apart. It is built for Python 3.11 on some platforms only, and needs X11's
# libraries; where it does not install or load, its tests are skipped. The file names its interpreter, or is empty.
$(BPY_VENV)/installed:
	$(PYTHON) -m venv $(BPY_VENV)
	if $(BPY_VENV)/bin/python $(INSTALL) bpy==$(BPY) && $(BPY_VENV)/bin/python -c 'import bpy'; \
	then echo "$(CURDIR)/$(BPY_VENV)/bin/python"; else echo "bpy $(BPY) does not run here: skipping its tests" >&2; fi > $@.new
	mv $@.new $@
