# `make run` and `make test` need only Python 3.11 or later, git and make.
PYTHON ?= python3
# A submit host has no GPU, but its jobs use what is installed here.
GPU ?= $(if $(shell nvidia-smi -L 2>/dev/null | grep ^GPU || command -v sbatch),1,0)
ARGS ?=

BIN := $(CURDIR)/.venv/bin
PINS := envs/dev.txt $(if $(filter 1,$(GPU)),envs/gpu.txt)
INSTALLED := .venv/installed-gpu$(GPU)
export PATH := $(BIN):$(PATH)
export DVC_NO_ANALYTICS := 1

.PHONY: run test quick bench lint install schema

run: $(INSTALLED)
	"$(BIN)/snakemake" $(ARGS) --rerun-incomplete --cores all --resources gpu=4

test: $(INSTALLED)
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

quick: $(INSTALLED)
	$(MAKE) test ARGS='-m "not slow" $(ARGS)'

bench: $(INSTALLED)
	"$(BIN)/python" -m benchmarks $(ARGS)

lint: $(INSTALLED)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" src
	"$(BIN)/lint-imports" --no-cache
	"$(BIN)/snakefmt" --check Snakefile workflow src/pairsight/doctor

schema: $(INSTALLED)
	"$(BIN)/python" -m pairsight.config.schema > workflow/schemas/config.schema.json
	"$(BIN)/python" -m pairsight.config.reference > config/README.md

install: $(INSTALLED)

$(INSTALLED): $(PINS) pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Pairsight needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --no-deps --compile $(addprefix -r ,$(PINS))
	"$(BIN)/pip" install --quiet --no-deps --no-build-isolation --editable .
	"$(BIN)/python" -m compileall -q src
	touch $@
