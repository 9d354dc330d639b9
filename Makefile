PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The tests start many processes, and each would compile torch's sources again.
unexport PYTHONDONTWRITEBYTECODE

NATIVE_SOURCES := $(shell find csrc tests/ops/emulator tests/engine -name "*.h" -o -name "*.cpp" -o -name "*.cu*")
PACKAGE := pyproject.toml constraints.txt requirements-slim.txt setup.py CMakeLists.txt \
	$(NATIVE_SOURCES)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
CONFIGURE := $(BIN)/cmake -G Ninja -DMNER_WERROR=ON -DPython_EXECUTABLE=$(BIN)/python \
	-Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"
# Python is not instrumented, so the runtime is preloaded, with libstdc++ for its exception hook.
SANITIZED := \
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:malloc_context_size=2 \
	MNER_TEST_NATIVE=build/sanitize MNER_TEST_CUDA=emulated

.PHONY: demo install test pytest lint format sanitize sanitized-build fuzz arm api stubs benchmark
.PHONY: gpu gpu-wheels zh-clinical en-clinical

# It makes the slim install, unless the full one is there. See docs/installing.md.
demo: $(or $(wildcard .venv/installed),.venv/installed-slim)
	@$(BIN)/python examples/demo.py

install: .venv/installed

test:
	@echo "Installing, then running linters, sanitizers and tests side by side. Each reports at its end."
	@OMP_WAIT_POLICY=passive $(MAKE) --jobs=3 --output-sync --no-print-directory pytest sanitize lint

# With one thread each, or the workers' OpenMP threads would spin on one another's cores.
# In the files' own order, or the slowest, which have few tests, would be left until last.
pytest: .venv/installed-dev $(if $(shell command -v npm),examples/node/node_modules)
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=auto --maxprocesses=4 \
		--dist=loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_SOURCES)

format: .venv/installed-dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	@$(BIN)/clang-format -i $(NATIVE_SOURCES)

# The kernel tests under ASan and UBSan, with the CUDA sources emulated. Needs GCC on Linux.
sanitize: .venv/installed-dev sanitized-build
	$(SANITIZED) $(BIN)/pytest --quiet --capture=sys -m "not unsanitized" tests/ops tests/engine

fuzz: .venv/installed-dev sanitized-build
	$(SANITIZED) $(BIN)/python -m benchmarks.fuzz_models

# It needs only the build tools, so it takes whatever time pip leaves while installing the rest.
sanitized-build: .venv/installed-build
	MAKEFLAGS= $(CONFIGURE) -B build/sanitize -DMNER_SANITIZE=ON -DMNER_CUDA=EMULATED
	MAKEFLAGS= nice $(BIN)/cmake --build build/sanitize

# Cross-compiles the engine for Arm, and runs it on emulated CPUs with and without dot products.
# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
arm: .venv/installed-build
	$(BIN)/cmake -G Ninja -B build/arm -DMNER_STANDALONE=ON -DMNER_WERROR=ON \
		-DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
	$(BIN)/cmake --build build/arm
	qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu neoverse-n1 build/arm/check_engine neon_dot
	qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a72 build/arm/check_engine

benchmark: .venv/installed-dev
	$(BIN)/python benchmarks/kernels.py

# The whole GPU job, offline, with the machine's own Python and torch. See docs/kernels.md.
gpu:
	PYTHON=$(PYTHON) benchmarks/gpu.sh

# What `make gpu` needs beyond a usual CUDA image. Run it where there is a network.
gpu-wheels:
	$(PYTHON) -m pip download --quiet --no-deps --only-binary=:all: --python-version 3.12 \
		--platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64 --dest build/wheels \
		--constraint constraints.txt ahocorasick-rs cn2an msgspec opencc proces pytorch-crf

api: .venv/installed
	$(BIN)/python -m docs.write_api

STUBS ?= .
stubs:
	$(BIN)/python -m grpc_tools.protoc -Iproto mner/v1/extraction.proto --python_out=$(STUBS) \
		--grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS)

# These rebuild the bundled models from the corpora in DATA. Their cards say what those are.
# One thread, because another count gives other weights. Run both at once to use two cores.
WORK ?= build/$@
zh-clinical en-clinical: .venv/installed-dev
	$(if $(DATA),,$(error set DATA to the folder that holds the corpora))
	OMP_NUM_THREADS=1 $(BIN)/python -m recipes.clinical $(@:-clinical=) $(DATA) $(WORK) mner/bundled/$@

examples/node/node_modules: examples/node/package-lock.json
	-npm ci --loglevel=error --prefix examples/node

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed-slim: $(PACKAGE) | .venv/pyvenv.cfg
	@echo "Installing mner into .venv, without torch. Compiling takes a minute or two."
	$(INSTALL) --no-deps --no-compile --requirement requirements-slim.txt --editable .
	@touch $@

.venv/installed: $(PACKAGE) | .venv/pyvenv.cfg
	@echo "Installing mner into .venv, with torch. The first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

# The pip that comes with Python 3.11 takes three times as long to choose versions.
.venv/installed-build: | .venv/pyvenv.cfg
	$(INSTALL) --upgrade pip cmake ninja pybind11
	@touch $@

# Compiling every module beforehand takes minutes, and few of them are ever imported.
.venv/installed-dev: $(PACKAGE) | .venv/installed-build
	MAKEFLAGS= $(INSTALL) --no-compile --editable ".[dev,benchmark,ray]"
	@touch $@ .venv/installed
