"""A workbook's sheets as grids of cells, through fastexcel, with the checks that it lacks."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from xml.etree import ElementTree

import fastexcel
import polars as pl
from zlib_ng import zlib_ng

from adaline._common.limits import MAX_PACKING_RATIO
from adaline._common.threads import ordered_map
from adaline.errors import InputError
from adaline.tables.readers.extent import check_extent, ods_extents, xls_extents, xlsb_extent, xlsx_extent
from adaline.tables.readers.file import most_unpacked

_NEW_ERROR = re.compile(rb"(t=\"e\"[^>]*>(?:<f\b[^>]*/>|<f\b[^>]*>[^<]*</f>)?<v>)[^<]*")


class Grid(NamedTuple):
    text: pl.DataFrame  # every cell; row 0 is the sheet's first
    typed: list[pl.Series]  # for each column, the cells that the sheet holds as numbers
    visible: bool


class Workbook:
    def __init__(self, name: str, content: bytes) -> None:
        self._name, self._content = name, content
        self._parts: dict[str, str] = {}  # of an xlsx file, by sheet
        self.hidden: set[str] = set()  # as far as is known without loading them
        with self._reading():
            if content.startswith(b"PK"):
                self._look_inside()
            else:
                check_extent(name, *xls_extents(content))
            self.sheets = fastexcel.read_excel(content).sheet_names

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (  # type: ignore[misc]
            fastexcel.FastExcelError,
            zipfile.BadZipFile,
            zlib.error,
            zlib_ng.error,
            ElementTree.ParseError,
            EOFError,
            KeyError,
            ValueError,
            RuntimeError,
        ) as error:
            reason = str(error).strip().partition("\n")[0] or "it ends too soon"
            raise InputError(
                f"{self._name} cannot be read as a workbook ({reason}). It may be damaged or locked with a password."
            ) from None

    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._content))

    def _look_inside(self) -> None:
        archive = self._archive()
        members = set(archive.namelist())
        if members.isdisjoint(["xl/workbook.xml", "xl/workbook.bin", "content.xml"]):
            raise InputError(f"{self._name} is a zip archive, not a workbook. Unpack it, and name the table inside.")
        size = sum(member.file_size for member in archive.infolist())
        if size > most_unpacked(len(self._content)):
            raise InputError(
                f"{self._name} unpacks to {size >> 20:,} MB, which is over the limit of {MAX_PACKING_RATIO} times "
                "a workbook's own size. Save the sheet as CSV."
            )
        if "content.xml" in members:
            check_extent(self._name, *ods_extents(archive.read("content.xml")))
        if "xl/workbook.bin" in members:
            sheets = (member for member in members if re.fullmatch(r"xl/\w*sheets/[^/]+", member))
            check_extent(self._name, *(xlsb_extent(archive.read(sheet)) for sheet in sorted(sheets)))
        if "xl/workbook.xml" in members:
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
            for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
                link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
                self._parts[sheet.attrib["name"]] = posixpath.normpath(targets[link]).lstrip("/")
                if sheet.get("state", "visible") != "visible":
                    self.hidden.add(sheet.attrib["name"])

    def grid(self, sheet: str) -> Grid:
        with self._reading():
            if sheet in self._parts:
                with self._archive().open(self._parts[sheet]) as part:
                    _inflate_faster(part)
                    check_extent(f"{self._name}, sheet '{sheet}'", xlsx_extent(part))
            try:
                return self._load(sheet)
            except fastexcel.CalamineError as error:
                if sheet not in self._parts or "cell error value" not in str(error):
                    raise
                self._replace_errors(self._parts[sheet])
                return self._load(sheet)

    def _replace_errors(self, part: str) -> None:
        """The library refuses a whole sheet for one of Excel's newer errors, such as #SPILL!."""
        archive, patched = self._archive(), io.BytesIO()
        with zipfile.ZipFile(patched, "w") as copy:
            for member in archive.namelist():
                data = archive.read(member)
                copy.writestr(member, _NEW_ERROR.sub(rb"\1#N/A", data) if member == part else data)
        self._content = patched.getvalue()

    def _load(self, sheet: str) -> Grid:
        """fastexcel rounds the numbers that it turns into text, so they are read a second time as numbers."""

        def load_as(kind: Any) -> tuple[pl.DataFrame, bool]:
            loaded = fastexcel.read_excel(self._content).load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
            return loaded.to_polars(), loaded.visible == "visible"

        (text, visible), (numbers, _) = ordered_map(load_as, ["string", "float"])
        if text.is_empty():
            return Grid(text, [], visible)
        written, exact = pl.concat(text.get_columns()), pl.concat(numbers.get_columns())
        parsed = written.cast(pl.Float64, strict=False)
        is_typed = parsed.is_not_null() & exact.is_not_null()
        # Text such as 2.500 comes as a number too, and only real numbers come as booleans.
        if written.str.contains(r"^\W{0,2}\d[\d.]*,\d+\W{0,2}$|^-?\d+\.\d*0$|^-?\d+(\.\d{3}){2}").any():
            is_typed &= pl.concat(load_as("boolean")[0].get_columns()).is_not_null()
        written = exact.cast(pl.String).zip_with((is_typed & (parsed != exact)).fill_null(False), written)
        written = written.str.strip_prefix("1899-12-31 ")  # a time of day
        exact = exact.set(~is_typed, None)
        starts = range(0, len(written), text.height)
        columns = {str(start): written.slice(start, text.height) for start in starts}
        for start in (written.str.ends_with(" 00:00:00").arg_true() // text.height * text.height).unique():
            columns[str(start)] = _without_midnight(columns[str(start)])
        return Grid(pl.DataFrame(columns), [exact.slice(start, text.height) for start in starts], visible)


def _inflate_faster(member: Any) -> None:
    """zlib-ng takes a third of the time, but zipfile has no option for it. Should the attribute go, only speed does."""
    if type(getattr(member, "_decompressor", None)) is type(zlib.decompressobj()):
        member._decompressor = zlib_ng.decompressobj(-zlib.MAX_WBITS)


def _without_midnight(column: pl.Series) -> pl.Series:
    """A sheet has no type for a day alone."""
    days = column.str.strip_suffix(" 00:00:00")
    return column if days.str.contains(r"^\d{4}-\d\d-\d\d \d\d:").any() else days
