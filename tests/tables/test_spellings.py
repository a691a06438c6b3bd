"""One clean table, written in many ways, gives the same examples and the same predictions."""

import datetime
import gzip
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxnet import tables
from jaxnet.errors import DataError, JaxnetWarning
from jaxnet.tables import Encoding
from jaxnet.tables.examples import Examples

many = settings(max_examples=2 * settings().max_examples)
SEEDS = st.integers(0, 10**6)


def clean(seed, rows=60):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "shop": rng.choice(["Köln", "Oslo", "Lima"], rows),
            "area": (rng.random(rows) * 90 + 5).round(1),
            "y": rng.choice(["hi", "lo"], rows),
            "amount": rng.normal(900, 3000, rows).round(2),
        }
    )


def assert_same_examples(source, table, target="y"):
    ours, expected = Examples.of(source, target), Examples.of(table, target)
    assert ours.task.classes == expected.task.classes
    assert_allclose(ours.data.y, expected.data.y)
    assert_allclose(ours.data.x, expected.data.x, atol=1e-5)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("spellings") / "table.csv"


ABOVE = [
    [],
    ["Sales"],
    ["Sales, 2024, all shops, final, v2", ""],
    ["Source{0}ERP", "Rows{0}60", ""],
]


@many
@given(
    SEEDS,
    st.sampled_from([",", ";", "\t", "|", "aligned"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(ABOVE),
    st.sampled_from(["", "trailing", "row names", "quotes", "short", "blank rows", "stray quotes"]),
    st.sampled_from([60, 3000]),
)
def test_a_file_arrives_whole(path, seed, separator, encoding, end, above, quirk, rows):
    table = clean(seed, rows).assign(note=np.resize(["seen", "seen", "due", ""], rows))
    if quirk == "stray quotes":
        table.loc[[7, rows - 9], "note"] = ['"great', '12"']
    if separator == "aligned":
        names, *lines = table.replace("", "NA").to_string(index=False).splitlines()
    else:
        options = {"sep": separator, "decimal": "," if separator == ";" else "."}
        options["quoting"] = {"quotes": 1, "stray quotes": 3}.get(quirk, 0)
        names, *lines = table.to_csv(index=False, **options).splitlines()
    mark = "  " if separator == "aligned" else separator
    changes = {
        "trailing": lambda i, line: line + mark,
        "row names": lambda i, line: f'"{i + 1}"{mark}{line}',
        "short": lambda i, line: line.rstrip(mark),
        "blank rows": lambda i, line: line + "\n" * (i % 20 == 3),
    }
    lines = [changes.get(quirk, lambda i, line: line)(*pair) for pair in enumerate(lines)]
    text = "\n".join([*(line.format(mark) for line in above), names, *lines, ""])
    path.write_text(text, encoding, newline=end)

    assert len(tables.read(path)) == rows
    with warnings.catch_warnings(action="ignore" if quirk == "stray quotes" else None):
        assert_same_examples(path, table)


def test_a_cell_may_span_lines_and_hold_quotes(path):
    notes = ["Hello, there\nHi you", 'she said "no, thanks"', "1,2\n3,4,5", "plain"] * 900
    pd.DataFrame({"note": notes, "y": ["pos", "neg"] * 1800}).to_csv(path, index=False)
    assert tables.read(path)["note"].tolist() == notes


def test_an_encoding_can_be_named(path):
    path.with_suffix(".gz").write_bytes(gzip.compress("n,y\n1,合格\n2,次品\n".encode("gbk")))
    assert tables.read(path.with_suffix(".gz"), encoding="gbk")["y"].tolist() == ["合格", "次品"]


def test_a_workbooks_table_is_found_and_its_cells_keep_their_types(tmp_path):
    table = clean(0).assign(wait=pd.to_timedelta(np.arange(60) * 7 % 50, "h"))
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        clean(1, 500).to_excel(writer, sheet_name="old", index=False)
        pd.DataFrame({"About": ["Sales by shop"]}).to_excel(writer, sheet_name="cover", index=False)
        table.to_excel(writer, sheet_name="data", index=False, startrow=3, startcol=2)
        writer.book["old"].sheet_state, writer.book.active = "hidden", 1
        writer.book["data"].cell(100_000, 16_384, " ")
    assert_same_examples(book, table)
    assert len(tables.read(book, sheet="old")) == len(tables.read(book, sheet=0)) == 500


def test_a_number_beside_text_in_a_workbook_is_not_read_again(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1.234, "0,5"], ["n/a", "1,5"], [2.345, "2,5"]]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    assert Encoding.of(tables.read(tmp_path / "book.xlsx")).columns[0].note.startswith("1.234 to")


def test_parquet_keeps_its_index_and_its_big_integers(tmp_path):
    codes = pd.array([2**60 + 1, None, 2**60 + 2], "Int64")
    table = pd.DataFrame(
        {"code": codes, "raw": [b"\xff", b"a", b"a"]}, pd.Index([*"xyz"], name="k")
    )
    table.to_parquet(tmp_path / "t.parquet")
    found = tables.read(tmp_path / "t.parquet")
    assert (found["k"].tolist(), found["code"][2]) == ([*"xyz"], 2**60 + 2)
    assert Encoding.of(found[["raw"]], kinds={"raw": "category"}).columns[0].note.startswith("2 v")


def sums(label, table):
    return f"{label},{table['area'].sum():.1f},,{table['amount'].sum():.2f}"


@many
@given(SEEDS, st.sampled_from(["y", "amount", "shop"]), st.sets(st.integers(0, 4), min_size=1))
def test_rows_that_are_no_examples_are_left_out(path, seed, target, extras):
    table = clean(seed)
    names, *rows = table.to_csv(index=False).splitlines()
    lines = [names, *["name,m2,level,EUR"] * (0 in extras)]
    for start in 0, 20, 40:
        lines += [names] * (1 in extras and start > 0) + rows[start : start + 20]
        lines += [sums("Zwischensumme", table[start : start + 20])] * (2 in extras)
    lines += [sums("All shops", table)] * (3 in extras)
    lines += ["", "Source: our own books, checked in May, by two people, twice, at least"] * (
        4 in extras
    )
    path.write_text("\n".join(lines), "utf-8")
    with pytest.warns(JaxnetWarning, match="left out"):
        assert_same_examples(path, table, target)


@pytest.mark.parametrize("seed", [212, 2263, 12894])
def test_a_row_that_is_near_the_sum_of_the_others_by_chance_is_an_example(seed):
    assert Examples.of(clean(seed), "y").data.count == 60


def test_a_shop_called_total_is_an_example():
    table = clean(0)
    table.loc[59, "shop"] = "Total"
    assert Examples.of(table, "amount").data.count == 60


def german(text):
    return text.translate(str.maketrans(",.", ".,"))


AMOUNTS = [
    lambda v: f"${v:,.2f}",
    lambda v: f"$ ({-v:,.2f})" if v < 0 else f"$ {v:,.2f}",
    lambda v: german(f"{v:,.2f} €"),
    lambda v: german(f"R$ {v:,.2f}"),
    lambda v: f"CHF {v:,.2f}".replace(",", "\u2019"),
    lambda v: f"{v:,.2f}\xa0zł".replace(",", "\u202f").replace("-", "\u2212"),
    lambda v: f"{abs(v):.2f}{'-' * (v < 0)}",
    lambda v: f"{v:.2f} m²",
    lambda v: f"{v:.6e}",
    lambda v: f"{'<' * (v < 0)}{'≥ ' * (v > 4000)}{v}",
]
ZONES = ["America/New_York", "Europe/Berlin", "Asia/Kolkata"]
TIMES = [
    *("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M %Z", "%a %b %d %H:%M:%S %Z %Y"),
    *("%d/%m/%Y %H:%M %z", "%m/%d/%y %I:%M %p %Z", "%d-%b-%y %H:%M UTC%z"),
    "%a, %d %B %Y %H:%M:%S %z (%Z)",
]


@many
@given(SEEDS, st.sampled_from(AMOUNTS), st.sampled_from(TIMES), st.sampled_from(ZONES))
def test_no_column_loses_by_how_it_is_spelt(seed, amount, time, zone):
    rng, table = np.random.default_rng(seed), clean(seed)
    minutes = pd.to_timedelta(rng.integers(30 * 500_000, size=60), "min")
    table["when"] = pd.Timestamp("1988-01-01", tz="UTC") + minutes
    table["pair"] = list(rng.normal(size=(60, 2)))
    table.loc[:11, "area"] = np.nan
    spelt = table.assign(
        amount=list(map(amount, table["amount"])),
        when=table["when"].dt.tz_convert(zone).dt.strftime(time),
        pair=[str(pair.tolist()) for pair in table["pair"]],
        area=["refused", "don't know", "not asked"] * 4 + table["area"][12:].astype(str).tolist(),
    )
    assert_same_examples(spelt, table)


@pytest.mark.parametrize(
    ("texts", "first", "last"),
    [
        (["03/15/41", "12/01/99", "07/04/68", "01/20/04"], "1941-03-15", "2004-01-20"),
        (["1503-02-01", "9999-12-31"], "1503-02-01", "9999-12-31"),
        (["Mar 2021", "2021-07", "11/2022", "2023Q2"], "2021-03-01", "2023-04-01"),
        (["3. März 2020", "15 janvier 2024", "1 de mayo de 2022"], "2020-03-03", "2024-01-15"),
        (["97-03-15", "98-11-02"], "1997-03-15", "1998-11-02"),
        (["2024-07-01 02:00 Europe/Berlin", "2024-07-03"], "2024-07-01", "2024-07-03"),
    ],
)
def test_dates_of_any_age_and_form(texts, first, last):
    table = tables.read({"when": texts})
    days = next(Encoding.of(table).raw(table))[0]
    expected = [
        datetime.date.fromisoformat(day) - datetime.date(1970, 1, 1) for day in (first, last)
    ]
    assert [days.min(), days.max()] == [span.days for span in expected]


LABELS = [
    ("042", "0042", "V10"),
    ("Co", "CO", "Fe"),
    ("EU", "NA", "APAC"),
    ("+", "-"),
    ("01", "02"),
]


@many
@given(SEEDS, st.sampled_from(LABELS), st.booleans())
def test_labels_and_codes_are_kept_as_given(path, seed, labels, from_file):
    rng = np.random.default_rng(seed)
    table = clean(seed).assign(
        y=rng.permutation(labels * 30)[:60], code=rng.permutation(labels * 30)[:60]
    )
    table.to_csv(path, index=False)
    found = Examples.of(path if from_file else table, "y")
    assert found.task.decode(found.data.y).tolist() == table["y"].tolist()
    assert len({*zip(found.data.x[:, -1], table["code"], strict=True)}) == len(labels)
    assert len({*found.data.x[:, -1]}) == len(labels)


@pytest.mark.parametrize("labels", [(">50K", "<=50K"), ("A", "b", "etc."), ("Co", "CO")])
def test_a_final_full_stop_makes_no_new_label_or_category(labels):
    """UCI Adult has one in its test file alone, and people join the two."""
    plain = np.resize(labels, 60)
    stopped = [f"{label.rstrip('.')}." if row > 20 else label for row, label in enumerate(plain)]
    order = np.random.default_rng(0).permutation(60)
    found, expected = (
        Examples.of(clean(0).assign(y=y, code=np.take(y, order)), "y") for y in (stopped, plain)
    )
    assert found.task.decode(found.data.y).tolist() == plain.tolist()
    assert_allclose(found.data.x, expected.data.x)
    assert found.task.check(stopped, 60).tolist() == found.data.y.tolist()


NUMBERS = ["{:.0f}", "{:,.0f}", "{:.3f}", "{:,.2f}", "{:.1f}"]
STYLES = st.tuples(
    st.sampled_from(NUMBERS), st.booleans(), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%F"])
)


@many
@given(SEEDS, STYLES, STYLES, st.sampled_from([3, 9000, 2e6]))
@pytest.mark.filterwarnings("ignore::jaxnet.errors.JaxnetWarning")
def test_a_row_is_read_rightly_or_refused_whatever_is_beside_it(seed, trained, later, size):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(900, size=50), "D")
    values = np.append(rng.random(48) * size, [0.5, size])

    def spelt(number, is_german, date):
        texts = [(german if is_german else str)(number.format(value)) for value in values]
        return tables.read({"n": texts, "day": days.strftime(date)})

    def read(table, name):
        try:
            return next(Encoding([c for c in columns if c.name == name]).raw(table))[0]
        except DataError:
            return None

    try:
        columns = Encoding.of(spelt(*trained)).columns
    except DataError:
        return
    for name in "n", "day":
        assert all(read(spelt(*trained)[row : row + 1], name) is not None for row in range(5))
        together = read(table := spelt(*later), name)
        for row in range(5) if together is not None else ():
            assert read(table[row : row + 1], name) in (None, together[row])


def test_a_file_in_another_plain_spelling_reads(path):
    table = clean(0).assign(count=np.arange(60) * 311 % 9001, member=np.arange(60) % 3 == 0)
    encoding = Encoding.of(tables.read(table), "y")
    other = table.assign(member=np.where(table["member"], "Y", "N"))
    for name, spelling in ("amount", "{:,.2f}"), ("count", "{:,}"), ("area", "{}"):
        other[name] = [german(spelling.format(value)) for value in table[name]]
    other.to_csv(path, index=False, sep=";")
    assert_allclose(encoding.check(path), encoding.check(table))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["<30", ">30"], "category"),
        (["≤5", "5", "≥5"], "category"),
        (["<0.5"] * 9 + ["0.7", "1.2"], "number"),
    ],
)
def test_bands_are_categories_but_readings_below_a_limit_are_numbers(cells, kind):
    table = clean(0).assign(band=np.resize(cells, 60))
    assert Encoding.of(table).used[-1].kind == kind
