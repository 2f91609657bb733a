"""Read the cells of an xlsx workbook as a spreadsheet shows them.

openpyxl reads the workbook's parts, strings and styles. The cells are streamed here, since openpyxl makes an
object of every cell that a hyperlink or a merge covers, and its read-only mode drops merges and pads rows.
"""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat
from zipfile import BadZipFile
from zlib import error as ZlibError  # noqa: N812

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE, is_date_format
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_excel
from openpyxl.worksheet.cell_range import CellRange

from bagflow.errors import InputError

MAX_MERGED_CELLS = 1_000_000
DAMAGE = (BadZipFile, ZlibError, ParseError, expat.ExpatError, OSError, LookupError, TypeError, ValueError)
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that a program wrote and no spreadsheet has yet calculated."""

Rows = dict[int, dict[int, str]]


def read_worksheets(content: bytes) -> Iterator[tuple[str, Rows]]:
    """Yield each visible worksheet's title, and the text of its filled cells by row and column."""
    reader = ExcelReader(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    # openpyxl warns of styles and names that it would not keep on saving.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)
        sheets = list(reader.parser.find_sheets())
    for sheet, part in sheets:
        if sheet.state == "visible" and part.Type.endswith("/worksheet"):
            with reader.archive.open(part.target) as source:
                yield sheet.name, _Worksheet(reader).read(source)


class _Worksheet:
    def __init__(self, reader: Any) -> None:
        self.strings, self.epoch = reader.shared_strings, reader.wb.epoch
        formats = BUILTIN_FORMATS | dict(enumerate(reader.wb._number_formats, BUILTIN_FORMATS_MAX_SIZE))
        styles = {str(n): formats.get(style.numFmtId, "") for n, style in enumerate(reader.wb._cell_styles)}
        self.date_styles = {style for style, form in styles.items() if is_date_format(form)}
        self.digits = {style: len(form) for style, form in styles.items() if set(form) == {"0"}}
        self.rows: Rows = defaultdict(dict)
        self.row = self.column = self.n_merged = 0
        self.cell: dict[str, str] = {}
        self.value: list[str] = []
        self.in_value = self.in_phonetics = self.has_formula = False

    def read(self, source: IO[bytes]) -> Rows:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.ParseFile(source)
        return self.rows

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c":
                letters = attributes.get("r", "").rstrip("0123456789")
                self.column = column_index_from_string(letters) if letters else self.column + 1
                self.cell, self.value, self.has_formula = attributes, [], False
            case "v" | "t":
                self.in_value = not self.in_phonetics
            case "row":
                self.row, self.column = int(attributes.get("r", self.row + 1)), 0
            case "f":
                self.has_formula = True
            case "rPh":
                self.in_phonetics = True
            case "mergeCell":
                self._fill(CellRange(attributes["ref"]))

    def _text(self, text: str) -> None:
        if self.in_value:
            self.value.append(text)

    def _end(self, tag: str) -> None:
        self.in_value = False
        match tag.rpartition(":")[2]:
            case "c" if text := self._shown("".join(self.value)).strip():
                self.rows[self.row][self.column] = text
            case "rPh":
                self.in_phonetics = False

    def _shown(self, value: str) -> str:
        kind = self.cell.get("t", "n")
        if not value:
            return UNCALCULATED if self.has_formula and kind == "n" else ""
        if kind == "s":
            return str(self.strings[int(value)])
        if kind == "b":
            return str(bool(int(value)))
        return self._number(float(value), self.cell.get("s", "0")) if kind == "n" else value

    def _number(self, value: float, style: str) -> str:
        if style in self.date_styles and abs(value) < 2_958_466:  # the year 10000
            return str(from_excel(value, self.epoch))
        if abs(value) >= 1e15:  # Excel has dropped the digits after the fifteenth
            return f"{value:.14E}"
        # A format such as 000 shows zeros before the number.
        return str(int(value)).zfill(self.digits.get(style, 0)) if value.is_integer() else str(value)

    def _fill(self, merged: Any) -> None:
        """Give a cell that is merged over several rows to each of them."""
        if text := self.rows.get(merged.min_row, {}).get(merged.min_col):
            self.n_merged += merged.max_row - merged.min_row
            if self.n_merged > MAX_MERGED_CELLS:
                raise InputError(
                    f"A worksheet has over {MAX_MERGED_CELLS:,} merged cells, the limit. Unmerge them."
                )
            for row in range(merged.min_row, merged.max_row + 1):
                self.rows[row][merged.min_col] = text
