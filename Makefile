# numba-cuda has no build for Python 3.15.
PYTHON_VERSION := $(file <.python-version)
PYTHON ?= $(if $(shell command -v python$(PYTHON_VERSION)),python$(PYTHON_VERSION),python3)
OUT ?= out
ARGS ?=
HAS_DRIVER := $(shell nvidia-smi -L >/dev/null 2>&1 && echo 1)
# With an NVIDIA driver, install the GPU dependencies. GPU=1 or GPU= overrides this.
GPU ?= $(HAS_DRIVER)
# The extra for a GPU. GPU_EXTRA=cuda leaves RAPIDS out.
GPU_EXTRA ?= rapids

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
CPU_TORCH := --retries 0 --timeout 10 --index-url https://download.pytorch.org/whl/cpu
COMMA := ,
DEMO := build/demo
INSTALLED := .venv/.installed$(if $(GPU),-$(GPU_EXTRA))
USES_GPU := $(and $(GPU),$(HAS_DRIVER))
READY := $(INSTALLED) $(if $(USES_GPU),.venv/.compiled)
WHEELS := build/rapids-wheels
COMPOSE = DATA="$(shell realpath -m "$(or $(DATA),build/no-data)")" OUT="$(shell realpath -m "$(OUT)")" \
	HOST_IDS="$(shell id -u | sed 's/^0$$/1000/'):$(shell id -g | sed 's/^0$$/1000/')" \
	docker compose --file docker/compose.yaml run --build --rm

.PHONY: install run test lint bench gpu-check gpu-emulate gpu-resolve
.PHONY: emulate-forward emulate-reverse docker-run docker-bench docker-serve docker-folders docker-lock

install: $(READY)
	$(if $(USES_GPU),test -e .venv/.compiled)

run: $(READY) $(if $(DATA),,$(DEMO).labels.txt)
	$(BIN)/rapidsrec run "$(or $(DATA),$(DEMO))" --out "$(OUT)" $(ARGS)
	$(if $(DATA),,$(BIN)/rapidsrec evaluate "$(OUT)" --labels $(DEMO).labels.txt)

test: .venv/.dev
	$(BIN)/python -m pytest -q $(ARGS)

# mypy cannot follow the mapping from kernels/ to its installed name, so it gets a link.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	mkdir -p build/typed && ln -sfn ../../kernels build/typed/rapidsrec_kernels
	MYPYPATH=build/typed $(BIN)/mypy -p rapidsrec -p rapidsrec_kernels -p bench

bench: .venv/.bench $(READY)
	$(BIN)/python -m bench $(if $(DATA),--data "$(DATA)") $(ARGS)

gpu-check: .venv/.dev $(READY)
	$(BIN)/rapidsrec doctor --device cuda
	$(BIN)/python -m pytest -q
	$(BIN)/python -m bench --full --check --device cuda $(if $(DATA),--data "$(DATA)") $(ARGS)

# The tests that need a GPU, on the emulator in tests/emulator, in both thread orders at once.
gpu-emulate: .venv/.dev $(WHEELS)
	$(MAKE) --jobs 2 --output-sync --no-print-directory emulate-forward emulate-reverse

emulate-forward emulate-reverse: emulate-%:
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -p no:cacheprovider --emulate $* $(ARGS)

# Resolves what a GPU machine would get, and installs nothing.
gpu-resolve: $(INSTALLED)
	for extras in cuda rapids dev,rapids; do \
		timeout 1200 $(PIP) --dry-run --ignore-installed --editable ".[$$extras]" || exit 1; \
	done

docker-run: docker-folders
	$(if $(DATA),,$(error give DATA=DIR, the folder with your files))
	$(COMPOSE) rapidsrec run /data --out /out $(ARGS)

docker-bench: docker-folders
	$(COMPOSE) bench $(if $(DATA),--data /data) --out /out/bench $(ARGS)

docker-serve: DATA = $(MODEL)
docker-serve: docker-folders
	$(if $(MODEL),,$(error give MODEL=DIR, the folder that fit wrote))
	$(COMPOSE) --service-ports serve

# Made here, or Docker would make them as root. The container never runs as root.
docker-folders:
	mkdir -p "$(OUT)" build/no-data
	test "$$(id -u)" != 0 || chown 1000:1000 "$(OUT)"

docker-lock:
	uv pip compile pyproject.toml --extra rapids --extra bench --extra text --constraint constraints.txt \
		--python-version 3.12 --python-platform x86_64-manylinux_2_39 --no-header --no-annotate \
		--quiet --output-file docker/requirements.lock

# PyPI's PyTorch brings gigabytes of CUDA libraries, so with no GPU try the CPU build first.
$(INSTALLED): pyproject.toml constraints.txt
	$(if $(USES_GPU),$(PYTHON) -I rapidsrec/ops/gpu.py)
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(if $(GPU),,$(PIP) --no-deps $(CPU_TORCH) torch 2>/dev/null || echo "using PyPI's PyTorch")
	$(PIP) --editable ".$(if $(GPU),[$(GPU_EXTRA)])"
	touch $@

# A failure does not stop a job, which may ask for another engine or device.
.venv/.compiled: $(INSTALLED) $(shell find kernels -name '*.py')
	-$(BIN)/rapidsrec warm-up --device cuda && touch $@

.venv/.dev .venv/.bench: $(INSTALLED)
	$(PIP) --editable ".[$(subst .venv/.,,$@)$(if $(GPU),$(COMMA)$(GPU_EXTRA))]"
	touch $@

# Never installed: the tests bind our calls to the signatures in their source.
$(WHEELS): | $(INSTALLED)
	$(BIN)/python -m pip download --quiet --no-deps --dest $@.part \
		$(foreach name,cudf-cu13 cuml-cu13 pylibcugraph-cu13 rmm-cu13 dask-cuda,"$(name)==26.10.*")
	mv $@.part $@

$(DEMO).labels.txt: | $(INSTALLED)
	rm -rf $(DEMO)
	$(BIN)/python -m rapidsrec.data.generate $(DEMO)
