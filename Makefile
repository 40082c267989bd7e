# make lab: open the course.  make test: run every check.  See README.md for the rest.
PYTHON ?= python3
PY := .venv/bin/python
INSTALL := -m pip install --constraint constraints.txt
SPECS := pyproject.toml constraints.txt

.PHONY: lab test lint models notebooks site bench instructor

lab: .venv/.student
	$(PY) -m decodelib lab my-lessons

# Two workers with one thread each finish sooner than one worker with two.
test: lint models instructor .venv/ipywidgets7
	OMP_NUM_THREADS=1 $(PY) -m pytest -n 2 --dist loadgroup \
		--nbval --nbval-current-env --nbval-sanitize-with tests/nbval.cfg

lint: .venv/.dev
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

models: .venv/.student
	$(PY) -m decodelib download --all

# make notebooks LESSONS="03 04" builds just those, and so does make site.
notebooks: .venv/.dev models
	$(PY) -m tools.build_notebooks $(LESSONS)

site: .venv/.dev models
	$(PY) -m decodelib site site --only $(LESSONS)

# make bench PARTS="generation sliders" runs just those.
bench: .venv/.dev models
	$(PY) -m benchmarks $(PARTS)

instructor: .venv-instructor/.ready

$(PY):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed. Try: make lab PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.student: $(SPECS) | $(PY)
	$(PY) $(INSTALL) --editable '.[hf]'
	touch $@

.venv/.dev: $(SPECS) .venv/.student
	$(PY) $(INSTALL) --editable '.[dev]'
	touch $@

# Colab's versions, which one test puts ahead of ours.
.venv/ipywidgets7: | $(PY)
	$(PY) -m pip install --no-deps --target $@ ipywidgets==7.7.1 anywidget==0.9.21 ipython_genutils==0.2.0

# nbgrader adds menus to JupyterLab, so it gets its own environment, which borrows .venv's packages.
# nbconvert looks for its templates only in the environment that runs it.
.venv-instructor/.ready: $(SPECS) .venv/.student
	$(PY) -m venv .venv-instructor
	$(PY) -c 'import site; print(f"import site; site.addsitedir({site.getsitepackages()[0]!a})")' \
		> "$$(.venv-instructor/bin/python -c 'import site; print(site.getsitepackages()[0])')/student.pth"
	.venv-instructor/bin/python $(INSTALL) --editable '.[instructor]'
	.venv-instructor/bin/python $(INSTALL) --no-deps --ignore-installed nbconvert
	touch $@
