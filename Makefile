# The everyday commands, over CMake. Each installs what it needs on Debian and Ubuntu.
#
#   make                  build/libmlxc.so
#   make demo             train a small transformer; TEXT=file for your own text, DURATION=seconds
#   make test             the test suite, on the GPU if there is one, and on the CPU; FILTER=name for a part of it
#   make test-python      install the Python package in an environment of its own, and test it; FILTER as above
#   make test-clients     the same with ollama and mlx-lm, on real models, which it downloads
#   make test-go          lint and test the Go package; also test-rust and test-elixir
#   make test-install     install the library and the wheel away from here, and use them; FILTER as above
#   make bench            braze beside MLX, JAX and torch.compile; ROWS='gelu matmul' or steady, PEERS='jax torch' or none
#   make bench-models     the part of it that times language models beside llama.cpp; MODELS=135m, BITS='8 4'
#   make bench-gpu        the part of it for a GPU; PYTHON=program that has JAX and torch for CUDA; ROWS, PEERS as above
#   make bench-breadth    every op and layer beside NumPy, PyTorch and JAX; SEED=7, FRACTION=0.1; ROWS, PEERS as above
#   make reference        rewrite docs/reference from the Python docstrings; PYTHON=program
#   make lint, format     check the sources, or lay them out
#   make install          the libraries, headers, braze.pc and CMake packages, under PREFIX (and DESTDIR)
#   make install-ollama   put the library where ollama finds it; OLLAMA=path if that is not on PATH
#   make wheel            a wheel that carries all it needs, in build/dist; PYTHON=program
#   make clean
#
# BUILD=folder builds elsewhere, and CMAKE_FLAGS=-D... goes to CMake.

BUILD := build
CLIENTS ?= $(BUILD)/clients
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTHON ?= python3
TOOLS = $(BUILD)/wheel-tools

# TEXT reaches the demo through the environment, so neither make nor the shell reads anything into a file's name.
override TEXT := $(value TEXT)
export TEXT
MAKEOVERRIDES :=

OWN_TEXT = $(wildcard README.md docs/*.md src/*/*.[ch] src/*/*/*.[ch] examples/*/*.[ch])
VERSION = $(shell awk '/^project/ { print $$3 }' CMakeLists.txt)

need = scripts/need gcc libc6-dev cmake pkg-config libsleef-dev libyajl-dev zlib1g-dev libzip-dev liblzma-dev
configure = cmake -S . -B '$(BUILD)' -DCMAKE_INSTALL_LIBDIR=lib $(CMAKE_FLAGS) >/dev/null
compile = MAKEFLAGS=--no-print-directory cmake --build '$(BUILD)' --parallel $(JOBS) --target
for_pip = CMAKE_ARGS='$(CMAKE_FLAGS)' CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) WHEELS='$(BUILD)/wheels'

.PHONY: all libraries for-ollama demo build-tests test test-python clients test-clients test-install bench bench-models
.PHONY: bench-breadth bench-gpu test-go test-rust test-elixir reference lint format install install-ollama wheel clean
.NOTPARALLEL:
.SILENT:

all:
	$(need)
	$(configure)
	$(compile) mlxc

libraries: all
	$(compile) mlxc-static

for-ollama: all
	$(compile) mlxc-ollama

demo:
	$(need)
	$(configure)
	$(compile) transformer
	'$(BUILD)/examples/transformer' $(if $(DURATION),-s '$(DURATION)') -- $(if $(TEXT),"$$TEXT",$(OWN_TEXT))

build-tests:
	$(need) libcmocka-dev libjansson-dev libopenblas0-pthread
	$(configure) -DBRAZE_TESTS=ON
	$(compile) braze-tests

test: build-tests
	'$(BUILD)/tests/braze-tests' --gpu $(if $(FILTER),'$(FILTER)')
	'$(BUILD)/tests/braze-tests' $(if $(FILTER),'$(FILTER)')

test-python:
	$(need) g++ libopenblas0-pthread
	$(for_pip) scripts/test-python '$(BUILD)/python' $(if $(FILTER),-k '$(FILTER)')

clients: for-ollama
	$(need) g++
	$(for_pip) scripts/install-clients '$(CLIENTS)' '$(BUILD)'

test-clients: clients
	'$(CLIENTS)/bin/pytest' --quiet tests/clients $(if $(FILTER),-k '$(FILTER)')

test-go test-rust test-elixir: all
	scripts/$@ '$(BUILD)'

test-install: libraries for-ollama wheel
	$(need) git lld libopenblas0-pthread
	BUILD='$(BUILD)' '$(TOOLS)/bin/pytest' --quiet tests/install $(if $(FILTER),-k '$(FILTER)')

bench-models: clients
	$(compile) braze-bench
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/install-llama-cpp '$(CLIENTS)'
	'$(CLIENTS)/bin/python' bench/models/compare.py --build '$(BUILD)' $(if $(MODELS),--models $(MODELS)) \
	  $(if $(BITS),--bits $(BITS))

bench-gpu:
	$(need) python3 python3-dev
	'$(PYTHON)' bench/gpu.py --build '$(BUILD)' $(ROWS) $(if $(PEERS),--peers $(PEERS))

bench:
	$(need) python3
	$(configure)
	$(compile) braze-bench
	python3 bench/run.py --build '$(BUILD)' $(ROWS) $(if $(PEERS),--peers $(PEERS))
	$(if $(ROWS)$(PEERS),,$(MAKE) --no-print-directory bench-models bench-gpu)

bench-breadth:
	$(need) python3
	$(configure)
	$(compile) braze-bench
	PYTHONPATH=bench python3 -m breadth --build '$(BUILD)' $(ROWS) $(if $(SEED),--seed '$(SEED)') \
	  $(if $(FRACTION),--fraction '$(FRACTION)') $(if $(PEERS),--peers $(PEERS))

# The module is built in place, beside the package's Python sources. -U forgets the headers of an earlier PYTHON.
reference: override BUILD := $(BUILD)/reference
reference:
	$(need) python3 python3-dev
	$(configure) -U '*Python*' -DBRAZE_PYTHON=ON -DBRAZE_LTO=OFF -DPython_EXECUTABLE="$$(command -v '$(PYTHON)')"
	$(compile) _core
	PYTHONPATH=bindings/python '$(PYTHON)' scripts/reference.py

lint:
	$(need) libcmocka-dev libjansson-dev
	$(configure) -DBRAZE_TESTS=ON
	scripts/lint check '$(BUILD)'

format:
	scripts/lint format '$(BUILD)'

install: libraries
	DESTDIR='$(DESTDIR)' cmake --install '$(BUILD)' --prefix '$(or $(PREFIX),/)' >/dev/null
	if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi
	echo 'Installed braze $(VERSION) under $(DESTDIR)$(PREFIX)'

install-ollama: for-ollama
	scripts/add-to-ollama '$(BUILD)' $(if $(OLLAMA),'$(OLLAMA)')

wheel:
	$(need) python3 python3-dev
	scripts/make-environment '$(TOOLS)' scripts/wheel-requirements.txt '$(PYTHON)'
	wheel=$$($(for_pip) scripts/build-wheel '$(TOOLS)/bin/python') && \
	  scripts/repair-wheel '$(TOOLS)' "$$wheel" '$(BUILD)/dist'

clean:
	rm -rf '$(BUILD)'
