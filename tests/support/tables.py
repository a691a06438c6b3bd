"""A small table with one column of each kind."""

import numpy as np
import pandas as pd

QUICK = {"candidates": 2, "folds": 2, "space": {"depth": (1, 2), "neurons": (8, 16)}, "epochs": 40}


def shop(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    price, town = rng.lognormal(size=rows).round(2), rng.choice(["Köln", "Oslo", "São Tomé"], rows)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "price": np.where(np.arange(rows) % 17 == 5, np.nan, price),
            "verdict": np.where((price > 1.2) | (town == "Oslo"), "=1+1", "no, thanks"),
            "town": town,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
            "member": rng.random(rows) > 0.5,
            "shop": "main",
        }
    )
