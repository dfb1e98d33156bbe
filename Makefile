# Each target installs what it lacks, and says so. TREADLE_INSTALL=0 leaves system packages alone.
BUILD ?= build
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
# Taken as typed, so that any file name works.
override IMAGE := $(or $(value IMAGE),examples/chelsea.png)
MODEL ?= resnet18
DEVICES ?= cuda
DEVICE ?= auto
DURATION ?= 600
PREFIX ?= /usr/local
export IMAGE MODEL

venv_python := $(CURDIR)/.venv/bin/python
with_module := PYTHONPATH="$(abspath $(BUILD))/python"
# $(call configure,<preset>). The presets differ only in the parts that they add to the library.
configure = cmake --preset $(1) -B $(BUILD) $(CMAKE_ARGS) >/dev/null
build = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: generate install wheel test-packages
.PHONY: windows test-windows compile-windows-platform
.PHONY: fuzz soak test-asan test-tsan
.PHONY: help demo chat test test-variants test-neon test-metal cross-compile check-vendors bench lint clean configure-all
.NOTPARALLEL:

help:
	@echo 'make demo    classify a photo with ResNet-18 on the CPU and each GPU (IMAGE=your.jpg MODEL=resnet50)'
	@echo 'make chat    talk with SmolLM2-135M, or with your own Llama or GGUF file (ARGS=--help)'
	@echo 'make install build the libraries and the treadle command, and install them (PREFIX=$(PREFIX))'
	@echo 'make wheel   build an sdist and a portable wheel in dist/'
	@echo 'make windows cross-build the DLL and the command for Windows, into dist/windows'
	@echo 'make test    build everything, then run the C++ and Python tests'
	@echo 'make test-packages  install and use the last commit by every route, outside the checkout'
	@echo 'make test-variants  run the matmul and convolution cases with each variant forced (DEVICES=cuda)'
	@echo 'make soak    check mixed work on eight threads, and that memory levels off (DEVICE=auto DURATION=600)'
	@echo 'make fuzz    run libFuzzer on the readers of files (ARGS=--help)'
	@echo 'make test-asan, make test-tsan  run the C++ tests under the address or the thread sanitizer'
	@echo 'make test-neon  build for 64-bit Arm, and run the case list under qemu-user'
	@echo 'make test-windows  build for Windows, and run the tests under Wine'
	@echo 'make test-metal  run every test on the GPU of a Mac, or on Linux on a test double of Metal'
	@echo 'make cross-compile  compile the library for arm64 macOS, without linking'
	@echo 'make check-vendors  compile the kernels with the compilers of AMD and Intel, with no GPU'
	@echo 'make bench   time the operations and models beside PyTorch (ARGS=--help)'
	@echo 'make generate  rewrite the stubs, the C prototypes and the tables of the reference'
	@echo 'make lint    run clang-format, clang-tidy, ruff and mypy'
	@echo 'make clean   remove the build folder and .venv'
	@echo 'Settings: BUILD=$(BUILD) JOBS=$(JOBS) CMAKE_ARGS=$(CMAKE_ARGS)'

demo:
	@test -f "$$IMAGE" || { printf 'There is no image at %s\n' "$$IMAGE" >&2; exit 1; }
	@case $$MODEL in resnet18 | resnet50) ;; \
	  *) printf 'MODEL must be resnet18 or resnet50, got %s\n' "$$MODEL" >&2; exit 1 ;; esac
	@scripts/install.sh build examples
	@$(call configure,demo)
	@$(build)
	@export TREADLE_NVRTC="$$(scripts/nvrtc.sh --if-driver)"; \
	if ! test -x $(BUILD)/examples/classify; then \
	  echo 'The classify example was not built, so here is a small checked computation instead.'; \
	elif ! model="$$(scripts/fetch_resnet.sh "$$MODEL")"; then \
	  echo 'The model could not be downloaded (offline?), so here is a small checked computation instead.'; \
	else \
	  exec $(BUILD)/examples/classify "$$IMAGE" $(ARGS) \
	    --weights "$$model/model.safetensors" --labels "$$model/labels.json"; \
	fi; \
	$(BUILD)/examples/quick_check

chat: .venv/module.installed .venv/chat.installed
	@scripts/install.sh build python
	@$(call configure,python)
	@$(build) --target treadle_python
	@TREADLE_NVRTC="$$(scripts/nvrtc.sh --if-driver)" $(with_module) "$(venv_python)" examples/chat.py $(ARGS)

install:
	@scripts/install.sh build
	@$(call configure,install)
	@$(build)
	cmake --install $(BUILD) --strip --prefix "$(PREFIX)"

wheel: .venv/package.installed
	@scripts/install.sh build python
	@CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/build_wheel.sh dist

windows:
	@scripts/install.sh build mingw windows
	@scripts/build_windows.sh $(BUILD)/windows $(JOBS) -DTREADLE_TESTS=OFF -DTREADLE_EXAMPLES=OFF $(CMAKE_ARGS)
	cmake --install $(BUILD)/windows --strip --prefix dist/windows

test: configure-all .venv/test.installed
	@$(build)
	@TREADLE_NVRTC="$$(scripts/nvrtc.sh)" \
	  ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error

test-packages: .venv/package.installed
	@scripts/install.sh build python packages
	@JOBS=$(JOBS) scripts/check_packages.sh $(ARGS)

test-variants:
	@scripts/install.sh build test
	@$(call configure,default) -DTREADLE_TESTS=ON
	@$(build) --target treadle_tests
	@TREADLE_NVRTC="$$(scripts/nvrtc.sh --if-driver)" JOBS=$(JOBS) \
	  scripts/check_variants.sh $(BUILD)/treadle_tests $(DEVICES)

soak:
	@scripts/install.sh build test
	@$(call configure,default) -DTREADLE_TESTS=ON
	@$(build) --target treadle_soak
	@TREADLE_NVRTC="$$(scripts/nvrtc.sh --if-driver)" $(BUILD)/treadle_soak $(DEVICE) $(DURATION)

fuzz: configure-all .venv/test.installed
	@scripts/install.sh fuzz
	@$(build) --target fuzzer
	@"$(venv_python)" tests/io/fuzz.py $(BUILD)/tests/io/fuzz_files $(ARGS)

test-asan test-tsan: test-%:
	@scripts/install.sh build test
	@scripts/sanitize.sh $* $(BUILD)/$* $(JOBS) $(CMAKE_ARGS)

test-neon:
	@scripts/install.sh build arm
	@scripts/test_neon.sh $(BUILD)/neon $(JOBS) $(CMAKE_ARGS)

test-windows: .venv/windows.installed
	@scripts/install.sh build mingw windows wine
	@scripts/build_windows.sh $(BUILD)/windows $(JOBS) -DTREADLE_TESTS=ON -DTREADLE_EXAMPLES=ON $(CMAKE_ARGS)
	@scripts/test_windows.sh $(BUILD)/windows $(JOBS)

# CI's share of test-windows. The host's headers serve for fmt.
compile-windows-platform:
	@scripts/install.sh build mingw
	printf '#include "%s"\n' src/platform/*.cpp | x86_64-w64-mingw32-g++-posix -std=c++20 -fsyntax-only \
	  -Wall -Wextra -Werror -I. -Iinclude -Isrc -idirafter /usr/include -x c++ -

test-metal:
	@scripts/install.sh build test
	@$(call configure,default) -DTREADLE_TESTS=ON
	@$(build) --target metal_check

cross-compile: .venv/cross.installed
	@scripts/install.sh build
	@$(call configure,default)
	"$(venv_python)" scripts/cross_compile.py --build $(BUILD) --jobs $(JOBS) $(ARGS)

check-vendors:
	@scripts/install.sh build test vendors
	@$(call configure,default) -DTREADLE_TESTS=ON
	@$(build) --target vendor_programs
	@python3 scripts/check_vendors.py --build $(BUILD) --jobs $(JOBS) $(ARGS)

bench: .venv/module.installed .venv/bench.installed
	@scripts/install.sh build python
	@$(call configure,python)
	@$(build)
	@TREADLE_NVRTC="$$(scripts/nvrtc.sh --if-driver)" $(with_module) "$(venv_python)" -m bench $(ARGS)

generate: configure-all
	@$(build) --target treadle_python support_table
	@PYTHONPATH="$(abspath $(BUILD))/python:scripts" "$(venv_python)" -m generate

lint: configure-all .venv/lint.installed
	@scripts/install.sh lint
	find include src cli conformance bench tests examples python \( -name '*.[ch]pp' -o -name '*.[ch]' \) -exec clang-format --dry-run --Werror {} +
	.venv/bin/python scripts/check_includes.py
	.venv/bin/ruff format --check .
	.venv/bin/ruff check .
	.venv/bin/mypy
	.venv/bin/python scripts/tidy.py --build $(BUILD) --jobs $(JOBS)

clean:
	rm -rf .venv .mypy_cache .pytest_cache .ruff_cache
	if test -f $(BUILD)/CMakeCache.txt; then rm -rf $(BUILD); fi

configure-all: .venv/module.installed
	@scripts/install.sh build examples python test
	@$(call configure,test)

.venv/%.installed: scripts/requirements/%.txt
	@echo 'Installing into .venv:' $$(grep -v '^#' $<)
	@scripts/pip_install.sh --requirement $<
	@touch $@
