"""Run by `make gpu`; skipped without a CUDA device."""

from copy import replace

import numpy as np
import pytest
import torch

import ct_physics as ct
from ct_physics.paper.presets import PRESETS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(("name", "rows"), [("circle", 4000), ("darcy", 1000)])
def test_a_gpu_model_trains_projects_and_moves_to_the_cpu(name, rows, tmp_path):
    task = ct.problem(name, grid=20)
    data = task.sample(rows)
    model = ct.fit(data, task.residual, device="cuda", progress=False)
    model.save(tmp_path / "model")
    for found in (model, ct.load(tmp_path / "model", residual=task.residual, device="cpu")):
        assert ct.evaluate(found, task.sample(rows, 1)).table["w1"]["model"] < 0.15
        assert np.isfinite(found.sample(20, project=True)).all()


@pytest.mark.filterwarnings("error:Training without")
@pytest.mark.parametrize(("compile", "graph"), [(True, False), (False, True), (True, True)])
def test_each_speed_up_agrees_with_the_plain_path(circle, compile, graph):
    stages = [replace(stage, updates=200) for stage in PRESETS["circle"].stages]

    def samples(**options):
        recipe = replace(PRESETS["circle"], stages=stages, **options)
        model = ct.fit(circle.sample(1000), circle.residual, recipe=recipe, device="cuda")
        return model.sample(100, seed=0)

    assert np.allclose(
        samples(compile=compile, cuda_graph=graph), samples(compile=False), atol=1e-2
    )
