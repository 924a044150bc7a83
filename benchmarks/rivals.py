"""Fit another table synthesiser and write its samples. It runs where `rivals.txt` is installed."""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from real_tables import LAWS, ORDERED, rest_and_held_out


def by_sdv(kind: str, rows: pd.DataFrame, **options):
    from sdv import single_table
    from sdv.metadata import Metadata

    kinds = {k: "categorical" if v.dtype == "category" else "numerical" for k, v in rows.items()}
    columns = {name: {"sdtype": kind} for name, kind in kinds.items()}
    described = Metadata.load_from_dict({"tables": {"rows": {"columns": columns}}})
    model = getattr(single_table, kind)(described, **options)
    model.fit({"rows": rows.astype({k: object for k, v in kinds.items() if v == "categorical"})})
    return lambda n: model.sample(n)["rows"]


def by_forests(rows: pd.DataFrame):
    from arfpy.arf import arf

    model = arf(rows, verbose=False)
    model.forde()
    return model.forge


def by_boosted_flow(rows: pd.DataFrame):
    """Its defaults, 50 levels and 100 copies of each row, would take hours on one core."""
    from ForestDiffusion import ForestDiffusionModel

    labelled = rows.select_dtypes("category")
    numbers = rows.assign(**{k: v.cat.codes for k, v in labelled.items()}).to_numpy(float)
    sizes = {rows.columns.get_loc(k): len(v.cat.categories) for k, v in labelled.items()}
    model = ForestDiffusionModel(
        numbers,
        n_t=20,
        duplicate_K=max(1, round(250_000 / rows.size)),
        bin_indexes=[j for j, size in sizes.items() if size <= 2],
        cat_indexes=[j for j, size in sizes.items() if size > 2],
        n_jobs=1,
        n_batch=0,
        seed=np.random.randint(2**31),
    )

    def sample(n: int) -> pd.DataFrame:
        x = pd.DataFrame(model.generate(n), columns=rows.columns)
        return x.assign(**{k: v.cat.categories[x[k].astype(int)] for k, v in labelled.items()})

    return sample


RIVALS = {
    "copula": partial(by_sdv, "GaussianCopulaSynthesizer"),
    "TVAE": partial(by_sdv, "TVAESynthesizer"),
    "ARF": by_forests,
    "ForestDiffusion": by_boosted_flow,
}


def prepared(rows: pd.DataFrame, ordered: list[tuple[str, str]]) -> pd.DataFrame:
    """Inequalities as differences, gaps as flags, and few-valued columns as categories."""
    rows = rows.assign(**{high: rows[high] - rows[low] for low, high in ordered})
    rows = rows.assign(**{f"no {k}": v.isna() for k, v in rows.items() if v.hasnans})
    rows = rows.fillna(rows.median(numeric_only=True))
    few = [k for k, v in rows.items() if v.nunique() <= 16]
    return rows.astype(dict.fromkeys(few, "category")).reset_index(drop=True)


def restored(x: pd.DataFrame, rows: pd.DataFrame, ordered: list[tuple[str, str]]) -> pd.DataFrame:
    """Undo `prepared`, and move each number to the nearest that its column has in `rows`."""
    numeric = rows.select_dtypes("number")
    x = x.astype(dict.fromkeys(numeric, float))
    x = x.assign(**{high: x[low] + x[high].clip(0) for low, high in ordered})
    for name, column in numeric.items():
        known = np.unique(column.dropna())
        x[name] = known[np.searchsorted((known[1:] + known[:-1]) / 2, x[name])]
        if f"no {name}" in x:
            x[name] = x[name].mask(x[f"no {name}"].astype(bool))
    return x[rows.columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rival", choices=RIVALS)
    parser.add_argument("name", choices=LAWS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seed", type=int)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    np.random.seed(args.seed)
    rows, held_out = rest_and_held_out(args.folder, args.name)
    times, ordered = rows.select_dtypes("datetimetz"), ORDERED.get(args.name, [])
    rows = rows.assign(**{k: v.dt.as_unit("s").astype(int) for k, v in times.items()})
    began = time.process_time()
    sample = RIVALS[args.rival](prepared(rows, ordered))
    fitted = time.process_time()
    x = restored(sample(len(held_out)), rows, ordered)
    cost = {"seconds": fitted - began, "sampling": time.process_time() - fitted}
    x = x.assign(**{k: pd.to_datetime(x[k], unit="s", utc=True) for k in times})
    x.to_csv(args.out, index=False)
    args.out.with_suffix(".json").write_text(json.dumps(cost | {"rival": args.rival}))


if __name__ == "__main__":
    main()
