PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

NATIVE_SOURCES := $(shell find csrc tests/ops/emulator -name "*.h" -o -name "*.cpp" -o -name "*.cu*")
PACKAGE := pyproject.toml constraints.txt setup.py CMakeLists.txt $(NATIVE_SOURCES)
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
CONFIGURE := $(BIN)/cmake -G Ninja -DMNER_WERROR=ON -DPython_EXECUTABLE=$(BIN)/python \
	-Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"

.PHONY: demo test pytest lint format sanitize stubs zh-clinical en-clinical benchmark gpu gpu-wheels

demo: .venv/installed
	@$(BIN)/python examples/demo.py

test: .venv/installed-dev
	@echo "Running linters, sanitizers and tests side by side. Each reports when it ends."
	@OMP_WAIT_POLICY=passive $(MAKE) --jobs=3 --output-sync --no-print-directory lint sanitize pytest

# With one thread each, or the workers' OpenMP threads would spin on one another's cores.
pytest: .venv/installed-dev $(if $(shell command -v npm),examples/node/node_modules)
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=auto --maxprocesses=4 --dist=loadfile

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
# Python is not instrumented, so the runtime is preloaded, with libstdc++ for its exception hook.
sanitize: .venv/installed-dev
	MAKEFLAGS= $(CONFIGURE) -B build/sanitize -DMNER_SANITIZE=ON -DMNER_CUDA=EMULATED
	MAKEFLAGS= $(BIN)/cmake --build build/sanitize
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:malloc_context_size=2 \
		MNER_TEST_NATIVE=build/sanitize MNER_TEST_CUDA=emulated \
		$(BIN)/pytest --quiet --capture=sys tests/ops

benchmark: .venv/installed-dev
	$(BIN)/python benchmarks/kernels.py

# The whole GPU job, offline, with the machine's own Python and torch. See docs/kernels.md.
gpu:
	PYTHON=$(PYTHON) benchmarks/gpu.sh

# What `make gpu` needs beyond a usual CUDA image. Run it where there is a network.
gpu-wheels:
	$(PYTHON) -m pip download --quiet --no-deps --only-binary=:all: --python-version 3.12 \
		--platform manylinux2014_x86_64 --platform manylinux_2_28_x86_64 --dest build/wheels \
		ahocorasick-rs opencc pytorch-crf

STUBS ?= .
stubs:
	$(BIN)/python -m grpc_tools.protoc -Iproto mner/v1/extraction.proto --python_out=$(STUBS) \
		--grpc_python_out=$(STUBS) --mypy_out=quiet:$(STUBS) --mypy_grpc_out=quiet:$(STUBS)

# These rebuild the bundled models from the corpora in DATA. Their cards say what those are.
WORK ?= build/$@
RECIPE = $(if $(DATA),,$(error set DATA to the folder that holds the corpora))$(BIN)/python -m recipes
zh-clinical: .venv/installed
	$(RECIPE).zh_clinical.pretrain $(DATA) $(WORK)/pretrained
	$(RECIPE).zh_clinical.train $(DATA) $(WORK)/pretrained $(WORK)/run mner/bundled/$@

en-clinical: .venv/installed
	$(RECIPE).en_clinical.teacher $(DATA) $(WORK)/teacher
	$(RECIPE).en_clinical.pretrain $(DATA) $(WORK)/teacher $(WORK)/pretrained
	$(RECIPE).en_clinical.train $(DATA) $(WORK)/teacher $(WORK)/pretrained $(WORK)/run mner/bundled/$@

examples/node/node_modules: examples/node/package-lock.json
	-npm ci --loglevel=error --prefix examples/node

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: $(PACKAGE) | .venv/pyvenv.cfg
	@echo "Installing mner into .venv. The first time takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/installed-dev: $(PACKAGE) | .venv/pyvenv.cfg
	$(INSTALL) ".[dev,benchmark,ray]"
	@touch $@ .venv/installed
