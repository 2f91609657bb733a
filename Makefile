PYTHON ?= python3
BIN := .venv/bin
WORKFLOW := Snakefile workflow

.PHONY: install demo test test-slurm lint config

install: .venv/installed

.venv/installed: pyproject.toml envs/pinned.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint envs/pinned.txt --editable ".[cluster,dev]"
	touch $@

demo: install
	@$(BIN)/bagflow run

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check $(WORKFLOW)
	$(BIN)/snakemake --lint

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# As root, with Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
test-slurm: install
	tests/cluster/with-slurm.sh timeout -k 10 1200 $(BIN)/pytest tests/cluster

# After a change to the settings, rewrite config/config.yaml and its schema.
config: install
	$(BIN)/python -m bagflow.config_template
