"""Writing the input's rows back, each with its label."""

import codecs
import contextlib
import functools
import gzip
import io
import itertools
import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ...base.arrays import Array, Floats, Labels
from ...base.files import replacing
from ...data.arrow import is_numeric
from ...native.threads import parallel_map
from .cell_text import holds, jsonable, texts_of, values_of
from .cells import CellReader
from .sheet import Sheet, TextStyle, folded
from .spellings import PLAIN_NUMBER
from .targets import ending_of
from .typed import as_cells, readers, typed_tables
from .workbooks import write_workbook

_FORMULA = r"^\s*[-+=@]|^[\t\r]"
_TEXT_ENDINGS, _LINE_ENDINGS = (".csv", ".tsv", ".txt"), (".jsonl", ".ndjson")


class Added(NamedTuple):
    """What is written beside the input's rows."""

    labels: Labels
    names: Sequence[str] | None = None  # of the clusters
    outliers: Array | None = None
    distances: Floats | None = None
    summary: Sequence[Sequence[Any]] = ()  # the rows of a workbook's second sheet

    def titles(self, sheet: Sheet) -> list[str]:
        """Those of the new columns, none of which the sheet has."""
        present = True, self.names, self.outliers is not None, self.distances is not None
        endings = [*itertools.compress(["", "_name", "_outlier", "_distance"], present)]
        taken = set(map(folded, sheet.names))
        stems = itertools.chain(["cluster"], (f"cluster_{number}" for number in itertools.count(2)))
        offers = ([stem + ending for ending in endings] for stem in stems)
        return next(titles for titles in offers if not taken.intersection(titles))

    def columns(self, span: slice) -> list[Any]:
        """They are empty for a skipped row."""
        is_skipped = (labels := np.asarray(self.labels[span])) < 0
        columns = [pa.array(labels, mask=is_skipped)]
        columns += [pa.array(self.names).take(columns[0])] if self.names else []
        more = (own for own in (self.outliers, self.distances) if own is not None)
        return columns + [pa.array(own[span], mask=is_skipped) for own in more]


def _heading(sheet: Sheet, added: list[str]) -> list[list[str]]:
    return [[*line, *([""] * len(added) if at else added)] for at, line in enumerate(sheet.heading)]


def _labelled(tables: Iterable[Any], added: Added) -> Iterator[tuple[Any, list[Any]]]:
    """Batches of the rows, each with the columns to add."""
    start = 0
    for table in tables:
        for batch in table.to_batches(max((1 << 20) // table.num_columns, 1)):
            yield batch, added.columns(slice(start, start + batch.num_rows))
            start += batch.num_rows


def _as_cells(cells: Any, separator: str, is_guarded: bool, is_quoted: bool) -> Any:
    """Text that was never in a delimited file must not become a formula there."""
    texts = texts_of(cells)
    if is_guarded and not (is_numeric(cells.type) or pa.types.is_temporal(cells.type)):
        is_formula = pc.and_not(
            pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, PLAIN_NUMBER)
        )
        texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    if not holds(texts, marks := f"{separator}\r\n" + '"' * is_quoted):
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(
        functools.reduce(pc.or_, (pc.match_substring(texts, mark) for mark in marks)), quoted, texts
    )


def _lines(columns: list[Any], own: int, is_guarded: bool, style: TextStyle) -> bytes:
    """The first `own` columns are the input's."""
    cells = [
        _as_cells(cells, style.separator, is_guarded or i >= own, style.is_quoted)
        for i, cells in enumerate(columns)
    ]
    cells[-1] = pc.binary_join_element_wise(cells[-1], style.newline, "")
    lines = pc.binary_join_element_wise(*cells, style.separator)
    return (
        bytes(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py() or 0])
        if len(lines)
        else b""
    )


def _write_delimited(
    sheet: Sheet,
    batches: Iterator[tuple[Any, list[Any]]],
    added: list[str],
    stream: BinaryIO,
    style: TextStyle,
    threads: int,
) -> None:
    encode = codecs.getincrementalencoder(style.encoding)().encode
    lines = partial(_lines, own=sheet.width, is_guarded=sheet.kind != "text", style=style)
    texts = []
    if sheet.header is not None or sheet.kind != "text":
        texts = [lines([pa.array(column) for column in zip(*_heading(sheet, added), strict=True)])]
    while (some := list(itertools.islice(batches, 2 * threads))) or texts:
        texts += parallel_map(lambda pair: lines([*pair[0].columns, *pair[1]]), some, threads)
        stream.writelines(
            text if style.encoding == "utf-8" else encode(text.decode()) for text in texts
        )
        texts = []


def _write_parquet(
    sheet: Sheet, batches: Iterator[tuple[Any, list[Any]]], added: list[str], stream: BinaryIO
) -> None:
    from pyarrow import parquet

    with contextlib.ExitStack() as stack:
        writer = None
        for batch, columns in batches:
            table = pa.Table.from_batches(
                [batch if sheet.kind == "parquet" else batch.rename_columns(sheet.names)]
            )
            for name, column in zip(added, columns, strict=True):
                table = table.append_column(name, column)
            writer = writer or stack.enter_context(parquet.ParquetWriter(stream, table.schema))
            writer.write_table(table)


def _rows(columns: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    return zip(*(values_of(column) for column in columns), strict=True)


def _objects(
    sheet: Sheet, batches: Iterator[tuple[Any, list[Any]]], added: list[str]
) -> Iterator[str]:
    def text(names: list[str], row: tuple[Any, ...]) -> str:
        return json.dumps(dict(zip(names, jsonable(row), strict=True)), ensure_ascii=False)

    if sheet.kind != "json" or sheet.originals is None:
        names = [
            *(sheet.header if sheet.kind == "parquet" and sheet.header else sheet.names),
            *added,
        ]
        yield from (
            text(names, row)
            for batch, columns in batches
            for row in _rows([*batch.columns, *columns])
        )
        return
    for written, row in zip(
        sheet.originals(), (row for _, columns in batches for row in _rows(columns)), strict=True
    ):
        opened = re.sub(r"\s*[\r\n]\s*", " ", written[:-1].rstrip())
        yield opened + ", " * (opened != "{") + text(added, row)[1:]


def _workbook_rows(first: CellReader, used: Collection[int]) -> Iterator[Sequence[Any]]:
    """A workbook has a type for each cell, so a word among numbers leaves them numbers."""
    sheet = first.sheet
    if sheet.kind == "xlsx" and sheet.originals:
        yield from sheet.originals()
    elif sheet.kind != "text":
        yield from (
            row for table in typed_tables(first, used, False) for row in _rows(table.columns)
        )
    else:
        for cells in readers(first):
            yield from zip(*(as_cells(cells, i, i in used) for i in cells.cells), strict=True)


def _write(
    cells: CellReader,
    used: Collection[int],
    results: Added,
    stream: BinaryIO,
    ending: str,
    threads: int,
) -> None:
    sheet, added = cells.sheet, results.titles(cells.sheet)
    batches = _labelled(sheet.tables(), results)
    typed = _labelled(typed_tables(cells, used), results)
    if ending == ".npy":
        np.save(stream, results.labels)
    elif ending in (".parquet", ".pq"):
        _write_parquet(sheet, typed, added, stream)
    elif ending == ".xlsx":
        extras = (row for _, columns in batches for row in _rows(columns))
        rows = (
            [*own, *extra] for own, extra in zip(_workbook_rows(cells, used), extras, strict=True)
        )
        lines_of_cells = itertools.chain(_heading(sheet, added), rows)
        write_workbook(
            lines_of_cells, sheet.width + len(added), results.summary, book := io.BytesIO()
        )
        stream.write(book.getbuffer())  # a zip archive is not written in order, as gzip needs
    elif ending in _LINE_ENDINGS or (sheet.kind == "json" and ending not in _TEXT_ENDINGS):
        lines = _objects(sheet, batches if sheet.kind == "json" else typed, added)
        stream.writelines(f"{line}\n".encode() for line in lines)
    elif ending == ".json":
        lines = _objects(sheet, typed, added)
        stream.writelines(f"{',' if i else '['}\n{line}".encode() for i, line in enumerate(lines))
        stream.write(b"\n]\n")
    else:
        style = TextStyle("\t") if ending == ".tsv" and sheet.kind != "text" else sheet.style
        _write_delimited(sheet, batches, added, stream, style, threads)


def write_labelled(
    cells: CellReader, used: Collection[int], results: Added, target: str, threads: int
) -> None:
    """Write to standard output, or to a file in the format that its name implies."""
    if target == "-":
        return _write(cells, used, results, sys.stdout.buffer, "", threads)
    with replacing(target) as draft, draft.open("wb") as file:
        zipped: Any = (
            gzip.GzipFile("", "wb", 4, file, 0) if target.lower().endswith(".gz") else file
        )
        with zipped as stream:
            return _write(cells, used, results, stream, ending_of(target), threads)
