PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CODE := adapt_hf benchmarks docs/options.py examples model_cards tests
DEMO := outputs/demo

.DEFAULT_GOAL := help
.PHONY: cards test-gpu test-slow test-install test-oldest test-newest help install demo test quality style

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(VENV)/.installed ## Install the package and its tools into .venv, at the tested versions

$(VENV)/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core, and the libraries' own tests too. A few of their files are not valid Python.
	@$(BIN)/python -m compileall -qq -j 0 -x '/tests/' $(VENV)/lib || true
	@touch $@

demo: install ## Train on the sample support tickets, score the model and predict
	$(BIN)/adapt-hf train examples/data/tickets --output $(DEMO) --overwrite
	$(BIN)/adapt-hf predict $(DEMO) --text "Ordered two weeks ago and the tracking page has not changed since." \
		"The kettle trips the fuse whenever I switch it on."

test: install ## Run the tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --quiet

test-slow: install ## Run the tests that make test leaves out: more kinds of export, and more launchers
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --quiet -m slow

test-gpu: install ## Train each task, head and mixup on the GPU, and compare its answers with the CPU's
	$(BIN)/pytest --quiet -m gpu

test-install: ## Install the last commit from a git URL and a wheel, and use it outside the checkout
	PYTHON=$(PYTHON) tests/storage/check_install.sh

test-oldest: TRANSFORMERS = transformers==$(shell sed -n 's/^ *transformers>=\([0-9.]*\).*/\1/p' setup.cfg)
test-newest: TRANSFORMERS = transformers
test-oldest: ## Run the tests on the oldest transformers that setup.cfg allows
test-newest: ## Run the tests on the newest transformers
test-oldest test-newest:
	$(PYTHON) -m venv .venv-$@
	grep -Ev '^(transformers|huggingface_hub|tokenizers)==' constraints.txt > .venv-$@/constraints.txt
	.venv-$@/bin/pip install --quiet --upgrade --constraint .venv-$@/constraints.txt --editable '.[dev]' '$(TRANSFORMERS)'
	OMP_NUM_THREADS=1 .venv-$@/bin/pytest --numprocesses 2 --quiet

cards: install ## Train the models of model_cards/ again, from the datasets in the folder DATA
	for name in text pair ner speech; do $(BIN)/python model_cards/make.py $$name "$(DATA)" || exit; done

quality: install ## Check style and types
	$(BIN)/ruff check $(CODE)
	$(BIN)/ruff format --check $(CODE)
	$(BIN)/mypy

style: install ## Fix what ruff can
	$(BIN)/ruff check --fix $(CODE)
	$(BIN)/ruff format $(CODE)
