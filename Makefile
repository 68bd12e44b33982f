PYTHONS := python3 python python3.14 python3.13 python3.12 python3.11 py
IS_RECENT := -c "import sys; sys.exit(sys.version_info < (3, 11))"
# Debian's Python has no ensurepip without the package python3-venv.
FOUND = $(shell for python in $(if $(PYTHON),"$(PYTHON)",$(PYTHONS)); do \
	"$$python" $(IS_RECENT) 2>/dev/null && "$$python" -c "import ensurepip" 2>/dev/null \
	&& echo "$$python" && break; done)
NO_PYTHON = draftcast needs Python 3.11 or newer, with venv (on Debian and Ubuntu: apt install \
	python3-venv). Tried: $(or $(PYTHON),$(PYTHONS)). Install it from python.org, or name yours: \
	make PYTHON=/path/to/python
NO_COMPILER := llama.cpp needs a C++ compiler, and none is on PATH. Install build-essential, \
	Xcode's command line tools or Visual Studio's Build Tools.

# Functions of an environment's folder. Windows keeps its programs in Scripts.
programs = $1/$(shell test -d $1/Scripts && echo Scripts || echo bin)
runs = $(shell $(call programs,$1)/python $2 2>/dev/null && echo yes)
# The target that makes it anew, if it is missing, too old or without pip.
renewal = $(if $(and $(call runs,$1,$(IS_RECENT)),$(call runs,$1,-c "import pip")),,$1.new)

BIN = $(call programs,.venv)
CLIENTS := .servers/clients
# Stops an install that hangs. macOS has no `timeout`, and Windows' own only waits.
TIMEOUT := $(shell timeout 9 true >/dev/null 2>&1 && echo timeout 3600)
PIP = $(TIMEOUT) $(BIN)/python -m pip

# Build llama.cpp for this CPU, without the parts that draftcast never loads. Flags already in
# CMAKE_ARGS, such as -DGGML_CUDA=ON, are kept.
LLAMA_FLAGS := -DGGML_NATIVE=ON -DLLAVA_BUILD=OFF \
	'-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/tools/llama-core-only.cmake'
INSTALL = CMAKE_ARGS="$(LLAMA_FLAGS) $(CMAKE_ARGS)" $(PIP) install --quiet --editable

SERVERS ?= llama-server ollama vllm
OUT ?= bench.json
NATIVE_SERVER := .servers/native/bin/llama-server
LLAMA_SERVER ?= $(NATIVE_SERVER)

.PHONY: demo install test test-servers test-clients lint bench .venv.new $(CLIENTS).new

demo: install
	$(BIN)/draftcast generate --method dccd --schema examples/change.schema.json \
		"Pens cost 3 dollars each. I buy 4 pens and pay with a 20 dollar note. How much change do I get?"

install: .venv/.local

test: .venv/.dev
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

test-servers: .venv/.dev
	tools/test-servers.sh $(SERVERS)

test-clients: install $(CLIENTS)/.installed
	$(call programs,$(CLIENTS))/pytest --confcutdir tests/clients tests/clients --model "$(MODEL)"

bench: .venv/.dev $(filter $(NATIVE_SERVER),$(LLAMA_SERVER))
	$(BIN)/python -m benchmarks.speed $(OUT) --llama-server $(LLAMA_SERVER) $(BENCH_ARGS)

$(NATIVE_SERVER): | .venv/.dev
	tools/build-llama-server.sh

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv.new $(CLIENTS).new: %.new:
	"$(or $(FOUND),$(error $(NO_PYTHON)))" -m venv $(if $(call runs,$*,$(IS_RECENT)),,--clear) $*

.venv/.local: pyproject.toml $(call renewal,.venv)
	@echo "Installing. The first time, this compiles llama.cpp: 5 to 9 minutes on 2 cores."
	$(INSTALL) ".[local]" || { command -v "$${CXX:-c++}" >/dev/null || echo "$(NO_COMPILER)"; false; }
	@touch $@

$(CLIENTS)/.installed: tests/clients/requirements.txt tests/clients/package.json \
		$(call renewal,$(CLIENTS))
	@command -v npm >/dev/null || { echo "The Vercel AI SDK's tests need Node.js and npm."; false; }
	$(TIMEOUT) $(call programs,$(CLIENTS))/python -m pip install --quiet --no-compile -r $<
	cp tests/clients/package.json $(CLIENTS)
	cd $(CLIENTS) && $(TIMEOUT) npm install --no-audit --no-fund --no-package-lock --ignore-scripts
	@touch $@

.venv/.dev: .venv/.local
	$(INSTALL) ".[local,documents,transformers,eval,dev]"
	@touch $@
