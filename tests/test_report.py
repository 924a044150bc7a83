from copy import replace

import numpy as np
import pandas as pd
import pytest
import torch

import ct_physics as ct
from forgeries import FIELDS, FORGERIES, TABLES

SOURCES = TABLES | FIELDS


def split(source, rows=1000, seed=0):
    random = np.random.default_rng(seed)
    return [SOURCES[source](rows, random) for _ in range(2)]


def returning(model, rows):
    """`model`, made to return `rows` in place of its samples."""
    fake = replace(model)
    fake.sample = lambda n, **_: rows[:n]
    return fake


def test_each_fault_gets_its_verdict(circle, circle_model):
    held, fresh = circle.sample(1000, seed=1), circle.sample(3000, seed=2)
    cases = {
        "Good": circle_model,
        "Collapsed": returning(circle_model, fresh[fresh[:, 0] < 0.8]),
        "Copied": returning(circle_model, circle.sample(10_000)),
        "Repeated": returning(circle_model, np.repeat(fresh, 2, 0)),
        "Off the constraint": returning(circle_model, 1.03 * fresh),
    }
    for verdict, model in cases.items():
        report = ct.evaluate(model, held)
        assert report.verdict.startswith(verdict)
        assert list(report.table["residual"]) == [
            "model",
            "projected",
            "warm-up",
            "Gaussian",
            "data",
        ]


@pytest.mark.parametrize(
    ("source", "forgery"),
    [("modes", forgery) for forgery in FORGERIES if forgery != "ripple"]
    + [("phases", "gaussian"), ("fronts", "gaussian"), ("vortices", "gaussian")]
    + [("smooth", forgery) for forgery in ("blur", "ripple", "repeats", "broken_dependence")]
    + [("vortices", "lost_tails"), ("fronts", "lost_mode"), ("records", "blur")],
)
def test_forgeries_are_found(source, forgery):
    samples, data = split(source, 1000 if source in TABLES else 500)
    assert ct.evaluate(FORGERIES[forgery](samples, np.random.default_rng(1)), data).faults


def test_true_data_seldom_raise_an_alarm():
    cases = [(source, seed) for source in TABLES for seed in range(100, 110)]
    cases += [(source, seed) for source in FIELDS for seed in range(100, 105)]
    alarms = [case for case in cases if ct.evaluate(*split(case[0], 200, case[1])).faults]
    assert len(alarms) <= len(cases) / 20


def test_one_wide_column_in_thirty_is_named():
    samples, data = (pd.DataFrame(x).add_prefix("c") for x in split("wide"))
    samples["c17"] *= 3
    verdict = ct.evaluate(samples, data).verdict
    assert "'c17' is far from its median" in verdict or "'c17' is near its median" in verdict


def test_negative_sizes_are_counted_and_the_advice_helps(quick_fit):
    samples, data = split("sizes")
    samples -= np.quantile(samples, 0.002, axis=0)
    report = ct.evaluate(samples, data)
    assert report.table["impossible"]["model"] == (samples < 0).any(1).mean() > 0
    assert "Recipe(positive=[0, 1, 2, 3])" in report.verdict
    plain, advised = (ct.Recipe(effort=0.01, positive=p, snap=False) for p in (None, [0, 1, 2, 3]))
    assert "Impossible" in ct.evaluate(quick_fit(data, recipe=plain), data).verdict
    assert "Impossible" not in ct.evaluate(quick_fit(data, recipe=advised), data).verdict


@pytest.mark.parametrize("column", [0, 1, 3])
def test_a_value_between_the_datas_few_is_impossible(column):
    samples, data = split("records")
    samples[:60, column] += 0.05
    assert f"Impossible values: column {column}" in ct.evaluate(samples, data).verdict


@pytest.mark.parametrize("radius", [5, 101, 1.1])
def test_a_law_that_the_data_break_too_is_a_fault(radius):
    report = ct.evaluate(*split("ring"), residual=lambda x: x.norm(dim=1) - radius)
    assert report.verdict.startswith("The data break the law")


def test_a_large_term_hides_no_small_one():
    samples, data = (np.column_stack([x, x[:, 0]]) for x in split("ring"))

    def laws(x):
        return torch.stack([1e5 * (x[:, :2].norm(dim=1) - 1), x[:, 2] - x[:, 0]], 1)

    assert not ct.evaluate(samples, data, residual=laws).faults
    samples[:, 2] += 0.4
    assert ct.evaluate(samples, data, residual=laws).verdict.startswith("Off the constraint")


@pytest.mark.parametrize("source", ["modes", "smooth"])
def test_an_ignored_condition_is_a_fault(source):
    samples, data = split(source, 500)
    shift = np.random.default_rng(1).standard_normal(500).reshape(-1, *[1] * (data.ndim - 1))
    asked = {"data": data + shift, "cond": shift.ravel()}
    assert not ct.evaluate(samples + shift, **asked).faults
    assert "condition is not followed" in ct.evaluate(samples + shift[::-1], **asked).verdict


def test_too_few_rows_are_not_called_good():
    assert "Too few rows" in ct.evaluate(*split("ring", 30)).verdict


def test_samples_are_read_by_name():
    samples, data = (pd.DataFrame(x).add_prefix("c") for x in split("modes", 300))
    assert ct.evaluate(samples.iloc[:, ::-1], data).table == ct.evaluate(samples, data).table


def test_names_stay_text(circle, circle_model):
    model = replace(circle_model, residual=lambda x: {"<script>": circle.residual(x)})
    page = ct.evaluate(model, circle.sample(100, seed=1))._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<img" in page


def test_wrong_width_is_refused(circle_model):
    with pytest.raises(ValueError, match="shape"):
        ct.evaluate(circle_model, np.ones((50, 3)))


@pytest.mark.parametrize(("columns", "panels"), [(1, 1), (2, 1), (3, 6), (9, 15)])
def test_plots_take_any_width_and_any_names(columns, panels):
    names = [rf"$\bad{i}$" for i in range(columns)]
    table = pd.DataFrame(np.random.default_rng(0).random((30, columns)), columns=names)
    figure = ct.plot_samples(table, table)
    figure.canvas.draw()
    assert len(figure.axes) == panels and figure.axes[0].get_xlabel() == names[0]
