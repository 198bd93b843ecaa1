"""CSV as people save it gives the clean file's table, or a message that says why not."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.tables.formats import delimited
from tests.tables.helpers import columns, people, refused, types, upload, warning

PEOPLE = people()
CLEAN = PEOPLE.write_csv()
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture(params=["one block", "many blocks"], autouse=True)
def blocks(request, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(delimited, "HEAD_BYTES", 1200)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 900)


def with_income(spell, **options):
    income = pl.Series([None if value is None else spell(value) for value in PEOPLE["income"]])
    return PEOPLE.with_columns(income=income).write_csv(**options)


SAVED = {
    "semicolons": PEOPLE.write_csv(separator=";"),
    "pipes": PEOPLE.write_csv(separator="|"),
    "decimal comma": PEOPLE.write_csv(separator=";", decimal_comma=True),
    "quoted decimal comma": PEOPLE.write_csv(decimal_comma=True),
    "thousands": with_income("{:,.2f}".format),
    "German thousands": with_income(lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "."), separator=";"),
    "French thousands": with_income(lambda x: f"{x:_.2f}".replace(".", ",").replace("_", "\u202f"), separator=";"),
    "accounting": with_income(lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})"),
    "minus sign": with_income(lambda x: str(x).replace("-", "−")),
    "padded": with_income(" {} ".format).replace("Zürich", " Zürich "),
    **{f"missing as {word}": PEOPLE.write_csv(null_value=word) for word in ["NA", "?", " ", "#DIV/0!", "null", "NaN"]},
    "all quoted": PEOPLE.write_csv(quote_style="always"),
    "backslashes": CLEAN.replace('""', '\\"'),
    "space after commas": PEOPLE.write_csv(separator="|", quote_style="non_numeric").replace("|", ", "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + " \n,,,,,\n",
    "no last line end": CLEAN.rstrip(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Members, 2024\n\n" + CLEAN,
    "export details": "Report,,,,,\nRows,60,,,,\n,,,,,\n" + CLEAN,
    "comments": "# made by a script\n# " + CLEAN,
    "group names": "Person,,,Club,,\n" + CLEAN,
    "units": f"{HEADER}\nyears,EUR,,,,\n{BODY}",
    "total": CLEAN + "Total,120000.5,,,,\n",
    "row count": CLEAN + "\n(60 rows)\n",
    "sep line": "sep=;\n" + PEOPLE.write_csv(separator=";"),
    "padded names": HEADER.replace(",", " , ") + "\n" + BODY,
    "another case": CLEAN.replace("São Paulo", "SÃO  PAULO", 1).replace("true", "TRUE"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    **{
        f"dates as {pattern}": PEOPLE.write_csv(datetime_format=pattern)
        for pattern in ["%d/%m/%Y %T", "%-m/%-d/%y %I:%M:%S %p", "%d.%m.%Y %T", "%Y/%m/%d %T", "%d %b %Y %T", "%FT%TZ"]
    },
    **{name: CLEAN.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]},
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_in_another_way(name):
    assert columns(SAVED[name]) == columns(CLEAN)


def test_the_reply_says_how_it_was_read():
    text = "Title\n" + PEOPLE.write_csv(separator=";", decimal_comma=True, datetime_format="%d/%m/%Y")
    result = upload(text.encode("cp1252"))
    assert result.reading.model_dump(exclude_none=True) == {
        "format": "csv",
        "encoding": "cp1252",
        "separator": ";",
        "header": True,
        "skipped_rows": 1,
        "decimal": ",",
        "day_first": True,
    }
    assert "'Title'" in warning(result, "skipped_rows")


@pytest.mark.parametrize(
    ("word", "encoding"), [("Москва", "cp1251"), ("東京の天気です", "cp932"), ("café", "cp1252"), ("£5 – it", "cp1252")]
)
def test_windows_encodings(word, encoding):
    assert columns(f"x,name\n1,{word}\n2,plain\n".encode(encoding))["name"] == [word, "plain"]


def test_headers():
    assert list(columns(BODY).values()) == list(columns(CLEAN).values())
    assert columns("0,1,2\n3,4,5\n")["column_1"] == [0, 3]
    assert columns("0,1,2\n3,4,5\n", header=True) == {"0": [3], "1": [4], "2": [5]}
    assert columns("a,b\nc,d\n", header=False)["column_1"] == ["a", "c"]
    assert list(columns("land,2019,2020\na,1.5,2\nb,2,4\nc,3,5\n")) == ["land", "2019", "2020"]
    assert list(columns("0,1,y\n0.5,0.7,a\n0.1,0.3,b\n0.2,0.2,a\n")) == ["0", "1", "y"]
    assert columns("a,b,y\nbad,oops,p\n2,1,q\n3,1,q\n4,2,p\n")["a"] == ["bad", 2, 3, 4]
    assert columns(CLEAN + CLEAN) == columns(CLEAN + BODY)
    assert list(columns(",x\n0,1.5\n1,2.5\n")) == ["column_1", "x"]
    assert list(columns("x,x,x_2\n1,2,3\n")) == ["x", "x_3", "x_2"]
    assert columns("ham\thello there\nspam\twin\nham\tsee you\n")["column_1"] == ["ham", "spam", "ham"]
    assert columns("NA,a\n1,b\n2,c\n")["column_1"] == [None, 1, 2]
    assert columns(" 1.5   2\n10.5  30\n") == {"column_1": [1.5, 10.5], "column_2": [2, 30]}


def test_the_separator_is_not_taken_from_a_title_or_a_value():
    assert columns("Sales, 2024\nx;y\n1,5;a\n2,5;b\n") == {"x": [1.5, 2.5], "y": ["a", "b"]}
    assert columns("x,tags\n" + "1,a;b\n" * 99)["tags"][0] == "a;b"


def test_serial_days_are_dates_only_under_a_dates_name():
    found = columns("order_date,sales_to_date,update\n45322.5,45322,45322\n")
    assert list(found.values()) == [["2024-01-31T12:00:00"], [45322], [45322]]


def test_one_column():
    assert columns("x\n1\n2\n") == {"x": [1, 2]}
    assert columns("note\nhello, you\nsee you\nlater on\n") == {"note": ["hello, you", "see you", "later on"]}
    assert "separator" in refused("ambiguous_header", upload, "x\n1,5\n2,5\n")


def test_ambiguity_names_the_option_that_settles_it():
    dates = "day,x\n01/02/2024,1\n03/04/2024,2\n"
    assert "day_first" in refused("ambiguous_date", upload, dates)
    assert columns(dates, day_first=True)["day"][0] == "2024-02-01T00:00:00"
    assert columns(dates, day_first=False)["day"][0] == "2024-01-02T00:00:00"
    numbers = "x;y\n1,234;a\n5,678;b\n"
    assert "decimal" in refused("ambiguous_number", upload, numbers)
    assert columns(numbers, decimal=",")["x"] == [1.234, 5.678]
    assert columns(numbers, decimal=".")["x"] == [1234, 5678]


def test_other_values_settle_an_ambiguous_one():
    assert columns("x;y\n1.234;0,5\n5.678;1,25\n")["x"] == [1234, 5678]
    assert columns("x;y\n1.234;0.5\n5.678;1.25\n")["x"] == [1.234, 5.678]
    assert columns('x,y\n"1,234",a\n12,b\n')["x"] == [1234, 12]
    assert columns("x;y\n" + "1,5;a\n" * 400 + "1.234;a\n")["x"][-1] == 1234
    assert columns("day,x\n" + "01/02/2024,1\n" * 400 + "01/13/2024,1\n")["day"][0] == "2024-01-02T00:00:00"


@pytest.mark.parametrize("word", ["unknown", "12 kg", "inf"])
@pytest.mark.parametrize("row", [0, 450])
def test_a_stray_word_is_reported_with_its_row(word, row):
    values = [word if number == row else f"{number}.5" for number in range(500)]
    result = upload("x,y\n" + "".join(f"{value},a\n" for value in values))
    assert types(result.table)["x"] == "number"
    assert f"row {row + 1} holds {word!r}" in warning(result, "stray_value")
    assert result.table.missing("x").nonzero()[0].tolist() == [row]


def test_what_only_looks_like_numbers():
    assert columns("rooms,y\n" + "1,a\n2,a\n3,a\n4+,a\n" * 5)["rooms"][:4] == ["1", "2", "3", "4+"]
    assert columns("zip,y\n" + "99501,a\n" * 400 + "01234,a\n")["zip"][-2:] == ["99501", "01234"]
    assert columns("id,y\n" + "1,a\n" * 400 + f"{2**53 + 1},a\n")["id"][-1] == 2**53 + 1
    assert columns("x,y\n" + "1,a\n" * 400 + "1.5,a\n")["x"][-2:] == [1, 1.5]
    assert columns("x,y\n" + ",a\n" * 400 + "word,a\n")["x"][-2:] == [None, "word"]


def test_categories_keep_what_tells_them_apart():
    assert columns("x,land\n1,NA\n2,None\n3,DE\n4,\n")["land"] == ["NA", "None", "DE", None]
    assert columns("x,gene\n1,AA\n2,Aa\n3,aa\n")["gene"] == ["AA", "Aa", "aa"]
    assert columns("x,kind\n1,Red\n2,red\n3,red\n", keep_case=True)["kind"] == ["Red", "red", "red"]
    assert columns("oil,x\nTotal,1\nShell,2\nBP,3\nTotal,4\n")["x"] == [1, 2, 3, 4]


def test_stray_quotes_lose_no_row():
    texts = ['"Keep calm', "and carry on", 'call you"', '"Hello" she said', 'a 5" pipe']
    for kept in (texts[:3], texts):
        assert columns("".join(f"ham\t{text}\n" for text in kept))["column_2"] == kept
    assert columns('x,size\n1,5" pipe\n2,"a, b"\n3,7" nail\n')["size"] == ['5" pipe', "a, b", '7" nail']


@pytest.mark.parametrize(("line", "code"), [("1", "ragged_row"), ("1,a,b", "ragged_row"), ('1,"a, b', "bad_quote")])
def test_a_broken_line_is_named(line, code):
    assert refused(code, upload, "x,y\n" + "1,a\n" * 600 + line + "\n2,b\n").startswith("Line 602 ")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.text('ab ,;"\n\té', max_size=8)), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
)
def test_whatever_the_standard_writer_writes_is_read_back(rows, separator):
    rows = [(number, f"<{text}>") for number, text in rows] * 20
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("x", "text"), *rows])
    assert list(zip(*columns(file.getvalue(), keep_case=True, decimal=".").values(), strict=True)) == rows
