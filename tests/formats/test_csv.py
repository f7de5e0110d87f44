"""CSV as people and programs save it: read as it was meant, or refused with the way out."""

import gzip

import numpy as np
import pytest

from tests.formats.files import assert_same

CSV = "text/csv"
NAN, INF = np.nan, np.inf

PLAIN = "id,width,price\n1,5.1,1234.5\n2,-0.25,20000.75\n3,4,0.5\n"
TABLE = np.array([[1, 5.1, 1234.5], [2, -0.25, 20000.75], [3, 4, 0.5]])
HEADER, *ROWS = PLAIN.splitlines()
GERMAN = PLAIN.replace(",", ";").replace(".", ",")


def lines(*each):
    return "".join(f"{line}\n" for line in each)


def quoted(text, delimiter=","):
    return lines(*('"' + '","'.join(line.split(delimiter)) + '"' for line in text.splitlines()))


def labelled(header, labels, delimiter=","):
    rows = (f"{label},{row}" for label, row in zip(labels, ROWS, strict=True))
    return lines(header, *rows).replace(",", delimiter)


SAVED = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "python on windows": PLAIN.replace("\n", "\r\r\n"),
    "no last line end": PLAIN[:-1],
    "utf-8 mark": "\ufeff" + PLAIN,
    "two marks": "\ufeff\ufeff" + PLAIN,
    "joined by copy": PLAIN + "\x1a",
    "unicode text": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "aligned": lines(*("  " + line.replace(",", "   ") for line in PLAIN.splitlines())),
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": quoted(GERMAN, ";"),
    "sep line": "\ufeffsep=;\r\n" + GERMAN,
    "thousands commas": PLAIN.replace("1234.5", '"1,234.5"').replace("20000.75", '"20,000.75"'),
    "thousands points": GERMAN.replace("1234", "1.234").replace("20000", "20.000"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234").replace("20000", "20\u00a0000"),
    "windows-1252 spaces": GERMAN.replace("1234", "1\u00a0234").encode("cp1252"),
    "apostrophes": PLAIN.replace(",", ";").replace("20000", "20'000"),
    "spellings": lines(HEADER, "01,+5.1,1.2345E+03", "2.,\u2212.25,2000075e-2", "3,4e0,.5"),
    "quoted": quoted(PLAIN),
    "spaces": PLAIN.replace(",", " , ").replace("\n", " \n"),
    "no-break spaces": PLAIN.replace("5.1", "\u00a05.1\u00a0"),
    "trailing delimiters": PLAIN.replace("\n", ",\n"),
    "trailing delimiters in rows": lines(HEADER, *(row + "," for row in ROWS)),
    "blank lines": "\n \n" + PLAIN.replace("\n", "\n\n") + " \n",
    "rows of delimiters": lines(HEADER, ROWS[0], ",,", *ROWS[1:], ",,", '"","",""'),
    "title": "Sales 2024\n" + PLAIN,
    "padded title": "Sales; by region,,\n,,\n" + PLAIN,
    "details": "Exported,2024-05-01\nRows,3\n\n" + PLAIN,
    "group names": ",size,money\n" + PLAIN,
    "comments": lines("# run 1, 2, 3", '# a "quote', HEADER, ROWS[0], "# note", *ROWS[1:]),
    "savetxt": "# made today\n# " + PLAIN.replace(",", " ") + "# the end\n",
    "pandas": labelled("," + HEADER, [0, 1, 2]),
    "pandas with spaces": labelled("," + HEADER, [0, 1, 2], " "),
    "write.csv": labelled('"","id","width","price"', ['"a, b"', '"c ""d"""', '"e\nf"']),
    "write.table": labelled('"id","width","price"', ['"1"', '"2"', '"3"'], " "),
    "write.table unquoted": labelled(HEADER, ["a", "b", "c"], "\t"),
}


@pytest.mark.parametrize("file", SAVED.values(), ids=SAVED)
def test_every_way_to_save_a_table_reads_the_same(session, put, post, file):
    file = file.encode() if isinstance(file, str) else file
    pieces = (file[at : at + 3] for at in range(0, len(file), 3))
    for reply in put(file, "", CSV), put(pieces):
        assert reply.ok().json()["columns"] == ["id", "width", "price"]
        assert_same(session.get("x"), TABLE)
    post(file).ok()
    for name, column in zip(HEADER.split(","), TABLE.T, strict=True):
        assert session.get(name).tolist() == column.tolist()


# The file, its query, the names of the columns that are read, and the matrix.
READ = [
    ("1,2\n3,4\n", "", "0 1", [[1, 2], [3, 4]]),
    ("1,2,3\n", "", "0 1 2", [[1, 2, 3]]),
    ("5\n", "", "0", [[5]]),
    ("0,1\n1,0\n", "", "0 1", [[0, 1], [1, 0]]),
    ("0,1,2\n3,4,5\n", "", "0 1 2", [[0, 1, 2], [3, 4, 5]]),
    ("0,1,2\n0.5,1.5,2.0\n", "", "0 1 2", [[0.5, 1.5, 2]]),
    ("0,1,2\n7,5,9\n", "header=true", "0 1 2", [[7, 5, 9]]),
    ("0,1,2\n7,5,9\n", "header=false", "0 1 2", [[0, 1, 2], [7, 5, 9]]),
    (",0,1\n0,7,8\n1,9,6\n", "", "0 1", [[7, 8], [9, 6]]),
    (",0,1\n0,,8\n", "", "0 1", [[NAN, 8]]),
    ('"1","2"\n"1,5","3"\n', "", "0 1", [[1, 2], [1.5, 3]]),
    ("NA\nNA\n", "", "0", [[NAN], [NAN]]),
    ('"7","3"\n1,2\n', "", "7 3", [[1, 2]]),
    ("9,2,a,b,c\n1,2,3,4,0\n", "", "9 2 a b c", [[1, 2, 3, 4, 0]]),
    ("9,3,a\n1,2,3,4\n5,6,7,8\n", "", "0 1 2 3", [[1, 2, 3, 4], [5, 6, 7, 8]]),
    ("Title\n1,2,3\n", "", "0 1 2", [[1, 2, 3]]),
    ("a,b\nmm,kg\n1,2\n", "skip=1", "mm kg", [[1, 2]]),
    ("[mm],[kg]\n1,2\n", "", "[mm] [kg]", [[1, 2]]),
    ("a,,a\n1,2,3\n", "", "a 1 a", [[1, 2, 3]]),
    ("größe;€\n1;2\n".encode("cp1252"), "", "größe €", [[1, 2]]),
    ("幅,高さ\n1,2\n", "", "幅 高さ", [[1, 2]]),
    (
        "a,b,c\n,NA,NaN\n#N/A,inf,-Inf\n1,null,\n",
        "",
        "a b c",
        [[NAN] * 3, [NAN, INF, -INF], [1, NAN, NAN]],
    ),
    ("a,b\nNA,NA\n1,2\n", "", "a b", [[NAN, NAN], [1, 2]]),
    ("a,b\n1,2\n,\n3,4\n", "blank=nan", "a b", [[1, 2], [NAN, NAN], [3, 4]]),
    ("a,b\nTrue,FALSE\n", "", "a b", [[True, False]]),
    ("a,b\ntrue,2\n", "", "a b", [[1, 2]]),
    ("a\n-0\n", "", "a", [[-0.0]]),
    ("a\n9223372036854775807\n-9007199254740993\n", "", "a", [[2**63 - 1], [-(2**53) - 1]]),
    ('a\n1\n""\n3\n\n\n', "", "a", [[1], [NAN], [3]]),
    ("a\n1\n\n3\n", "blank=nan", "a", [[1], [NAN], [3]]),
    ("a\n1\n\n3\n", "blank=skip", "a", [[1], [3]]),
    ("a\n1,5\n2\n", "decimal=comma", "a", [[1.5], [2]]),
    ('a\n"1,5"\n2\n', "", "a", [[1.5], [2]]),
    ("a,b\n1.234,2.500\n", "", "a b", [[1.234, 2.5]]),
    ("a;b\n1,234;2,5\n", "", "a b", [[1.234, 2.5]]),
    ("a;b\n1,234;2.5\n", "", "a b", [[1234, 2.5]]),
    ("a;b\n1,234;2\n", "decimal=point", "a b", [[1234, 2]]),
    ("a;b\n1,234;2\n", "decimal=comma", "a b", [[1.234, 2]]),
    ("n,tags,m\n1,a;b;c,2\n3,d;e;f,4\n", "columns=m,n", "m n", [[2, 1], [4, 3]]),
    ("name,x\nann,\nbob,2\n", "columns=x", "x", [[NAN], [2]]),
    ('who,x\n"Big" Joe,1\n# 5 Main St,2\n', "columns=1", "x", [[1], [2]]),
    ("day;x\n01.02.2024;1,5\n", "columns=x", "x", [[1.5]]),
    ("5.1,3.5,setosa\n4.9,3,setosa\n", "columns=:2", "0 1", [[5.1, 3.5], [4.9, 3]]),
    ('"a,b",c\n1,2\n', 'columns="a,b"', "a,b", [[1]]),
    ("who,X\nann,1\nTotal,1\n,\n", "columns=x&total=skip", "X", [[1]]),
    ("who,x,X\nann,1,2\nTotal,1,2\n", "columns=X&total=keep", "X", [[2], [2]]),
    ("a,b\n1,2\n3,4\nTOTAL,6\n", "total=skip", "a b", [[1, 2], [3, 4]]),
    (",a\n5,6\n", "columns=index,a", "index a", [[5, 6]]),
    ("land,1990,1991\nx,5,3\n", "header=true&columns=1991", "1991", [[3]]),
    (",400,500\n1,0.5,2\n", "header=true", "400 500", [[0.5, 2]]),
    (",4\n,5\n1,2\n", "", "0 1", [[NAN, 4], [NAN, 5], [1, 2]]),
    ("#,%\n1,2\n", "", "# %", [[1, 2]]),
    ("PAR1,PAR2\n1,2\n", "", "PAR1 PAR2", [[1, 2]]),
    ("MATLAB export\na,b\n1,2\n", "", "a b", [[1, 2]]),
    ("day,x\n5 Jan 2024 10:00,1\n", "columns=x", "x", [[1]]),
    ("x,tags\n1,10|20|30\n", "columns=x", "x", [[1]]),
    ("x;list\n1;4,5,6,7\n", "columns=x", "x", [[1]]),
    ("My data file\n1, 2, 3\n", "", "0 1 2", [[1, 2, 3]]),
    ("\n1\n", "blank=nan", "0", [[NAN], [1]]),
    (",\n1,2\n", "blank=nan", "0 1", [[NAN, NAN], [1, 2]]),
    ("\n,\na,b\n1,2\n", "blank=nan", "a b", [[1, 2]]),
    ("1,2,\n" * 40 + "3,4,5\n", "columns=0:", "0 1 2", [[1, 2, NAN]] * 40 + [[3, 4, 5]]),
]


def test_what_each_file_means(session, put):
    for file, query, names, matrix in READ:
        reply = put(file, query, CSV)
        assert reply.json().get("columns") == names.split(), (file, reply.body)
        assert_same(session.get("x"), np.array(matrix))


# The file, its query, and what the 422 must say.
REFUSED = [
    ("a,kind,b\n1,cat,2\n", "", "line 2, column 'kind': 'cat' is not a number", "?columns=0:1,2:3"),
    ("day,x\n2024-01-05,2\n", "", "line 2, column 'day'", "?columns=1:2"),
    ("a,b\n1,2\n\n3,#DIV/0!\n", "", "line 4, column 'b'", "empty it"),
    ("a,b\n1,2\n3,50%\n", "", "line 3, column 'b': '50%'"),
    ("a,b\n1,2\n3,(4)\n", "", "line 3, column 'b'"),
    ("a,b\n1,2\n3,0x10\n", "", "line 3, column 'b'"),
    ("a,b\n1,2\n3,1e\n", "", "line 3, column 'b'"),
    ("a,b\n1,2\nTotal,2\n", "", "line 3, column 'a'", "?total=skip"),
    ("who,x\nann,1\nTotal,1\n\n", "columns=x", "line 3, the last", "?total=keep"),
    ("a,b\nmm,kg\n1,2\n", "", "line 2, column 'a'", "?skip="),
    ("a,b\n1,2\na,b\n3,4\n", "", "line 3, column 'a'"),
    ("a,b,c\nNorth\n1,2,3\n", "", "line 2 has 1 cell"),
    ("1,oops,3\n4,5,6\n", "", "line 1, column '1'", "?header=true"),
    ("1,?\n4,5\n6,7\n", "", "line 1, column '1'", "?header=true"),
    ("ann,#DIV/0!\nbob,2\ncy,3\n", "columns=1", "line 1, column '1'"),
    ("a,b\n\n-,\u2014\n1,2\n", "", "line 3, column 'a'"),
    (",a\n0,lost\n1,2\n2,5\n", "", "line 2, column 'a'"),
    ("a,b\n\nlost,lost\n\n1,2\n", "", "line 3, column 'a'"),
    ("a,b\n1,2\n\nx,y,z\n1,2,3\n", "", "line 2 is a row of numbers", "?skip=3"),
    (",4,6\n1,7,2\n2,0,9\n", "", "line 1 could be a header"),
    ("id,400,450,500\nx,0.5,0.6,0.7\n", "columns=1:", "line 1 could be a header"),
    ("1,2,\n" * 40 + "3,4,5\n", "", "line 41 has 3 cells", "?columns=0:"),
    ("1.5,oops\n4,5\n", "", "line 1 could be a header"),
    ("a,b\n1,2\n3\n", "", "line 3 has 1 cell"),
    ("a,b\n1,2\n3,4\n5,6,7\n", "", "line 4 has 3 cells"),
    ("1,2\n3,4,5\n6,7,8\n", "", "line 1 has 2 cells"),
    ("a,b,c\n1,2\n", "", "line 2 has 2 cells"),
    ("a,b\n1,5,2,5\n", "", "line 1 names 2 of the 4 columns"),
    ("a,b\n1,234.5,2\n", "", "line 1 names 2 of the 3 columns"),
    ("price\n1,5\n2,25\n", "", "line 1", "?decimal=comma"),
    ("1,5\n2\n3,25\n", "", "line 2", "?decimal=comma"),
    ("a\n1\n\n3\n", "", "line 3 is blank", "?blank=nan"),
    ("a;b\n1;1,234\n", "", "line 2, column 'b': '1,234'", "?decimal="),
    ("a;b\n1;1.234\n", "", "line 2, column 'b': '1.234'", "?decimal="),
    ('a,b\n1.234,2\n3,"1,234"\n', "", "line 3, column 'b': '1,234'", "?decimal="),
    ("a;b\n1,5;2.5\n", "", "line 2, column 'b'", "has a decimal point"),
    ('a,b\n1.5,"12,34.5"\n', "", "line 2, column 'b'"),
    ("0,1,2\n7,5,9\n", "", "line 1 could be a header", "?header=false"),
    ("0,1\n7,0.5\n", "", "line 1 could be a header"),
    ("0\n0.5\n", "", "line 1 could be a header"),
    ("land,1990,1991\nx,5,3\n", "columns=1:", "line 1 could be a header"),
    ('a,b\n1,2\n3,"4\n', "", "line 3, column 1", "quote"),
    ('x,t\n1,"a\n2,b\n3,"c\n', "columns=x", "line 2, column 1", "quote"),
    ("a,b\n0.5,9007199254740993\n", "", "line 2, column 'b'", "?dtype=float64"),
    ("a\n18446744073709551615\n", "", "line 2, column 'a'", "?dtype=uint64"),
    ("a\n1.5e999\n", "", "out of range"),
    ("a\n2.5\n", "dtype=int32", "'2.5' is not an integer"),
    ("a,b\n2,\n", "dtype=int32", "column 'b': '' is not an integer"),
    ("a\n256\n", "dtype=uint8", "out of range for uint8"),
    ("1,2\n3,4\n", "shape=4", "has shape [2, 2]"),
    ("width,b\n1,2\n", "columns=widht", "did you mean 'width'"),
    ("1,2\n", "columns=a", "0 to 1"),
    ("a,b\n1,2\n", "columns=a,0", "twice"),
    ("a,a\n1,2\n", "columns=a", "both column 0 and column 1"),
    ("a,b\n", "", "no row"),
    ("a,b1,23,4", "", "--data-binary"),
    ("1,23,4", "", "--data-binary", "line end"),
    ("\n\n", "", "no row"),
    (",,\n,,\n", "", "no row"),
    ('"a,b\n1,2\n', "", "line 1", "quote"),
    ("<html>\n<p>Not found</p>\n", "", "line 2"),
]


def test_what_is_refused(put, post, assert_refused):
    for file, query, *causes in REFUSED:
        reply = put(file, query, CSV)
        for cause in causes:
            assert_refused(reply, 422, cause)
    assert_refused(post("a,a\n1,2\n"), 422, "both column 0 and column 1")
    assert_refused(post("a,..\n1,2\n"), 422, "line 1, column 1: '..' is reserved")
    assert_refused(put("[1, 2]", "columns=a"), 422, "applies to CSV")
    assert_refused(put("1,23,4", "", "application/x-www-form-urlencoded"), 400, "--data-binary")
    assert_refused(put(PLAIN.encode("utf-16")[:-1]), 400, "UTF-16")
    assert_refused(put("0," * 100_000 + "0\n"), 413, "100000 columns")


def test_each_column_has_its_own_dtype_and_the_reply_accounts_for_the_rest(session, post):
    file = (
        'Title\n\n,id,"unit\r\nprice",note,ok\n0,9007199254740993,2,x,true\n,,,,\n1,7,2.5,y,False\n'
    )
    reply = post(file, "columns=id,unit+price,ok").ok().json()
    assert [each["name"] for each in reply["tensors"]] == reply["columns"]
    assert (reply["skipped_columns"], reply["skipped_lines"]) == (["index", "note"], 3)
    assert_same(session.get("id"), np.array([2**53 + 1, 7]))
    assert_same(session.get("unit price"), np.array([2, 2.5]))
    assert_same(session.get("ok"), np.array([True, False]))


def test_a_name_with_a_space_is_not_split_in_a_file_of_tabs(put):
    assert put("\tweek 1\n0\t0.5\n").ok().json()["columns"] == ["week 1"]


def test_a_stated_dtype_rounds_once(session, put):
    put("7.038531e-26\n1.00000005960464477540\n", "dtype=float32&shape=2", CSV).ok()
    assert session.get("x").view(np.uint32).tolist() == [0x15AE43FD, 0x3F800001]
    put("1.000000059604644776\n-2\n", "dtype=float32&shape=2", CSV).ok()
    assert session.get("x").view(np.uint32).tolist() == [0x3F800001, 0xC0000000]
    put("3,0;4\n", "dtype=uint8&shape=2", CSV, method="PATCH").ok()
    assert session.get("x").tolist() == [3, 4]


def test_json_under_the_type_of_csv_is_still_json(session, put):
    put("[1, 2]", "", CSV).ok()
    assert session.get("x").tolist() == [1, 2]
    put("7\n").ok()
    assert session.get("x").shape == ()


def test_mistyped_json_is_not_taken_for_csv(put, assert_refused):
    for body in "'[1, 2]'", "1, 2, 3]", "data=[1, 2]", '"data": [1,\n2,\n3', "'[1,\n2]'":
        assert_refused(put(body), 400, "invalid JSON at line")


def test_endless_blank_lines_are_refused(put, assert_refused):
    assert_refused(put(gzip.compress(b"1,2\n") + gzip.compress(b"\n" * 2**20) * 800), 413, "blank")


def test_a_file_too_long_for_one_row_is_told_of_curl_joining_it(put, assert_refused):
    assert_refused(put(gzip.compress(b"1," * 2**20) * 17), 413, "--data-binary")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_a_long_file_is_read_exactly_and_its_lines_are_counted(session, put, post, rng, line_end):
    """The notes hold lines that look like rows, so that parts start inside them."""
    count = 60_000
    ids, reals = rng.integers(-(2**62), 2**62, count), rng.standard_normal(count) * 1e5
    late = np.where(np.arange(count) < count - 5, np.arange(count), 0.5)
    notes = ['"a\n1,2,3,4\n5,6,7,8\n"' if i % 3 == 0 else "b" for i in range(count)]
    rows = zip(ids.tolist(), reals.tolist(), notes, late.tolist(), strict=True)
    file = "id,real,note,late\n" + "".join(f"{a},{b!r},{c},{d:g}\n" for a, b, c, d in rows)
    file = file.replace("\n", line_end)
    post(file, "columns=id,real,late").ok()
    for name, column in {"id": ids, "real": reals, "late": late}.items():
        assert_same(session.get(name), column)
    put(iter([file.encode("utf-16")]), "columns=late,real").ok()
    assert_same(session.get("x"), np.stack([late, reals], 1))
    detail = put(file + "1,oops,c,2", "columns=real").json()["detail"]
    assert detail.startswith(f"line {2 * count + 2}, column 'real'")


def test_rows_longer_than_a_window(session, put, rng):
    matrix = rng.standard_normal((2, 99_000)) * 1e-30
    names = [f"c{i}" for i in range(matrix.shape[1])]
    file = lines(*(";".join(map(str, row)) for row in [names, *matrix.tolist()]))
    assert put(file.replace(".", ",")).ok().json()["columns"] == names
    assert_same(session.get("x"), matrix)


def test_numbers_of_every_length_are_rounded_as_python_rounds_them(session, put, rng):
    def digits(count):
        return "".join(map(str, rng.integers(0, 10, count)))

    cells = [
        f"{sign}{digits(whole)}.{'0' * zeros}{digits(decimals)}{exponent}"
        for sign in ("", "-")
        for whole in range(1, 10)
        for zeros in (0, 3)
        for decimals in range(1, 23)
        for exponent in ("", "e-07", "E+21", "e5")
    ]
    cells += [f"{sign}{digits(count)}" for sign in ("", "-") for count in range(1, 16)]
    cells += ["9007199.254740993e+09", "1.8446744073709551616", "0.000000000", "-0.0"]
    expected = np.array([[float(cell)] for cell in cells])
    for file, query in (lines(*cells), ""), (lines(*cells).replace(".", ","), "decimal=comma"):
        put(file, query, CSV).ok()
        assert_same(session.get("x"), expected)
