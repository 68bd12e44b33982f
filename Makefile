PYTHON ?= python3
BIN := .venv/bin
# Stops an install that hangs; macOS has no `timeout`.
TIMEOUT := $(if $(shell command -v timeout),timeout 3600)
PIP := $(TIMEOUT) $(BIN)/pip

# Build llama.cpp for this CPU, without the parts that draftcast never loads. Flags already in
# CMAKE_ARGS, such as -DGGML_CUDA=ON, are kept.
LLAMA_FLAGS := -DGGML_NATIVE=ON -DLLAVA_BUILD=OFF \
	'-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/tools/llama-core-only.cmake'
INSTALL := CMAKE_ARGS="$(LLAMA_FLAGS) $(CMAKE_ARGS)" $(PIP) install --quiet --editable

SERVERS ?= llama-server ollama vllm
OUT ?= bench.json

.PHONY: demo install test test-servers test-clients lint bench

demo: install
	$(BIN)/draftcast generate --method dccd --schema examples/change.schema.json \
		"Pens cost 3 dollars each. I buy 4 pens and pay with a 20 dollar note. How much change do I get?"

install: .venv/.local

test: .venv/.dev
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

test-servers: .venv/.dev
	tools/test-servers.sh $(SERVERS)

test-clients: install
	$(PYTHON) -m venv .servers/clients
	$(TIMEOUT) .servers/clients/bin/python -m pip install --quiet -r tests/clients/requirements.txt
	.servers/clients/bin/pytest --confcutdir tests/clients tests/clients

bench: .venv/.dev
	$(PIP) install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.speed $(OUT) $(BENCH_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.local: pyproject.toml | $(BIN)/pip
	@echo "Installing. The first time, this compiles llama.cpp: 5 to 9 minutes on 2 cores."
	$(INSTALL) ".[local]"
	@touch $@

.venv/.dev: .venv/.local
	$(INSTALL) ".[local,transformers,eval,dev]"
	@touch $@
