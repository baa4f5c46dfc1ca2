"""Files as people save them. The tables are made up."""

import gzip
import json
from datetime import date, datetime

import pytest

from sparktree.errors import SparktreeError
from sparktree.spark.files.reading import read_table
from sparktree.spark.files.text import records
from sparktree.spark.files.text.options import TextOptions
from sparktree.spark.files.text.survey import Expected
from sparktree.spark.tables.session import Session
from sparktree.tree.schema import Feature

CLEAN = "size,kind,count\n1.5,café,1200\n,b,2\n10.25,c d,3\n"
ROWS = [
    {"size": 1.5, "kind": "café", "count": 1200},
    {"size": None, "kind": "b", "count": 2},
    {"size": 10.25, "kind": "c d", "count": 3},
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
LEARNED = Expected(is_learned=lambda name: True)


@pytest.fixture
def read(tmp_path):
    def run(content, name="table.csv", expected=LEARNED, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with Session(None, {}) as session:
            source = read_table(str(tmp_path / name), None, TextOptions(**options), expected, session)
        run.notes = source.notes
        return source.table.to_pylist()

    return run


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n,b", "\n\n  \n,,\n,b") + ",,\n\n",
    "title": "Sizes of 2024\n\n" + CLEAN,
    "title from a spreadsheet": "Sizes,,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",c d", ', "c d"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace("\n,b", "\nNA,b"),
    "question mark": CLEAN.replace("\n,b", "\n ?,b"),
    "exponent and sign": CLEAN.replace("1.5", "+15e-1"),
    "separate accent": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_saved_file_gives_the_clean_rows(read, name):
    assert read(SAME[name]) == ROWS


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.replace("1200", '"1,200"'), "'1,200'.*--thousands", {"thousands": ","}),
        (EUROPEAN.replace("1200", "1.200"), "'1.200'.*--thousands", {"thousands": "."}),
        (EUROPEAN.replace("1200", "1\u00a0200"), "--thousands", {"thousands": " "}),
        (CLEAN.replace("1.5", '"1,5"').replace("10.25", '"10,25"'), "--decimal", {"decimal": ","}),
        (CLEAN.replace("\n,b", "\n#DIV/0!,b"), "--missing '#DIV/0!'", {"missing": ["#DIV/0!"]}),
        ("Exported by,the shop\n" + CLEAN, "--skip", {"skip": 1}),
    ],
    ids=lambda value: value if isinstance(value, str) and "--" in value else "",
)
def test_a_message_names_the_flag_that_reads_the_file(read, content, message, options):
    with pytest.raises(SparktreeError, match=message):
        read(content)

    assert read(content, **options) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "4,d\n", "line 5 has 2 fields"),
        (CLEAN + "4,d,5,6\n", "line 5 has 4 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 is never closed"),
        ('a,b\n1,x\n"2,y\n3,z\n', "line 3 is never closed"),
        ("a,a\n1,2\n", "'a' twice"),
        ("a,b,,d\n1,2,3,4\n", "column 3 has values but no name"),
        ("name,n\nx,1\ny,2\nTotal,3\n", "row of totals"),
        ("a;b\n1.234;x\n950;y\n", "decimals or thousands"),
        ("a,b\n01/02/2024,x\n03/04/2024,y\n", "--date-format"),
        ("a,b\n$1.50,x\n$2,y\n", "looks like numbers"),
        ("a,b\n" + "".join(f"{i}.5 mm,x\n" for i in range(30)), "looks like numbers"),
        ("a,b\n" + "lost,x\n" * 50 + "1,x\n2,x\n", "--missing 'lost'"),
        ("", "is empty"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, content, message):
    with pytest.raises(SparktreeError, match=message):
        read(content)


def test_shift_jis_is_read(read):
    assert read("就寝時間,表\n22,ソ\n".encode("shift_jis"), encoding="shift_jis") == [
        {"就寝時間": 22, "表": "ソ"}
    ]


def test_types_come_from_every_row_and_quoted_line_breaks_survive_chunks(read, monkeypatch):
    monkeypatch.setattr(records, "_HEAD", 30)
    monkeypatch.setattr(records, "_CHUNK", 25)
    text = "n,note\r\n" + "".join(f'{i},"one\r\n""two"", {i}\r\nthree"\r\n' for i in range(40)) + "0.5,x\r\n"

    rows = read(text)

    assert rows[:-1] == [{"n": i, "note": f'one\n"two", {i}\nthree'} for i in range(40)]
    assert rows[-1]["n"] == 0.5


def test_quotes_escaped_as_spark_writes_them(read):
    assert read('a,b\n1,"x \\"y\\", z"\n2,w\n3,v\n')[0] == {"a": 1, "b": 'x "y", z'}


def test_each_kind_of_column_is_recognised(read):
    text = "flag,day,at,country,term,id\nTRUE,2024-02-29,2024-01-01 10:30:00,NA,36 mo,9007199254740993\n"
    text += "NA,?,,JP,60 mo,1\n"

    assert list(read(text)[0].values()) == [
        *(True, date(2024, 2, 29), datetime(2024, 1, 1, 10, 30), "NA", "36 mo", 2**53 + 1)
    ]
    assert read("d,x\n01/02/2024,a\n", date_format="%d/%m/%Y")[0]["d"] == date(2024, 2, 1)


def test_codes_keep_their_zeros_and_say_so(read):
    assert read("code\n007\n7\n") == [{"code": "007"}, {"code": "7"}]
    assert "--number 'code'" in read.notes[0]
    assert read(f"id\n{10**22 + 1}\n") == [{"id": str(10**22 + 1)}]
    assert read("code\n007\n7\n", number=["CODE"]) == [{"code": 7}] * 2


def test_a_models_types_and_spellings_rule(read):
    known = [Feature("code", "string", ("12", " padded")), Feature("n", "number")]

    assert read("CODE,n\n12,007\npadded,8\n", expected=Expected(known)) == [
        {"CODE": "12", "n": 7},
        {"CODE": " padded", "n": 8},
    ]
    with pytest.raises(SparktreeError, match=r"'n' must hold a number.*'many'"):
        read("code,n\n12,many\n", expected=Expected(known))


def test_skipped_lines_are_reported(read):
    read("Title\n" + CLEAN + ",,\n")

    assert [note.split(": ", 1)[1] for note in read.notes] == [
        "The header is on line 2; what is above was not read.",
        "Empty rows skipped: 1.",
    ]


def test_json_lines(read):
    lines = [json.dumps({key: value for key, value in row.items() if value}) for row in ROWS]

    assert read("\n\n".join(lines), "table.jsonl") == ROWS
    with pytest.raises(SparktreeError, match="line 2 is not a JSON object"):
        read(lines[0] + "\n" + lines[1][:-3], "table.jsonl")
    with pytest.raises(SparktreeError, match="looks like numbers"):
        read('{"a": 1}\n{"a": 2}\n{"a": "oops"}', "table.jsonl")


def write_folder(folder):
    for day, name, content in [
        (1, "a.csv", b"x,y\n1,p\n"),
        (2, "b.csv.gz", gzip.compress(b"y,x\nq,2.5\n")),
        (2, "_SUCCESS", b""),
    ]:
        (folder / f"day={day}").mkdir(parents=True, exist_ok=True)
        (folder / f"day={day}" / name).write_bytes(content)
    return [{"x": 1, "y": "p", "day": 1}, {"x": 2.5, "y": "q", "day": 2}]


def test_a_folder_is_read_by_each_files_own_header(read, tmp_path):
    rows = write_folder(tmp_path / "all [1]")

    assert read(None, "all [1]") == rows
    (tmp_path / "all [1]" / "day=1" / "c.csv").write_text("x,z\n1,p\n")
    with pytest.raises(SparktreeError, match="same header"):
        read(None, "all [1]")


def test_tasks_read_the_rows_that_the_driver_would(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(Session, "is_local", False)
    rows = write_folder(tmp_path / "my data")

    def read_in_tasks():
        return read_table(str(tmp_path / "my data"), None, TextOptions(), LEARNED, Session(None, {})).table

    assert [row.asDict() for row in read_in_tasks().orderBy("x").collect()] == rows
    (tmp_path / "my data" / "day=1" / "a.csv").write_bytes(b"x,y\n1,\xff\n")
    with pytest.raises(SparktreeError, match=r"a\.csv is not utf-8"):
        read_in_tasks()
