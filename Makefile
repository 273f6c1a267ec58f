PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
LOCAL_UV := $(if $(shell command -v uv),,.uv/bin/uv)
UV := $(or $(LOCAL_UV),uv)
INSTALL := $(UV) pip install --quiet --python .venv --constraint constraints.txt --editable
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo "[gpu]")

# A .venv that is missing, broken or of another Python version is recreated.
VENV_IS_USABLE := $(filter $(PYTHON_VERSION).%,$(shell $(BIN)/python --version 2>/dev/null))
INSTALL_PREREQUISITES := pyproject.toml constraints.txt $(LOCAL_UV) $(if $(VENV_IS_USABLE),,create-venv)

# Trust the system's certificate store, as pip does.
export UV_SYSTEM_CERTS ?= true

.PHONY: run help test pytest test-fast lint format stubs shipped bench soak cluster-test compose-test create-venv

run: .venv/serving  ## Serve every model (default target). ARGS="--port 9000" adds options.
	$(BIN)/sortline serve $(ARGS)

help:  ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

test: lint pytest  ## Run the linters and all tests. ARGS="-k cache" adds pytest options.

pytest: .venv/everything
	$(BIN)/pytest $(ARGS)

test-fast: .venv/everything  ## Run the tests that need no weights, data sets or external programs.
	$(BIN)/pytest -p tests.fast_subset --numprocesses 2 $(ARGS)

format: .venv/everything  ## Apply ruff's fixes and formatting.
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lint: .venv/everything  ## Check style, types and import layers.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

stubs: .venv/everything  ## Compile proto/ into the descriptor set that clients and servers load.
	$(BIN)/python -m grpc_tools.protoc -Iproto --descriptor_set_out=services/sortline/protocol/stubs.binpb proto/*.proto

shipped: .venv/everything  ## Rebuild the shipped model versions from the data sets in DATA.
	$(BIN)/python -m sortline_training.shipped "$(or $(DATA),$(error Set DATA to the directory of data sets))" $(ARGS)

bench: .venv/$(if $(filter gpu gpu/%,$(ARGS)),serving,everything)  ## Benchmark and update docs/performance.md. ARGS=compare/sort runs one step.
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/everything  ## Send mixed load through a gateway for 20 minutes. ARGS=5 sets the minutes.
	$(BIN)/python -m tests.soak $(ARGS)

cluster-test:  ## Install the chart on the current Kubernetes cluster and test it under load.
	tests/deploy/cluster.sh $(ARGS)

compose-test:  ## Start the Compose stack and test it.
	tests/deploy/compose.sh

.venv/serving: $(INSTALL_PREREQUISITES)
	@echo "Installing Sortline into .venv"
	$(INSTALL) ".$(GPU)"
	@touch $@

# The tests start many processes, and PYTHONDONTWRITEBYTECODE would make each recompile its imports.
.venv/everything: $(INSTALL_PREREQUISITES)
	@echo "Installing Sortline, PyTorch and TensorFlow into .venv (7 GB)"
	$(INSTALL) ".[train,s3,test]" --compile-bytecode
	@touch $@

# uv finds or downloads the interpreter.
create-venv: | $(LOCAL_UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .venv

# $(PYTHON) runs outside the clone, where pyenv would require the version in .python-version.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --constraint constraints.txt uv
