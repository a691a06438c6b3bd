"""Notations of particular trades and places, beside what they mean."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jaxnet import tables
from jaxnet.errors import JaxnetWarning
from jaxnet.tables import Encoding
from jaxnet.tables.examples import Examples
from tests.tables.test_spellings import assert_same_examples, clean

N = np.arange(60) * 7 % 53 + 3
DAYS = pd.date_range("2021-03-14", periods=60, freq="31D")


def understood(cells):
    table = tables.read(pd.DataFrame({"c": cells}))
    encoding = Encoding.of(table)
    return encoding.columns[0].kind, next(encoding.raw(table))[0]


@pytest.mark.parametrize(
    ("usual", "other", "meaning"),
    [
        ("{},50 €", "{},- €", lambda n: n),
        ("$ {}.50", " $ -   ", lambda n: 0),
        ("{}.5", "{}.25*", lambda n: n + 0.25),
        ("{}.5", "#DIV/0!", lambda n: np.nan),
        ("{}.5 CR", "{} DR", lambda n: -n),
        ("{}.5°N", "{}°S", lambda n: -n),
        ("{}.5°C", "{} °F", lambda n: (n - 32) / 1.8),
        ("{}.5 kg", "{} lbs", lambda n: n * 0.45359237),
        ("{}.5h", "{}h 15m", lambda n: n + 0.25),
        ("{}.5 cm", "{}'6\"", lambda n: 2.54 * (12 * n + 6)),
    ],
)
def test_a_third_of_the_numbers_in_another_notation(usual, other, meaning):
    cells = [(usual if i % 3 else other).format(n) for i, n in enumerate(N)]
    kind, values = understood(cells)
    assert kind == "number"
    assert_allclose(values, [n + 0.5 if i % 3 else meaning(n) for i, n in enumerate(N)], atol=1e-5)


@pytest.mark.parametrize("bare", [lambda n: n, lambda n: n / 100])
def test_bare_numbers_among_percentages(bare):
    cells = [f"{n}%" if i % 2 else str(bare(n)) for i, n in enumerate(N)]
    assert_allclose(understood(cells)[1], N / 100)


@pytest.mark.parametrize(
    "pattern", ["%Y%m%d", "%Y年%m月%d日", "%d%b%Y:00:00:00", "%d.%m.%Y 0:00 Uhr"]
)
def test_dates(pattern):
    assert_allclose(understood(DAYS.strftime(pattern))[1], (DAYS - pd.Timestamp(0)).days)


def test_months_and_days_that_could_be_taken_for_numbers():
    firsts = (DAYS - pd.Timestamp(0)).days - DAYS.day + 1
    assert_allclose(understood(DAYS.strftime("%m.%Y"))[1], firsts)
    assert understood(DAYS.strftime("%Y%m%d").astype(int))[0] == "date"


def test_seats_are_no_thousands_or_billions():
    assert understood([f"{n % 7 + 1}{'AABK'[n % 4]}" for n in N.repeat(2)])[0] == "category"


def test_categories_that_are_mostly_lost_get_a_warning():
    with pytest.warns(JaxnetWarning, match="occur only once"):
        understood([f"lot {n} b" for n in [*range(40), *[1, 2] * 10]])


@pytest.mark.parametrize(
    "figures", [["sum", "mean", "min", "max"], ["count", "median", "sum", "std"]]
)
def test_a_block_of_statistics_is_left_out(figures):
    table = clean(3).drop(columns="y")
    footer = table[["area", "amount"]].agg(figures).round(2).rename_axis("shop").reset_index()
    with pytest.warns(JaxnetWarning, match="4 such rows"):
        assert_same_examples(pd.concat([table, footer], ignore_index=True), table, "amount")


def test_a_unit_may_hold_a_number():
    table = clean(0).drop(columns="y")
    first = pd.DataFrame([["", "m²", "1000 EUR"]], columns=table.columns)
    with pytest.warns(JaxnetWarning, match="units"):
        assert len(Examples.of(pd.concat([first, table], ignore_index=True), "amount").data.y) == 60


def test_merged_cells_count_in_each_row(tmp_path):
    table = clean(0).sort_values("shop", ignore_index=True)
    table.set_index(["shop", "y"]).to_excel(path := tmp_path / "book.xlsx")
    assert openpyxl.load_workbook(path).active.merged_cells.ranges
    assert_same_examples(path, table[["shop", "y", "area", "amount"]])
