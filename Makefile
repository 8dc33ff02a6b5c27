PYTHON ?= python3
BIN := .venv/bin
SHELL := bash

.PHONY: run test lint check-wheel check-conda check-slurm check-gpu check-network \
	check-page check-member demo-network benchmark reference rehearse site

# The headline is printed here, since Snakemake runs no hook when it has nothing to do.
run: .venv/installed
	@PYTHONPATH=workflow/plugins $(BIN)/snakemake --cores all --scheduler greedy --rerun-incomplete \
		--logger progress >/dev/null
	@echo; cat reports/quick/headline.txt; echo "Report: reports/quick/index.html"
	@echo "Next, try your own data: $(BIN)/cefi run --data FILE --label COLUMN"
	@echo "Or see what a table of the paper takes: $(BIN)/cefi plan paper --only table-iii"

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup \
		--ignore tests/network --ignore tests/member $(FLAGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

check-wheel: .venv/installed
	tests/deployment/wheel.sh

check-member:
	tests/deployment/member.sh

check-conda: .venv/installed
	tests/deployment/conda.sh

check-slurm: .venv/installed
	tests/deployment/slurm.sh

check-network: .venv/installed
	$(BIN)/pytest --numprocesses 2 tests/network tests/member $(FLAGS)

check-page: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt selenium
	$(BIN)/python tests/deployment/page.py reports

demo-network: .venv/installed
	$(BIN)/python examples/network/demo.py

# A GPU machine may have its own torch and no network: make check-gpu GPU_PYTHON=python3
GPU_PYTHON ?= $(BIN)/python
check-gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),.venv/installed)
	tests/deployment/gpu.sh $(GPU_PYTHON)

rehearse: .venv/installed
	$(BIN)/cefi run paper --rehearse --keep-going $(FLAGS)

site: .venv/installed
	$(BIN)/cefi site results/comparison results/cifar10 results/gpu results/cpu results/privacy --out reports

reference: .venv/installed
	$(BIN)/python -m cefi.cli.reference > docs/reference.md

benchmark: .venv/installed
	$(BIN)/python -m benchmarks $(FLAGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
