# Uses its own environment, .venv, unless a conda environment made from environment.yml is active.
PYTHON ?= python3

ifeq ($(notdir $(CONDA_PREFIX)),asrlab)
RUN := python -m
READY :=
else
RUN := .venv/bin/python -m
READY := .venv/installed
endif

.PHONY: lab test course lint install

lab: $(READY)
	$(RUN) asrlab lab

test: $(READY)
	OMP_NUM_THREADS=1 $(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

course: $(READY)
	$(RUN) pytest tests/test_notebooks.py --full-course --durations=0

lint: $(READY)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) scripts.check_imports

install: $(READY)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "asrlab needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(RUN) pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
