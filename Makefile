PYTHON ?= python3
OUT ?= out
ARGS ?=
# With an NVIDIA driver, install the GPU dependencies. GPU=1 or GPU= overrides this.
GPU ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo 1)

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
CPU_TORCH := --retries 0 --timeout 10 --index-url https://download.pytorch.org/whl/cpu
DEMO := build/demo
INSTALLED := .venv/.installed$(if $(GPU),-cuda)

.PHONY: install run test lint bench gpu-check

install: $(INSTALLED)

run: $(INSTALLED) $(if $(DATA),,$(DEMO).labels.txt)
	$(BIN)/rapidsrec run "$(or $(DATA),$(DEMO))" --out "$(OUT)" $(ARGS)
	$(if $(DATA),,$(BIN)/rapidsrec evaluate "$(OUT)" --labels $(DEMO).labels.txt)

test: .venv/.dev
	$(BIN)/python -m pytest -q $(ARGS)

# mypy cannot follow the mapping from kernels/ to its installed name, so it gets a link.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed && ln -sfn ../../kernels build/typed/rapidsrec_kernels
	MYPYPATH=build/typed $(BIN)/mypy -p rapidsrec -p rapidsrec_kernels -p bench

bench: .venv/.dev
	$(BIN)/python -m bench $(if $(DATA),--data "$(DATA)") $(ARGS)

gpu-check: .venv/.dev
	$(BIN)/python -c "from rapidsrec.backend import choose_backend as c; print(c('cuda')[1])"
	$(BIN)/python -m pytest -q
	$(BIN)/python -m bench --device cuda $(if $(DATA),--data "$(DATA)") $(ARGS)

# PyPI's PyTorch brings gigabytes of CUDA libraries, so with no GPU try the CPU build first.
$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(if $(GPU),,$(PIP) --no-deps $(CPU_TORCH) torch 2>/dev/null || echo "using PyPI's PyTorch")
	$(PIP) --editable ".$(if $(GPU),[cuda])"
	touch $@

.venv/.dev: $(INSTALLED)
	$(PIP) --editable ".[dev]"
	touch $@

$(DEMO).labels.txt: | $(INSTALLED)
	rm -rf $(DEMO)
	$(BIN)/python -m rapidsrec.data.generate $(DEMO)
