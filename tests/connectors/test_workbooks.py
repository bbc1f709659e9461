"""One report, as other programs save it."""

import datetime
import subprocess

import openpyxl
import pytest
import xlsxwriter

REPORT = [
    ["Sales by shop"],
    [],
    ["shop", "code", "opened", "sold", "share"],
    ["Oslo", "007", datetime.datetime(2024, 3, 4), 1200.5, 0.25],
    ["Lima", "010", datetime.datetime(2023, 12, 31), 300, 0.5],
    ["Pune", "123", datetime.datetime(1999, 1, 2), -0.5, 0.25],
    ["Total", None, None, 1500, 1],
    [],
    ["Source: the tills"],
]
ROWS = [
    "Oslo,007,2024-03-04,1200.5,0.25",
    "Lima,010,2023-12-31,300.0,0.5",
    "Pune,123,1999-01-02,-0.5,0.25",
]


def by_openpyxl(path):
    book = openpyxl.Workbook()
    for row in REPORT:
        book.active.append(row)
    book.active.merge_cells("A1:E1")
    for cell in book.active["C"]:
        cell.number_format = "dd/mm/yy"
    for cell in book.active["E"]:
        cell.number_format = "0%"
    book.save(path)
    return book


def convert(path, extension):
    profile = f"-env:UserInstallation={(path.parent.parent / 'office').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        extension,
        "--outdir",
        "saved",
        path,
    ]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)


def test_openpyxl(sipql):
    book = by_openpyxl(sipql.folder / "a.xlsx")
    assert sipql("FROM 'a.xlsx'") == ROWS
    book.active["D7"] = "=SUM(D4:D6)"
    book.save(sipql.folder / "a.xlsx")
    assert "formula" in sipql.error("FROM 'a.xlsx'")


@pytest.mark.parametrize("date_1904", [False, True])
def test_xlsxwriter(sipql, date_1904):
    options = dict(date_1904=date_1904, default_date_format="d mmm yyyy")
    with xlsxwriter.Workbook(sipql.folder / "a.xlsx", options) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(REPORT):
            sheet.write_row(number + 1, 1, row)
    assert sipql("FROM 'a.xlsx'") == ROWS


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_libreoffice(sipql, extension):
    book = by_openpyxl(sipql.folder / "a.xlsx")
    book.active["D5"] = "=100*3"
    book.save(sipql.folder / "a.xlsx")
    convert(sipql.folder / "a.xlsx", extension)
    assert sipql(f"FROM 'saved/a.{extension}'") == ROWS


@pytest.mark.parametrize("extension", ["xlsx", "xls", "ods"])
def test_a_merged_heading_names_all_its_columns(sipql, extension):
    book = openpyxl.Workbook()
    rows = [["shop", "sold", None, "kept", None], [None, "May", "June", "May", "June"]]
    for row in [*rows, ["Oslo", 1, 2, 3, 4], [None, 5, 6, 7, 8]]:
        book.active.append(row)
    for cells in ["A1:A2", "B1:C1", "D1:E1", "A3:A4"]:
        book.active.merge_cells(cells)
    book.save(sipql.folder / "a.xlsx")
    convert(sipql.folder / "a.xlsx", extension)
    expected = sipql.run("FROM 'a.xlsx'")[1]
    assert "kept June" in expected and expected.endswith("Oslo,5,6,7,8\n")
    assert sipql.run(f"FROM 'saved/a.{extension}'")[1] == expected


def test_openpyxl_reads_what_copy_writes(sipql):
    row = "'=1+1' AS text, DATE '2024-03-04' AS day, 1.5 AS x, 9007199254740993 AS id"
    sipql(f"COPY (SELECT {row}) TO 'a.xlsx' (SHEET 'Mine')")
    sheet = openpyxl.load_workbook(sipql.folder / "a.xlsx")["Mine"]
    assert sheet.freeze_panes == "A2" and sheet["A1"].font.bold
    assert [cell.data_type for cell in sheet[2]] == ["s", "d", "n", "s"]
    values = ["=1+1", datetime.datetime(2024, 3, 4), 1.5, "9007199254740993"]
    assert [cell.value for cell in sheet[2]] == values
