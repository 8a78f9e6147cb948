PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UPGRADE ?= --upgrade
RESOLVE := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
  --no-header --no-annotate $(UPGRADE)

.PHONY: demo test collect anndata-test compile lint docs wheel-test bench lock clean

demo: $(VENV)/.has-base
	$(BIN)/sparsewise demo

test: $(VENV)/.has-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

# Python compiles what the tests import once here, and not once in each of their processes.
collect: $(VENV)/.has-dev
	$(BIN)/pytest --collect-only -qqq

# anndata may hold pandas below 3, so it gets an environment of its own on top of the other.
anndata-test: $(VENV)/anndata/.has-anndata
	$(VENV)/anndata/bin/python -m pytest tests/single_cell tests/data \
	  tests/io/test_layouts.py tests/io/test_formats.py

compile: $(VENV)/.has-dev
	$(BIN)/sparsewise compile

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev
	$(BIN)/mkdocs build

wheel-test:
	bash .ci/try-wheel $(PYTHON)

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(ONLY)

# Lock the newest versions. `make lock UPGRADE=` changes only what pyproject.toml now demands.
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(RESOLVE) --extra dev --output-file constraints/dev.txt
	$(RESOLVE) --extra anndata --output-file constraints/anndata.txt

clean:
	rm -rf $(VENV) build dist site sparsewise-demo.*

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/anndata/.has-anndata: $(VENV)/.has-dev constraints/anndata.txt
	$(BIN)/python -m venv --without-pip $(@D)
	echo "import site; site.addsitedir('$$(echo $(abspath $(VENV))/lib/*/site-packages)')" \
	  > "$$(echo $(@D)/lib/*/site-packages)/outer.pth"
	$(@D)/bin/python -m pip install --quiet --constraint constraints/anndata.txt anndata
	@touch $@

$(VENV)/.has-%: pyproject.toml constraints/dev.txt | $(BIN)/python
	@echo "Installing sparsewise into $(VENV) ..."
	$(BIN)/python -m pip install --quiet --constraint constraints/dev.txt \
	  --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
