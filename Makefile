# `make demo` and `make test` install what they lack: ROCm from the distribution, and a virtual
# environment with wavetap in it.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(PATH):/opt/rocm/bin
# As the wheel is built, so that the tests find its packages compiled.
export GOFLAGS += -trimpath
# pip compiles nothing here, so Python must be free to keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

# The second ROCm that the tests run on, and a CPU build of PyTorch, if micromamba is there to install them.
ROCM63 := $(abspath build/rocm-6.3)
TORCH := $(abspath build/torch)
ifneq ($(shell command -v micromamba),)
export WAVETAP_TEST_ROCM63 ?= $(ROCM63)
export WAVETAP_TEST_TORCH ?= $(TORCH)
endif

SOURCES := pyproject.toml go.mod go.sum $(shell find arrowout cmd core pybind vgpu -type f \
	-not -name '*_test.go' -not -path '*/testdata/*' -not -path '*/__pycache__/*' \
	-not -path '*/_native/*' -not -path '*/_gen/*')

.PHONY: demo test test-go test-python test-install test-rocm7 test-matrix test-pythons bench lint generate \
	check-generated rocm test-tools debootstrap clean

ifneq ($(wildcard /dev/kfd),)
demo: WHERE := the real GPU
else
demo: WHERE := the virtual GPU, since there is no /dev/kfd: its times are modelled
demo: RUN_FLAGS := --vgpu gfx90a
build/saxpy: HIP_FLAGS := --offload-arch=gfx90a
bench: ON_GPU := $(BIN)/wavetap vgpu --
endif

demo: $(VENV)/installed build/saxpy
	@echo "Profiling on $(WHERE)."
	$(BIN)/wavetap run $(RUN_FLAGS) -d build -o demo --overwrite -- build/saxpy

build/saxpy-gfx90a: HIP_FLAGS := --offload-arch=gfx90a
build/saxpy build/saxpy-gfx90a: examples/saxpy.hip | rocm
	@mkdir -p build
	hipcc -O2 $(HIP_FLAGS) $< -o $@

test: $(VENV)/installed rocm test-tools $(filter $(ROCM63) $(TORCH),$(WAVETAP_TEST_ROCM63) $(WAVETAP_TEST_TORCH))
	$(MAKE) -j2 --output-sync --no-print-directory test-go test-python

# What shares memory between goroutines, or with C, is also tested under the race detector and cgo's checks.
# `make lint` does the vetting.
RACY := $(addprefix ./core/agent/internal/,hsa dispatch copies threadtracing) \
	./core/record ./core/internal/protocol/ring ./core/internal/amd/streaming
test-go:
	go test -vet=off ./...
	GOEXPERIMENT=cgocheck2 go test -vet=off -race $(RACY)
	GOEXPERIMENT=cgocheck2 go test -vet=off -race -run CStream ./arrowout

test-python:
	PATH="$(abspath $(BIN)):$$PATH" pytest -n 2

test-install: $(VENV)/installed build/saxpy-gfx90a
	$(BIN)/auditwheel show dist/*.whl | tr '\n' ' ' | grep -q "platform tag: *\"$$(ls dist | grep -o 'manylinux.*_64')\""
	scripts/test-install dist/*.whl build/saxpy-gfx90a

# The trees of other Debian suites. Go passes over a directory whose name begins with an underscore.
TREES := build/_trees
$(TREES)/experimental/ready: scripts/packages/experimental
$(TREES)/%/ready: scripts/packages/common scripts/make_tree.py | debootstrap
	$(PYTHON) scripts/make_tree.py $* $(@D) $(filter scripts/packages/%,$^)
	cat $(filter scripts/packages/%,$^) >$@

# The tests whose outcome may depend on the runtimes.
RUNTIME_TESTS := $(wildcard pytests/gpu/test_*.py pytests/running/test_*.py) pytests/failures/test_guards.py \
	pytests/command/test_rocprofv3.py pytests/python/test_capture.py
ROCM7_TESTS = $(sort $(RUNTIME_TESTS) $(wildcard pytests/failures/test_*.py pytests/software/test_*.py) \
	pytests/command/test_command.py pytests/python/test_expect.py pytests/python/test_plugin.py \
	$(shell grep -rlF mark.rocm7 --include='test_*.py' pytests))
ROCM7_PACKAGES = $(sort $(dir $(shell grep -rlE 'EachROCm|NeedsROCm7' --include='*_test.go' ./core ./vgpu)))
# The Go tests need AMD's library by this name. wavetap must do without it, as in ROCm's wheels.
AQLPROFILE := $(abspath build/libhsa-amd-aqlprofile64.so)

test-rocm7: $(VENV)/installed $(TREES)/experimental/ready
	scripts/test-debian experimental dist/*.whl -n 2 --rocm7 $(ROCM7_TESTS)
	go list -deps -test $(ROCM7_PACKAGES) >/dev/null # Fetches the modules, which Go may be unable to do in the tree.
	ln -sf /usr/lib/x86_64-linux-gnu/$(notdir $(AQLPROFILE)).1 $(AQLPROFILE)
	scripts/in-tree $(TREES)/experimental WAVETAP_AQLPROFILE=$(AQLPROFILE) go test -vet=off -count=1 $(ROCM7_PACKAGES)

# Adds Debian 13 (ROCr 6.1 with HIP 5.7) and sid (6.4). What needs 6.3 or 7 skips there.
test-matrix: test test-rocm7 $(TREES)/trixie/ready $(TREES)/sid/ready
	for suite in trixie sid; do \
		WAVETAP_TEST_NO_ROCM63=1 scripts/test-debian $$suite dist/*.whl -n 2 $(RUNTIME_TESTS) || exit; done

# Checks the probe's offsets into CPython's frames on every release that it lists. It needs micromamba.
test-pythons: $(VENV)/installed
	scripts/test-pythons

# It needs a quiet machine, and 8 GB for temporary files. docs/performance.md explains the figures.
bench: $(VENV)/installed rocm $(TORCH)
	$(ON_GPU) $(BIN)/python pytests/benchmarks/overhead.py
	$(ON_GPU) $(BIN)/python pytests/benchmarks/growth.py
	$(ON_GPU) $(BIN)/python pytests/benchmarks/recorder.py
	$(BIN)/python pytests/benchmarks/armed.py
	$(BIN)/python pytests/benchmarks/operators.py $(TORCH)/bin/python
	go test ./core/internal/collector -run - -bench Records -count 5

# The linter's cache, and Go's for cgo under -trimpath, hold absolute paths under keys that lack them. They would lead
# the linter into another checkout.
lint: $(VENV)/installed
	GOFLAGS= GOLANGCI_LINT_CACHE=$(abspath build/lint-cache) golangci-lint run
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@mkdir -p build
	for dir in core/probe vgpu/shim vgpu/aqlprofile; do \
		$(CC) -O2 -Wall -Wextra -Werror -shared -fPIC -fvisibility=hidden $$(find $$dir -name '*.[cS]') -o build/lint.so || exit; done
	for file in command entries; do $(CC) -O2 -Wall -Wextra -Werror -c pybind/$$file.c -o build/lint.o || exit; done
	$(CC) -O2 -Wall -Wextra -Werror -c pybind/capsule.c -o build/lint.o \
		-I"$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"

# Descriptions of other releases name their headers in their first line; see docs/internals/architecture.md.
EXTRACT := go run ./core/internal/amd/rocm/extract -source
RELEASES := core/internal/amd/rocm/releases
generate: rocm
	$(EXTRACT) "Debian's libamdhip64-dev 5.2.3" hip /usr/include $(RELEASES)/hip-5.2.txt
	$(EXTRACT) "Debian's libhsa-runtime-dev 5.2.3" hsa /usr/include/hsa $(RELEASES)/hsa-5.2.txt
	go generate ./...

check-generated: generate
	git diff --exit-code -- $$(git grep -l 'Code generated .* DO NOT EDIT')

rocm:
	@command -v hipcc >/dev/null || scripts/apt-install hipcc libamdhip64-dev libhsa-runtime-dev rocm-device-libs g++

test-tools:
	@command -v llvm-mc-19 >/dev/null && command -v clang-19 >/dev/null || \
		scripts/apt-install clang-19 clang-tools-19 lld-19 llvm-19
	@for library in libsqlite3.a libunwind.so.1 libunwind.so.8 libgc.so.1; do \
		test -e "$$($(CC) -print-file-name=$$library)" || scripts/apt-install libsqlite3-dev libunwind-19 libunwind8 libgc1; done
	@command -v mpirun >/dev/null && command -v mpicc >/dev/null || scripts/apt-install openmpi-bin libopenmpi-dev
	@command -v chromium >/dev/null || command -v chromium-headless-shell >/dev/null || \
		scripts/apt-install --no-install-recommends chromium-headless-shell

debootstrap:
	@command -v debootstrap >/dev/null || scripts/apt-install debootstrap

$(ROCM63):
	micromamba create -y -q -p $@ -c conda-forge hip-runtime-amd=6.3.3
	micromamba install -y -q -p $@ -c conda-forge --no-deps rocm-device-libs=6.4.3

# It has the virtual environment's Python, whose packages some tests import beside it.
$(TORCH):
	micromamba create -y -q -p $@ -c conda-forge 'pytorch=2.13.0=cpu_generic*' \
		python=$$($(PYTHON) -c 'import sysconfig; print(sysconfig.get_python_version())')

$(BIN)/pip:
	@command -v $(CC) >/dev/null || scripts/apt-install gcc libc6-dev
	@$(PYTHON) -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' \
		2>/dev/null || scripts/apt-install python3-venv python3-dev
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(SOURCES) | $(BIN)/pip
	@echo "Building wavetap; the first time takes a few minutes."
	@rm -rf dist
	$(BIN)/pip wheel -q --no-deps -w dist .
	$(BIN)/pip install -q --no-compile --force-reinstall --no-deps dist/*.whl
	$(BIN)/pip install -q --no-compile "$$(echo dist/*.whl)[dev]"
	@touch $@

clean:
	rm -rf build dist $(VENV) pybind/wavetap/_native
