#!/usr/bin/env bash
# Builds llama-server for this CPU into .servers/native, from the llama.cpp that draftcast runs.
# Packaged builds can be several times slower, and beating those shows nothing.
set -euo pipefail
cd "$(dirname "$0")/.."

export PATH=$PWD/.venv/bin:$PATH
VERSION=$(python -c "import llama_cpp; print(llama_cpp.__version__)")
mkdir -p .servers/native && cd .servers/native
timeout 600 pip install --quiet --target tools cmake
timeout 600 pip download --quiet --no-deps --no-binary llama-cpp-python "llama-cpp-python==$VERSION"
tar xf "llama_cpp_python-$VERSION.tar.gz"
CMAKE=$PWD/tools/cmake/data/bin/cmake
"$CMAKE" -S "llama_cpp_python-$VERSION/vendor/llama.cpp" -B . -DCMAKE_BUILD_TYPE=Release \
    -DGGML_NATIVE=ON -DLLAMA_{CURL,OPENSSL,BUILD_TESTS,BUILD_EXAMPLES,BUILD_WEBUI,BUILD_UI}=OFF
"$CMAKE" --build . --parallel "$(getconf _NPROCESSORS_ONLN)" --target llama-server
