"""Titles, headers, units, totals and notes, in delimited text of any batch size and in sheets alike."""

import csv
import io
import re
from random import Random

import openpyxl
import pytest

import seuil
from seuil import SeuilError
from seuil.errors import WarningLog
from seuil.io import delimited, sources
from seuil.io.layout import totals
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions, as_text

NAMES = ["client", "region", "amount", "months", "class"]
ROWS = [[f"c{i}", ("north", "south")[i // 50], 100 + i * 37 % 89, 1 + i % 13, "ab"[i % 2]] for i in range(100)]
TEXTS = [[f"this is what customer number {i} wrote to us", "ab"[i % 2]] for i in range(60)]
DATED = [[f"2024-01-{i % 28 + 1:02}", f"shop {i % 9}", i + 0.5, "ab"[i % 2]] for i in range(60)]
DATED_NAMES = ["Date", "Payee", "Amount", "Category"]
PAIRS = [[row[4], row[2]] for row in ROWS]
FORMS = ["csv", "padded csv", "csv in small batches", "xlsx"]


def total(rows, *labels):
    return [*labels, *[None] * (2 - len(labels)), sum(row[2] for row in rows), sum(row[3] for row in rows), None]


@pytest.fixture(params=FORMS)
def read(request, tmp_path, monkeypatch):
    """Save rows in one of the forms and read them: the names, the rows as text, and the warnings by code."""

    def saved(rows, **options):
        path = tmp_path / "data"
        if request.param == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        else:
            width = max(map(len, rows)) if request.param == "padded csv" else 0
            csv.writer(text := io.StringIO()).writerows([*row, *[None] * (width - len(row))] for row in rows)
            path.write_bytes(text.getvalue().encode())
        if request.param == "csv in small batches":
            monkeypatch.setattr(sources, "BLOCK_BYTES", 397)
        table = read_table(path, log := WarningLog(), ReadOptions(**options))
        cells = list(zip(*map(as_text, table.frame), strict=True))
        return table.frame.columns, cells, {warning.code: warning.text() for warning in log}

    return saved


def as_read(rows):
    return [tuple(None if cell is None else str(cell) for cell in row) for row in rows]


# What stands above the rows of data, and the warning's code and words.
ABOVE = {
    "account": ([["Account", "000123", "EUR"], [], NAMES], "title_skipped", "2 lines"),
    "account with no blank line": ([["Compte", "000123", "EUR"], NAMES], "title_skipped", "1 line"),
    "details as wide as the table": (
        [
            ["IBAN", "Holder", "Currency", "Opened", "Balance"],
            ["FR76 30", "Dupont", "EUR", "2020-01-05", 12.5],
            [],
            NAMES,
        ],
        "title_skipped",
        "3 lines",
    ),
    "details without a figure": (
        [["Holder", "Dupont", "Branch", "Lyon", "EUR"], [], NAMES],
        "title_skipped",
        "2 lines",
    ),
    "many titles": ([*[["A line of the bank's address"]] * 15, NAMES], "title_skipped", "15 lines"),
    "keys and values": (
        [["Relevé"], ["Titulaire :", "Dupont", "Agence :", "Lyon"], ["Solde :", 12.5, "EUR"], NAMES],
        "title_skipped",
        "3 lines",
    ),
    "headings": (
        [["client", "Where", "Loan", None, "class"], [None, "region", "amount", "months", None]],
        "header_rows_joined",
        "lines 1 to 2",
    ),
    "headings over every name": ([["Who", None, "Loan", None, "Outcome"], NAMES], "header_rows_joined", "lines 1 to 2"),
    "repeated headings": ([["Who", "Who", "Loan", "Loan", "Outcome"], NAMES], "header_rows_joined", "lines 1 to 2"),
    "sparse headings": ([["client", None, "Loan"], [None, *NAMES[1:]]], "header_rows_joined", "lines 1 to 2"),
    "three rows": (
        [
            ["client", "File", None, None, "class"],
            [None, "region", "Loan", None, None],
            [None, None, *NAMES[2:4], None],
        ],
        "header_rows_joined",
        "lines 1 to 3",
    ),
    "units": ([NAMES, [None, None, "€", "mois", None]], "units_skipped", "line 2"),
    "unknown units": ([NAMES, [None, None, "florins", "moons", None]], "units_skipped", "line 2"),
    "one unit": ([NAMES, ["-", "-", "(k$)", "-", "-"]], "units_skipped", "line 2"),
    "ranges": ([NAMES, [None, None, "0-200", "1-13", None]], "units_skipped", "line 2"),
    "a rule": ([NAMES, ["------"] * 5], "units_skipped", "line 2"),
    "units under a name that is among the headings": (
        [["Who", None, None, "months", None], [*NAMES[:3], None, "class"], [None, None, "€", "yes/no", None]],
        "units_skipped",
        "line 3",
    ),
    "descriptions": ([NAMES, ["Who?", "Where?", "How much?", "How long?", "Repaid?"]], "units_skipped", "line 2"),
    "title, headings and units": (
        [["Loans"], [], ["Who", None, "Loan", None, "Outcome"], NAMES, [None, None, "EUR", "months", None]],
        "units_skipped",
        "line 5",
    ),
}


@pytest.mark.parametrize("rows", [3, 100])
@pytest.mark.parametrize("kind", ABOVE)
def test_what_stands_above_the_rows_is_not_data(read, kind, rows):
    above, code, words = ABOVE[kind]
    rows = max(rows, 12) if kind in ("descriptions", "many titles") else rows
    names, cells, warnings = read([*above, *ROWS[:rows]])
    assert (names, cells) == (NAMES, as_read(ROWS[:rows]))
    assert words in warnings[code]


@pytest.mark.parametrize("details", [[["Export:", "2024-03-01"], []], [["Account", "000123"]]])
def test_details_above_a_table_of_text_are_skipped(read, details):
    names, cells, _ = read([*details, ["text", "label"], *TEXTS])
    assert (names, cells) == (["text", "label"], as_read(TEXTS))


def test_a_name_that_comes_twice_takes_its_heading(read):
    rows = [[row[4], *row[2:4], *row[2:4]] for row in ROWS]
    names, cells, _ = read([["class", "Before", None, "After", None], [None, "min", "max", "min", "max"], *rows])
    assert (names, cells) == (["class", "Before min", "Before max", "After min", "After max"], as_read(rows))
    names, _, _ = read([["class", "Sales", None], [None, 2023, 2024], *(row[:3] for row in rows)])
    assert names == ["class", "Sales 2023", "Sales 2024"]


# Rows among or under the data; and for each warning's code, the lines that it names.
NORTH, SOUTH = ROWS[:50], ROWS[50:]
AMONG = {
    "total": ([*ROWS, total(ROWS, "Total")], {"totals_skipped": "102"}),
    "total in the second column": ([*ROWS, [], total(ROWS, None, "TOTAL GÉNÉRAL")], {"totals_skipped": "103"}),
    "total with no label": ([*ROWS, total(ROWS)], {"totals_skipped": "102"}),
    "total in another language": ([*ROWS, total(ROWS, "Gesamt")], {"totals_skipped": "102"}),
    "total of other rows": ([*ROWS, total(ROWS[:70], "Total :")], {"totals_skipped": "102"}),
    "subtotals": (
        [*NORTH, total(NORTH, "Sous-total", "north"), *SOUTH, total(SOUTH, "south Total"), total(ROWS, "Grand Total")],
        {"totals_skipped": "52, 103, 104"},
    ),
    "total and mean": (
        [*ROWS, total(ROWS, "Totaux"), ["Moyenne", None, 143.9, 6.8, None]],
        {"totals_skipped": "102, 103"},
    ),
    "header again": (
        [*NORTH, [], NAMES, *SOUTH, [name.upper() for name in NAMES]],
        {"repeated_header_skipped": "53, 104"},
    ),
    "footnotes": (
        [*ROWS, total(ROWS, "Total"), ["* provisional"], [], ["Source : Insee", " 2024"], ["Généré le 01/03/2024"]],
        {"totals_skipped": "102", "notes_skipped": "103, 105, 106"},
    ),
    "remark": ([*ROWS, ["Amounts are before tax and fees"]], {"notes_skipped": "102"}),
    "row count": ([*ROWS, [], ["(100 rows affected)"]], {"notes_skipped": "103"}),
    "section heading": ([*NORTH, [], ["South"], *SOUTH], {"notes_skipped": "53"}),
    "formulas that were never computed": ([*ROWS, ["Total", None, None, None, None]], {"totals_skipped": "102"}),
    "subtotals that were never computed": (
        [*NORTH, ["Sous-total north", *[None] * 4], *SOUTH, ["Total south", *[None] * 4]],
        {"totals_skipped": "52, 103"},
    ),
    "subtotals that were saved as 0": (
        [*NORTH, ["Subtotal", None, 0, 0, None], *SOUTH, ["Total", None, 0, 0, None]],
        {"totals_skipped": "52, 103"},
    ),
    "opening balance": ([["Solde initial", None, 1200, None, None], *ROWS], {"totals_skipped": "2"}),
    "number of rows": ([*ROWS, ["Nombre d'opérations", 100, None, None, None]], {"totals_skipped": "102"}),
    "number of rows in another language": ([*ROWS, ["Anzahl", None, 100, None, None]], {"totals_skipped": "102"}),
}


@pytest.mark.parametrize("kind", AMONG)
def test_what_is_left_out_among_the_rows_is_named_by_its_line(read, kind):
    rows, lines = AMONG[kind]
    names, cells, warnings = read([NAMES, *rows])
    assert (names, cells) == (NAMES, as_read(ROWS))
    assert {code: re.search(r"lines? ([\d, ]+):", text)[1] for code, text in warnings.items()} == lines


@pytest.mark.parametrize("size", [3, 25])
@pytest.mark.parametrize("label", ["Résultat", "S/Total", "shop 1", None])
def test_a_subtotal_is_known_by_its_sum_whatever_its_label(read, label, size):
    rows = [[*row[:2], 100.25 + 7 * row[2], row[3]] for row in DATED]
    groups = [rows[start : start + size] for start in range(0, 60, size)]
    listing = [row for group in groups for row in (*group, [None, label, sum(row[2] for row in group), None])]
    _, cells, warnings = read([DATED_NAMES, *listing])
    assert (cells, list(warnings)) == (as_read(rows), ["totals_skipped"])


def test_subtotals_are_found_in_a_table_of_nothing_but_numbers(read):
    rows = [[number, *row[2:4]] for number, row in enumerate(ROWS, start=1)]
    assert read([["id", *NAMES[2:4]], *rows[:50], [None, *total(NORTH)[2:4]], *rows[50:]])[1] == as_read(rows)


def test_a_row_that_may_be_a_sum_by_chance_is_kept_and_named(read):
    rows = [*ROWS[:2], [None, "north", None, 3, None], *ROWS[2:]]
    _, cells, warnings = read([NAMES, *rows])
    assert cells == as_read(rows)
    assert "line 4" in warnings["doubtful_row"]


def test_a_small_sum_of_credits_and_debits_is_kept_and_named(read):
    rows = [["2024-01-01", "shop 1", 50, "a"], ["2024-01-02", "shop 2", -20, "b"], [None, "Net", 30, None], *DATED]
    assert "line 4" in read([DATED_NAMES, *rows])[2]["doubtful_row"]


def test_rows_with_many_blanks_are_data_and_few_are_weighed(read, monkeypatch):
    weighed = []
    weigh = totals.Totals._weigh_hollow
    monkeypatch.setattr(totals.Totals, "_weigh_hollow", lambda *given: weighed.append(1) or weigh(*given))
    rows = [[None, None, *row[2:]] if number % 3 == 2 else row for number, row in enumerate(ROWS * 3)]
    assert read([NAMES, *rows])[1:] == (as_read(rows), {})
    assert len(weighed) == totals._MAX_HOLLOW_ROWS


@pytest.mark.parametrize(
    ("at", "row"),
    [
        (0, ["2024-01-01", "Opening balance", 1200.5, None]),
        (0, ["2024-01-01", "New Balance", 80.5, "a"]),
        (0, ["Anfangssaldo", None, 1200.5, None]),
        (0, [None, "Report", 1200.5, None]),
        (30, [None, "Total Energies", None, None]),
        (60, ["2024-01-31", "Closing balance", 7.25, None]),
        (60, ["Débits", None, 12.5, None]),
    ],
)
def test_what_may_be_a_balance_or_a_footer_is_kept_and_named(read, at, row):
    _, cells, warnings = read([DATED_NAMES, *DATED[:at], row, *DATED[at:]])
    assert len(cells) == 61
    assert f"line {at + 2}:" in warnings["doubtful_row"]


def test_a_sparse_row_under_the_total_is_named(read):
    assert "line 103" in read([NAMES, *ROWS, total(ROWS, "Total"), ["VAT", None, 20, None, None]])[2]["doubtful_row"]


def test_a_number_of_rows_is_told_from_a_row_that_is_numbered(read):
    assert read([["class", "amount"], *PAIRS, ["Nombre d’opérations", 100]])[1] == as_read(PAIRS)
    rows = [*([row[0], number, row[1], row[4]] for number, row in enumerate(ROWS)), ["c100", 100, None, None]]
    assert read([["client", "index", "region", "class"], *rows])[1:] == (as_read(rows), {})


@pytest.mark.parametrize(
    ("units", "code", "count"),
    [
        (["0/1", "probability"], "units_skipped", 0),
        (["0-1", "0-1"], "units_skipped", 0),
        (["bit", "p"], "doubtful_row", 1),
        ([None, "probability"], "doubtful_row", 1),
    ],
)
def test_a_row_of_units_above_scores_is_named(read, units, code, count):
    _, cells, warnings = read([["y", "score"], units, *([number % 2, number / 64] for number in range(50))])
    assert len(cells) == 50 + count
    assert "line 2" in warnings[code]


def test_totals_are_known_by_their_sums_or_by_their_column(read):
    assert read([["class", "amount"], *PAIRS, ["Total", total(ROWS)[2]]])[1] == as_read(PAIRS)
    assert read([DATED_NAMES, *DATED, ["Solde au 31/01", None, 7.5, None]])[1] == as_read(DATED)
    assert read([*PAIRS, ["Total", total(ROWS)[2]]], no_header=True)[1] == as_read(PAIRS)


def test_totals_of_more_rows_than_are_kept_are_known_by_their_size(read, monkeypatch):
    monkeypatch.setattr(totals, "_SUMMED_CELLS", 0)
    monkeypatch.setattr(totals, "_MIN_SUMMED_ROWS", 30)
    assert read([["class", "amount"], *PAIRS, ["Total", total(ROWS)[2]]])[1] == as_read(PAIRS)
    assert len(read([["class", "amount"], *PAIRS, ["Total", 90]])[1]) == 101


def test_french_totals_are_summed_with_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text("classe;prix\n" + "a;1 000,25 €\nb;0,50 €\n" * 4 + "Total;4 003,00 €\n", "utf-8")
    assert len(read_table(tmp_path / "a.csv", WarningLog())) == 8


REAL_ROWS = {
    "a customer called Total": ["Total", "north", 150, 3, "a"],
    "a large one": ["Total Energies", "north", 90_000, 3, "a"],
    "an unlabelled one": ["Total", "north", 150, 3, None],
    "a customer called Average": ["Average", "north", 144, 7, "a"],
    "a customer called client": ["client", "north", 150, 3, "a"],
    "missing values": ["NA", "?", "NA", "n/a", "NA"],
    "a customer called Max": ["Max Dupont", None, 150, 3, None],
    "a name alone": ["Jean Dupont", None, None, None, None],
    "numbers alone": [None, None, 150, 3, None],
    "words for numbers": ["Zoé", "north", "unknown", "refused", "a"],
}


@pytest.mark.parametrize("at", [0, 2, 100])
@pytest.mark.parametrize("kind", REAL_ROWS)
def test_an_odd_row_of_data_is_kept(read, kind, at):
    rows = [*ROWS[:at], REAL_ROWS[kind], *ROWS[at:]]
    assert read([NAMES, *rows]) == (NAMES, as_read(rows), {})


def test_a_row_that_looks_like_the_header_is_kept_if_its_values_are_ordinary(read):
    for names, rows in (["0", "1"], [[0, 1], [0.5, 0.5], [1, 0]]), (["a", "b"], ["ab", "aa", "ba", "bb"]):
        rows = [list(row) for row in rows] * 20
        _, cells, warnings = read([names, *rows])
        assert (len(cells), warnings) == (len(rows), {})


def test_a_figure_that_agrees_by_chance_makes_no_total(read):
    rows = [["Alpha", 10, 1], ["Beta", 20, 0], ["Total", 75, 1], *([f"c{i}", 10 + i, i % 2] for i in range(50))]
    assert read([["client", "amount", "left"], *rows])[1] == as_read(rows)
    rows = [[0, 0.125], [1, 0.25], [0, 0.375], [1, 0.75]]
    assert read([["class", "score"], *rows])[1] == as_read(rows)


def test_a_top_that_comes_again_on_each_page_is_left_out(read):
    top = [["Account", "0012", "EUR"], [], ["Who", None, "Loan", None, "Outcome"], NAMES, [None, None, "€", "j", None]]
    names, cells, _ = read([row for start in range(0, 100, 20) for row in (*top, *ROWS[start : start + 20])])
    assert (names, cells) == (NAMES, as_read(ROWS))


def test_a_last_text_with_no_label_is_kept(read):
    rows = [*TEXTS, ["Total waste of money", "a"], ["Note: they never called me back", None]]
    assert read([["text", "label"], *rows])[1:] == (as_read(rows), {})


def test_a_category_called_total_is_kept(read):
    rows = [[("Partial", "Total", "Average")[i % 3], 1 + i % 5] for i in range(90)]
    assert read([["loss", "amount"], *rows])[1] == as_read(rows)


def test_a_header_with_an_unnamed_column_keeps_its_first_row(read):
    rows = [["Zoé", "west", "NA", "NA", "c"], *ROWS]
    assert read([[None, *NAMES[1:]], *rows])[1] == as_read(rows)


def test_a_doubtful_row_is_kept_and_named(read):
    _, cells, warnings = read([["class", "amount"], *PAIRS, ["Total", 99]])
    assert len(cells) == 101
    assert "line 102" in warnings["doubtful_totals"]
    _, cells, warnings = read([NAMES, [None, None, "-", "-", None], *ROWS])
    assert len(cells) == 101
    assert "line 2" in warnings["doubtful_row"]
    _, cells, warnings = read([["Message", "Outcome"], ["text", "label"], *TEXTS])
    assert len(cells) == 61
    assert "line 2" in warnings["doubtful_row"]


@pytest.mark.parametrize(
    ("below", "line"),
    [
        ([[], [*DATED_NAMES, "Note"], *([*row, "x"] for row in DATED)], 103),
        ([NAMES[::-1], ROWS[0][::-1]], 102),
        ([[], ["Summary"], ["class", "rows", "share"], ["a", 50, 0.5], ["b", 50, 0.5]], 104),
    ],
    ids=["other columns", "another order", "summary"],
)
def test_a_second_table_is_refused_by_its_line(read, below, line):
    with pytest.raises(SeuilError, match=f"line {line}: another table starts here"):
        read([NAMES, *ROWS, *below])


@pytest.mark.parametrize("at", [8, 80])
@pytest.mark.parametrize("names", [["client", "region", "months", "amount", "class"], [*NAMES[:3], "years", "class"]])
def test_a_header_that_comes_again_with_a_change_is_refused_wherever_it_is(read, names, at):
    with pytest.raises(SeuilError, match=f"line {at + 2}: another table starts here"):
        read([NAMES, *ROWS[:at], names, *ROWS[at:]])


def test_swapped_columns_of_text_are_refused(read):
    with pytest.raises(SeuilError, match="line 22: another table starts here"):
        read([["text", "label"], *TEXTS[:20], ["label", "text"], *(row[::-1] for row in TEXTS[20:])])


@pytest.mark.parametrize("last", ["c7,north,1", "c7", "2024-0"])
def test_a_line_that_is_cut_short_is_still_an_error(tmp_path, last):
    (tmp_path / "a.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in [NAMES, *ROWS]) + last)
    with pytest.raises(SeuilError, match=r"line 102: .* where the table has 5"):
        read_table(tmp_path / "a.csv", WarningLog())


@pytest.mark.parametrize("seed", range(5))
def test_the_size_of_batches_changes_nothing(tmp_path, monkeypatch, seed):
    random = Random(seed)
    odd = [[], NAMES, ["South"], [None, "a remark", None, None, None], *REAL_ROWS.values()]
    rows, group = [NAMES, *ROWS], []
    for row in ROWS * 3:
        group.append(row)
        rows += [row, *([random.choice(odd)] if random.random() < 0.2 else [])]
        if random.random() < 0.05:
            rows, group = [*rows, total(group, random.choice(["Subtotal", "Résultat", None])), []], []
    csv.writer(text := io.StringIO()).writerows([*row, *[None] * (5 - len(row))] for row in rows)
    (tmp_path / "a.csv").write_bytes(text.getvalue().encode())
    monkeypatch.setattr(delimited, "_HEAD_CHARACTERS", 3_000)
    results = []
    for size in (1 << 22, 150):
        monkeypatch.setattr(sources, "BLOCK_BYTES", size)
        results.append((read_table(tmp_path / "a.csv", log := WarningLog()).frame.rows(), log))
    assert results[0] == results[1]
    assert len(results[0][0]) >= 400


def test_joined_files_may_each_keep_their_byte_order_mark(tmp_path):
    (tmp_path / "a.csv").write_bytes(("x,y\n" + "1,a\n" * 50).encode("utf-8-sig") * 2)
    assert read_table(tmp_path / "a.csv", WarningLog()).frame.rows() == [("1", "a")] * 100


def test_train_predict_and_evaluate_leave_out_the_same_rows(cli):
    rows = [["Account", "0012", "EUR"], [], NAMES, *NORTH, NAMES, *SOUTH, total(ROWS, "Total"), ["Source: the bank"]]
    with open("loans.csv", "w", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows(rows)
    model = seuil.train("loans.csv", "class", algorithm="linear")
    assert set(model.classes) == {"a", "b"}
    model.save("m.seuil")
    predicted = cli("predict", "m.seuil", "loans.csv", "--lang", "fr")
    assert len(predicted.stdout.splitlines()) == 101
    assert "ligne 105" in predicted.stderr
    result = cli("evaluate", "loans.csv", "--target", "class", "--predicted", "class", "--json")
    assert result["classes"] == ["a", "b"]
    assert "totals_skipped" in str(result["warnings"])


def test_the_report_advises_on_rows_that_were_left_out(tmp_path):
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([NAMES, *NORTH, NAMES, *SOUTH, total(ROWS, "Total"), ["Source: the bank"]])
    seuil.train(tmp_path / "a.csv", "class", algorithm="linear").info().to_html(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text("utf-8").count("Check that no data was in those lines.") == 3
