PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
RUNNABLE := $(VENV)/.runnable
READY := $(VENV)/.ready
PYTEST := $(BIN)/pytest -q --numprocesses 2 --dist loadfile

.PHONY: demo test test-slow lint docs bench

demo: $(RUNNABLE)
	@$(BIN)/seuil demo

test: $(READY)
	$(PYTEST) -m "not slow"

test-slow: $(READY)
	$(PYTEST) -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The glossary's pages are written from its entries.
GLOSSARY := import sys; from seuil.report.glossary import as_markdown; sys.stdout.buffer.write(as_markdown(sys.argv[1]).encode())
docs: $(READY)
	$(BIN)/python -c "$(GLOSSARY)" en > docs/glossary.md
	$(BIN)/python -c "$(GLOSSARY)" fr > docs/glossaire.md

# One benchmark: make bench ONLY=metrics
ONLY ?= metrics intervals sealed decisions rules models few_labels labelling tables watching files ocr reports lifecycle shipping start scale clusters
bench: $(READY)
	$(BIN)/python -m pip install --quiet --requirement benchmarks/requirements.txt
	for name in $(ONLY); do $(BIN)/python benchmarks/$$name.py || exit 1; done

# A plain install. Python compiles the few modules that are used sooner than pip would compile them all.
$(RUNNABLE): requirements.txt pyproject.toml src/seuil/version.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint requirements.txt --editable .
	touch $@

$(READY): requirements.txt pyproject.toml src/seuil/version.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements.txt
	$(BIN)/python -m compileall -qq -j 0 $(VENV)/lib || true
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@ $(RUNNABLE)
