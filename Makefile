PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CODE := adapt_hf benchmarks examples tests
DEMO := outputs/demo

.DEFAULT_GOAL := help
.PHONY: help install demo test quality style

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(VENV)/.installed ## Install the package and its tools into .venv, at the tested versions

$(VENV)/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install ## Train on the sample support tickets, score the model and predict
	$(BIN)/adapt-hf train examples/data/tickets --output $(DEMO) --overwrite
	$(BIN)/adapt-hf predict $(DEMO) --text "Ordered two weeks ago and the tracking page has not changed since." \
		"The kettle trips the fuse whenever I switch it on."

test: install ## Run the tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --quiet

quality: install ## Check style and types
	$(BIN)/ruff check $(CODE)
	$(BIN)/ruff format --check $(CODE)
	$(BIN)/mypy

style: install ## Fix what ruff can
	$(BIN)/ruff check --fix $(CODE)
	$(BIN)/ruff format $(CODE)
