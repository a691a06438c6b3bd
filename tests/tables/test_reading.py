import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxnet import tables
from jaxnet.errors import DataError, FileError, JaxnetError
from jaxnet.tables import Encoding, delimited, numbers
from tests.support.tables import shop

TABLE = shop()
CSV = TABLE.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
SAVED = {
    "plain.csv": CSV.encode(),
    "semicolons.csv": TABLE.to_csv(index=False, sep=";", decimal=",").encode(),
    "tabs.txt": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "pipes.txt": TABLE.to_csv(index=False, sep="|", na_rep="N/A").encode(),
    "marked.csv": CSV.encode("utf-8-sig"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "gaps.csv": f"\n{HEADER}\n\n,,,,,,\n{BODY}  \n\n".encode(),
    "titled.csv": f"Sales, 2024\n\n{CSV}".encode(),
    "titled_in_excel.csv": f"Sales,,,,,,\n{CSV}".encode(),
    "shouted.csv": CSV.upper().encode(),
    "reordered.csv": TABLE.iloc[:, ::-1].to_csv(index=False).encode(),
    "no_target.csv": TABLE.drop(columns="verdict").to_csv(index=False).encode(),
    "no_header.csv": BODY.encode(),
    "neither.csv": TABLE.drop(columns="verdict").to_csv(index=False, header=False).encode(),
    "american.csv": TABLE.to_csv(index=False, date_format="%m/%d/%y").encode(),
    "german.csv": TABLE.to_csv(index=False, date_format="%d.%m.%Y").encode(),
    "spelled.csv": TABLE.to_csv(index=False, date_format="%b %d, %Y").encode(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "columns.parquet": TABLE.to_parquet(),
}
ENCODING = Encoding.of(tables.read(TABLE), "verdict")


def encoded(source):
    return ENCODING.encode(ENCODING.read(source))


@pytest.mark.parametrize("name", SAVED)
def test_however_a_table_is_saved_it_gives_the_same_inputs(name, tmp_path):
    (tmp_path / name).write_bytes(SAVED[name])
    np.testing.assert_array_equal(encoded(tmp_path / name), encoded(TABLE))


def test_so_do_a_workbook_with_a_title_and_rows_in_memory(tmp_path):
    TABLE.to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    for source in (
        tmp_path / "book.xlsx",
        TABLE.to_numpy(),
        TABLE.to_dict("records"),
        TABLE.values.tolist(),
    ):
        np.testing.assert_array_equal(encoded(source), encoded(TABLE))


def test_a_file_is_read_in_chunks_that_keep_their_row_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 512)
    monkeypatch.setattr("jaxnet.tables.header.SAMPLE_ROWS", 20)
    (tmp_path / "t.csv").write_bytes(SAVED["semicolons.csv"])
    parts = list(tables.chunks(tmp_path / "t.csv"))
    assert len(parts) > 3
    assert ENCODING.read(parts[-1]).index[-1] == len(TABLE) - 1
    np.testing.assert_array_equal(np.concatenate(list(map(encoded, parts))), encoded(TABLE))


@pytest.mark.parametrize(
    ("name", "shape", "first"),
    [
        ("car.data.txt", (1728, 7), "0"),
        ("adult-train.csv", (32561, 15), "0"),
        ("adult-test.csv", (16281, 15), "0"),
        ("titanic.csv", (891, 15), "survived"),
        ("penguins_raw.csv", (344, 17), "studyName"),
        ("winequality-red.csv", (1599, 12), "fixed acidity"),
        ("letter.csv", (20000, 17), "letter"),
        ("mammography.csv", (11183, 7), "0"),
        ("california_housing.csv", (20640, 10), "longitude"),
        ("gapminder.tsv", (1704, 6), "country"),
    ],
)
def test_real_files_are_read_as_they_are(data, name, shape, first):
    table = tables.read(data / "tables" / name)
    assert (table.shape, table.columns[0]) == (shape, first)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1.234,5", "7", "-0,25"], [1234.5, 7, -0.25]),
        (["1,234.5", "$3", "(2.50)", "12%"], [1234.5, 3, -2.5, 0.12]),
        (["1 234", "1e3", "NA", "\u22122"], [1234, 1000, np.nan, -2]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["₹1,23,456.50", "₹ 7"], [123456.5, 7]),
        (["2 kg", "3.5 kg", "250 g"], [2, 3.5, 0.25]),
        (["2 years", "1 year", "3 years", "6 months"], [2, 1, 3, 0.5]),
        (["950", "1.2k", "3M", "12-"], [950, 1200, 3e6, -12]),
        (["6:00 AM", "12:00 am", "18:00", "1 days 12:00:00"], [0.25, 0, 0.75, 1.5]),
    ],
)
def test_numbers_are_understood_as_people_write_them(texts, values):
    table = pd.DataFrame({"a": texts})
    np.testing.assert_allclose(numbers.Format.of(table["a"], table)[1], values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1,234;x\n2,345;y\n", "'1,234' in row 0 may mark decimals or thousands"),
        ("a;b\n988;x\n1.039;y\n", "'1.039' in row 1 may mark decimals or thousands"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "'01/02/2024' in row 0 may put the day or the month"),
        ("a,b\n13/02/2024,1\n02/13/2024,2\n", "some dates put the day first"),
        ("a,b,c\n1,2,3\n4,5,0,0\n6,7,8\n", "has 4 cells for 3 columns"),
        ("a,b\n" + "1,2\n" * 30 + "inf,3\n", "row 30 has inf"),
        ("", "no rows"),
        ("\0\1\2", "not text"),
    ],
)
def test_an_ambiguous_or_broken_file_gets_its_cause(content, message, tmp_path):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises((DataError, FileError), match=message):
        Encoding.of(tables.read(tmp_path / "t.csv"))


@settings(max_examples=10 * settings().max_examples)
@given(st.text('ab1.,;"\n\t -/é', max_size=60))
@pytest.mark.filterwarnings("ignore::jaxnet.errors.JaxnetWarning")
def test_any_text_is_a_table_or_an_error_of_ours(tmp_path_factory, content):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(content, "utf-8")
    try:
        table = tables.read(path)
        assert np.isfinite(Encoding.of(table).encode(table)).all()
    except JaxnetError:
        pass


@pytest.mark.parametrize(
    ("trained_on", "new", "message"),
    [
        (["5000,5", "3,25", "800"], ["5.000"], "may mark decimals or thousands"),
        (["5,000.5", "3.25", "800"], ["5,000", "3,25"], "may mark decimals or thousands"),
        (
            ["13/01/2022", "02/03/2022"],
            ["01/11/2022", "02/13/2022"],
            "not in the order of training",
        ),
    ],
)
def test_a_few_new_cells_cannot_change_how_a_column_is_read(trained_on, new, message):
    encoding = Encoding.of(tables.read({"a": trained_on}))
    with pytest.raises(DataError, match=message):
        encoding.encode(encoding.read({"a": new}))
