PYTHON ?= python3
VENV ?= .venv
CLANG_FORMAT ?= $(firstword $(foreach name,clang-format-22 clang-format-19,$(shell command -v $(name))) clang-format)
BIN := $(VENV)/bin

.PHONY: demo test lint generated

demo: $(VENV)/has-package
	$(BIN)/tilewright build instance_specs/quickstart.yaml -o build/quickstart
	$(BIN)/python examples/demo.py build/quickstart

test: $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	find $(wildcard include ops runtime tests examples benchmarks) \
	  -regex '.*\.\(c\|cpp\|cu\|h\|hip\|hpp\)' -exec $(CLANG_FORMAT) --dry-run --Werror {} +

# With the GPUs hidden, so that the committed files are the same on every machine.
generated: $(VENV)/has-package
	CUDA_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1 \
	  $(BIN)/tilewright generate instance_specs/quickstart.yaml -o generated/quickstart

$(VENV)/has-package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	cmake -P cmake/TilewrightMinimum.cmake 2>/dev/null || $(BIN)/python -m pip install --quiet 'cmake>=3.21'
	command -v ninja >/dev/null || $(BIN)/python -m pip install --quiet ninja
	touch $@

$(VENV)/has-test $(VENV)/has-lint: $(VENV)/has-%: $(VENV)/has-package
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
