PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
EXTRAS = dev
BIN := .venv/bin

.PHONY: demo test test-oldest lint install

demo: install
	$(BIN)/vidloci demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --durations 10

# An older Python gets older releases of NumPy and pysubs2, and lmms-eval brings the oldest PyAV and wandb.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest tests/video tests/integrations/test_lmms_eval.py tests/test_installation.py::test_the_defaults_answer_a_real_question

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv-oldest/installed: override PYTHON = $(OLDEST_PYTHON)
.venv-oldest/installed: EXTRAS = dev,lmms-eval

# uv installs in a fraction of pip's time, and the two environments share one copy of torch's CUDA libraries.
%/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vidloci needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet uv
	$*/bin/uv pip install --quiet --compile-bytecode --python $*/bin/python --editable '.[$(EXTRAS)]'
	touch $@
