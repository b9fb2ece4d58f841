PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest test-rl-tools lint benchmark benchmark-jax

demo: .venv/installed
	$(BIN)/qbandit run PauliPure --set n_qubits=2 --horizon 10000 --runs 200 \
		--agents random,ucb,linucb,phased-elimination,thompson,auto --plot regret.png

test: lint
	$(BIN)/pytest -q -n auto --dist loadfile

test-lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest -q -n auto --dist loadfile

test-rl-tools: .venv-rl-tools/installed
	.venv-rl-tools/bin/pytest -q tests/rl_tools/test_*.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev .venv-rivals/installed
	$(BIN)/python benchmarks/speed.py --rivals .venv-rivals/bin/python

benchmark-jax: .venv-rl-tools/installed
	.venv-rl-tools/bin/python benchmarks/speed_jax.py
	.venv-rl-tools/bin/python benchmarks/regret_jax.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed

# Every "name>=version" in pyproject.toml is held to that version.
.venv-lowest/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '[a-z][a-z0-9_-]*>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet -c constraints.txt -c $(@D)/lowest.txt -e ".[dev]"
	touch $@

.venv-rl-tools/installed: pyproject.toml constraints.txt tests/rl_tools/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -c constraints.txt -e . -r tests/rl_tools/requirements.txt
	touch $@

.venv-rivals/installed: benchmarks/rivals/requirements.txt
	$(PYTHON) -m venv .venv-rivals
	.venv-rivals/bin/python -m pip install --quiet -r $<
	touch $@
