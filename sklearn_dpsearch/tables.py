"""Reading documents with their other columns, and writing CSV files that are safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from statistics import fmean, mode

from python_calamine import CalamineError, CalamineWorkbook

from ._utils.files import list_files, read_bytes, read_lines, read_text
from .text import normalize_text, tokenize_words

type Table = dict[str, list[str]]

N_SAMPLED_ROWS = 200
MIN_PROSE_WORDS = 3
_FORMULA = re.compile(r"(?![-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?\Z)\s*[-=+@]")


def load_table(path: str | PathLike, encoding: str = "utf-8", text_column: str | None = None) -> Table:
    """Return the columns of a table, as lists of strings. Empty rows are left out.

    Parameters
    ----------
    path : path-like
        A ``.csv``, ``.tsv``, ``.jsonl`` or ``.xlsx`` file (its first sheet), with an optional ``.gz``. Any other file
        has one document per line, in the column ``text``. A directory gives the columns ``file`` and ``text``.
    encoding : str, default="utf-8"
        Invalid bytes raise `ValueError`.
    text_column : str, default=None
        The header is the first row with this name. Otherwise it is the first row that is as wide as most rows.
    """
    path = Path(path)
    if path.is_dir():
        files = list_files(path)
        texts = [read_text(file, encoding) for file in files]
        return {"file": [str(file.relative_to(path)) for file in files], "text": texts}
    match Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".csv" | ".tsv":
            return _make_table(path, _parse_csv(path, read_text(path, encoding)), text_column)
        case ".xlsx":
            return _make_table(path, _read_first_sheet(path), text_column)
        case ".jsonl" | ".ndjson":
            return _parse_json_lines(path, read_lines(path, encoding))
        case _:
            return {"text": [line for line in read_lines(path, encoding) if line.strip()]}


def _parse_csv(path: Path, text: str) -> list[list[str]]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))

    def count_regular_rows(delimiter: str) -> int:
        rows = islice(filter(None, csv.reader(io.StringIO(text), delimiter=delimiter)), N_SAMPLED_ROWS)
        width, n_rows = Counter(map(len, rows)).most_common(1)[0] if text.strip() else (0, 0)
        return n_rows if width > 1 else 0

    is_tsv = ".tsv" in path.name.lower()
    delimiter = max("\t;,|" if is_tsv else ",;\t|", key=count_regular_rows)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
    try:
        return list(reader)
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}, has an unbalanced quotation mark: {error}.") from error


def _format_cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _read_first_sheet(path: Path) -> list[list[str]]:
    try:
        sheet = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path))).get_sheet_by_index(0)
    except CalamineError as error:
        raise ValueError(f"{path} is not a valid .xlsx file: {error}.") from error
    return [[_format_cell(value) for value in row] for row in sheet.to_python()]


def _parse_json_lines(path: Path, lines: list[str]) -> Table:
    records = []
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError as error:
                raise ValueError(f"{path}, line {line_number}, is not valid JSON: {error}.") from error
            records.append(record if isinstance(record, dict) else {"text": record})
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [_format_cell(record.get(name)) for record in records] for name in names}


def _get_width(row: list[str]) -> int:
    return max((index for index, cell in enumerate(row, 1) if cell.strip()), default=0)


def _make_table(path: Path, rows: list[list[str]], text_column: str | None) -> Table:
    rows = [row for row in rows if any(map(str.strip, row))]
    if not rows:
        return {}
    sample = rows[:N_SAMPLED_ROWS]
    width = mode(map(_get_width, reversed(sample)))
    candidates = [index for index, row in enumerate(sample) if text_column and _match_names(row, text_column)]
    start = (candidates or [index for index, row in enumerate(sample) if _get_width(row) >= width])[0]
    table: Table = {}
    header, rows = rows[start], rows[start + 1 :]
    for row in rows:
        if any(map(str.strip, row[len(header) :])):
            raise ValueError(
                f"{path} has a row with more cells than its header {header}: {row}. "
                "Quote cells that contain the separator, and remove any title above the header."
            )
    for index, name in enumerate(header):
        cells = [row[index] if index < len(row) else "" for row in rows]
        if name.strip() or any(cells):
            table[make_unique_name(name.strip() or f"column_{index + 1}", table)] = cells
    return table


def make_unique_name(name: str, used_names: Iterable[str]) -> str:
    used_names = set(used_names)
    while name in used_names:
        name += "_"
    return name


def _match_names(names: Iterable[str], name: str) -> list[str]:
    return [other for other in names if normalize_text(other).strip() == normalize_text(name).strip()]


def find_column(table: Table, name: str) -> str:
    """Return the column of `table` that has `name` in any letter case."""
    if matches := [name] if name in table else _match_names(table, name):
        return matches[0]
    raise ValueError(f"There is no column {name!r}. The columns are {list(table)}.")


def detect_text_column(table: Table) -> str:
    """Return the one column that is prose: three words a cell or more, and not a few repeated values."""
    if len(table) == 1 or list(table) == ["file", "text"]:
        return list(table)[-1]
    n_distinct = {}
    for name, cells in table.items():
        cells = [cell for cell in cells if cell.strip()]
        cells = cells[:: len(cells) // N_SAMPLED_ROWS + 1]
        word_counts = [sum(map(str.isalpha, tokenize_words(cell))) for cell in cells]
        if cells and fmean(word_counts) >= MIN_PROSE_WORDS:
            n_distinct[name] = len(set(cells))
    prose = [name for name, count in n_distinct.items() if 10 * count >= max(n_distinct.values())]
    if len(prose) != 1:
        raise ValueError(f"No single column is clearly prose. Pass --text-column with one of {list(table)}.")
    return prose[0]


def write_csv(table: Mapping[str, Iterable[object]], path: str | PathLike) -> None:
    """Write columns as UTF-8 with a BOM. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
            for row in (list(table), *zip(*table.values(), strict=True))
        )
