PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

ENV := .venv/.installed
QUARTO := .tools/quarto
KATEX := node_modules/katex/dist
# What the site offers for download.
PROJECT := ct_physics nbs tests benchmarks examples tools Makefile LICENSE .python-version
PROJECT += $(wildcard *.md *.cff *.in *.ini *.json *.py *.toml *.txt *.yml)
# conda-forge's Quarto only runs inside its environment.
WITH_QUARTO := $(if $(shell command -v quarto),,micromamba run -p $(CURDIR)/$(QUARTO))

# The notebooks' networks are small: two at once on a thread each beat one on two threads.
# A progress bar is for someone who is waiting, and would be saved with the outputs.
RUN_NOTEBOOKS := OMP_NUM_THREADS=1 TQDM_DISABLE=1 .venv/bin/nbdev-test --n-workers 2

.PHONY: demo test lint exported export outputs twins from-twins lab site-tools site browser
.PHONY: paper results fields rough sensors mixed rivals inference bench gpu

$(ENV): requirements-dev.txt settings.ini pyproject.toml
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet uv
	.venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python -r requirements-dev.txt -e .
	touch $@

demo: $(ENV)
	.venv/bin/python examples/demo.py

test: lint exported
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadfile
	$(RUN_NOTEBOOKS) --timing

lint: $(ENV)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

# Exports afresh in a scratch copy, which therefore holds no edit by hand and no stale module.
# nbdev lists every helper in `__all__`, although only the top level's imports are public.
define export_to_copy
set -e; copy=$$(mktemp -d); trap 'rm -rf "$$copy"' EXIT; \
cp -R nbs pyproject.toml _quarto.yml "$$copy"; mkdir "$$copy/ct_physics"; \
cp ct_physics/py.typed "$$copy/ct_physics"; \
(cd "$$copy" && nbdev-export \
&& find ct_physics -name '*.py' ! -name _modidx.py | xargs perl -0pi -e 's/# %% auto.*?\]\n//s' && ruff check --quiet --select I --fix ct_physics \
&& ruff format --quiet ct_physics)
endef

export: $(ENV)
	$(export_to_copy); rm -rf ct_physics; mv "$$copy/ct_physics" .

exported: $(ENV)
	$(export_to_copy); diff -r -x __pycache__ ct_physics "$$copy/ct_physics"

outputs: $(ENV)
	$(RUN_NOTEBOOKS) --save; status=$$?; .venv/bin/python tools/untimed.py nbs && exit $$status

# jupytext's own --sync goes by file times, and can undo an edit.
twins: $(ENV)
	.venv/bin/python tools/twins.py nbs

from-twins: $(ENV)
	.venv/bin/python tools/twins.py nbs --back

lab: $(ENV)
	.venv/bin/jupyter lab nbs/index.ipynb

$(QUARTO):
	@command -v micromamba >/dev/null || { echo "Install Quarto, or micromamba to fetch it."; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge quarto=1.9

$(KATEX): package.json
	npm install --loglevel=error --no-package-lock
	touch $@

site-tools: $(KATEX) $(if $(WITH_QUARTO),$(QUARTO))

site: $(ENV) site-tools
	PYTHONPATH=$(CURDIR)/tools $(WITH_QUARTO) .venv/bin/nbdev-docs --n-workers 2
	cp -R $(KATEX) _docs/katex
	.venv/bin/python -m zipfile --create _docs/ct_physics.zip $(PROJECT)

# Checks the site that `make site` last built. SHOTS=folder keeps a picture of each page.
browser: $(ENV)
	SHOTS=$(SHOTS) .venv/bin/pytest --numprocesses 2 tests/browser

paper: $(ENV)
	for run in circle control ellipse saddle double_ellipse; do python benchmarks/paper.py $$run || exit; done
	for curve in circle ellipse saddle double_ellipse; do \
	python benchmarks/paper.py $$curve --no-physics && python benchmarks/paper.py $$curve --seed 1 || exit; done
	for seed in 1 2 3 4; do python benchmarks/paper.py cold --seed $$seed || exit; done
	for curve in circle saddle double_ellipse; do for seed in 0 1; do \
	python benchmarks/choices.py $$curve --seed $$seed || exit; done; done

results: $(ENV)
	.venv/bin/python benchmarks/default.py
	.venv/bin/python benchmarks/pidm.py
	.venv/bin/python benchmarks/play.py
	.venv/bin/python benchmarks/landing.py
	for run in true forged; do python benchmarks/report.py $$run || exit; done

fields: $(ENV)
	for run in darcy controls forward inverse burgers; do for seed in 0 1 2; do \
	python benchmarks/fields.py $$run --seed $$seed || exit; done; done
	.venv/bin/python benchmarks/fields.py decoders
	.venv/bin/python benchmarks/posterior.py
	rm -f nbs/results/ablations.json
	.venv/bin/python benchmarks/ablations.py

rough: $(ENV)
	for field in rocks eddies shocks; do for seed in 0 1 2; do \
	python benchmarks/rough.py $$field --seed $$seed || exit; done; done
	for field in allen-cahn shocks-64 rocks-3d rocks-pair rocks-16 eddies-16 shocks-16; do \
	python benchmarks/rough.py $$field || exit; done
	for field in shocks-64 rocks-3d; do python benchmarks/rough.py $$field --variant unshifted || exit; done
	for field in eddies eddies-16 rocks-16; do python benchmarks/rough.py $$field --variant unfiltered || exit; done
	for field in rocks-16 shocks-16; do python benchmarks/rough.py $$field --without statistics || exit; done
	python benchmarks/rough.py shocks-16 --variant unrefined
	python benchmarks/rough.py eddies-16 --variant axial
	python benchmarks/rough.py rocks-3d --variant cubic
	python benchmarks/rough.py rocks-pair --variant narrow
	for field in rocks eddies shocks; do python benchmarks/rough.py $$field --projected || exit; done
	for field in rocks eddies shocks; do python benchmarks/rough.py $$field --variant shorter || exit; done
	for field in rocks shocks allen-cahn shocks-64 rocks-3d rocks-pair; do \
	python benchmarks/rough.py $$field --without physics || exit; done
	for field in rocks eddies; do python benchmarks/rough.py $$field --variant inverted || exit; done
	for way in sampled consistency; do python benchmarks/rough.py shocks --variant $$way || exit; done

sensors: $(ENV)
	python benchmarks/rough.py rocks --seed 2
	python benchmarks/sensors.py guided --seed 2
	for seed in 0 1; do python benchmarks/sensors.py sparse --seed $$seed || exit; done
	python benchmarks/sensors.py sparse --no-physics
	python benchmarks/sensors.py dense

SCORE = python benchmarks/mixed.py --folder $(FOLDER)

mixed: $(ENV)
	for table in diamonds weather plates rna flights chain; do for seed in 0 1 2; do \
	$(SCORE) $$table --seed $$seed || exit; done; done
	for column in cut price; do $(SCORE) diamonds --given $$column || exit; done
	$(SCORE) weather --given pressure
	for seed in 0 1; do \
	$(SCORE) weather --seed $$seed --without ranks small-cells calibration && \
	$(SCORE) plates --seed $$seed --without calibration && \
	$(SCORE) rna --seed $$seed --without cutting && \
	$(SCORE) flights --seed $$seed --without lookups sharing || exit; done

.tools/rivals: benchmarks/rivals.txt $(ENV)
	uv venv --quiet --clear --python 3.13 $@
	uv pip install --quiet --compile-bytecode --python $@ -r $<

rivals: .tools/rivals
	for run in $(foreach r,copula TVAE ARF,$(foreach t,diamonds weather plates rna,"$r $t")) "ForestDiffusion rna"; do \
	OMP_NUM_THREADS=1 $</bin/python benchmarks/rivals.py $$run $(FOLDER) 0 $</rows.csv && \
	$(SCORE) $${run#* } --rival $</rows.csv || exit; done

TASKS := "two_moons 10000" "gaussian_mixture 10000" "two_moons 100000" "slcp 100000"

inference: .tools/rivals
	python benchmarks/phase.py
	for seed in 0 1; do python benchmarks/inference.py two_moons 100000 $(FOLDER) --seed $$seed --plain || exit; done
	for task in $(TASKS); do for seed in 0 1; do \
	python benchmarks/inference.py $$task $(FOLDER) --seed $$seed || exit; done; \
	$</bin/python benchmarks/npe.py $$task $(FOLDER) $</npe.npz && \
	python benchmarks/inference.py $$task $(FOLDER) --rival $</npe.npz || exit; done

bench: $(ENV) $(if $(FOLDER),.tools/rivals)
	.venv/bin/python benchmarks/speed.py $(if $(FOLDER),--rivals .tools/rivals/bin/python --folder $(FOLDER))

gpu: $(ENV)
	.venv/bin/pytest tests/test_gpu.py
	.venv/bin/python benchmarks/speed.py --device cuda
