"""Writing the input's rows back, each with its label."""

import csv
import gzip
import io
import itertools
import json
import shutil
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...base.arrays import Labels
from ...base.files import replacing
from .sheet import Sheet, folded, identifier, literal

_FORMULA = r"^[=@\t\r]|^[-+].*[^-+0-9.eE]"


def _is_part_of(path: Path, given: Path) -> bool:
    if not (path.is_file() and given.exists()):
        return False
    return path.samefile(given) or path.resolve().is_relative_to(given.resolve())


def refuse_to_overwrite(inputs: list[Any], outputs: list[Any]) -> None:
    """Check, before any work, that each output has a folder and a name of its own."""
    given, paths = (
        [Path(name) for name in names if name not in (None, "-")] for names in (inputs, outputs)
    )
    for path in paths:
        if any(_is_part_of(path, source) for source in given):
            raise ValueError(f"{path} is an input, and is never overwritten; choose another name")
        if path.is_dir():
            raise ValueError(f"{path} cannot be written: it is a folder")
        if not path.parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")
        if [other.resolve() for other in paths].count(path.resolve()) > 1:
            raise ValueError(f"{path} is given for two outputs; choose another name for one")


def label_name(sheet: Sheet) -> str:
    taken = set(map(folded, sheet.names))
    names = itertools.chain(["cluster"], (f"cluster_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _copy(sheet: Sheet, cells: list[str], options: str) -> Path:
    """Have DuckDB write these expressions, over the rows and their labels, to a scratch file."""
    path = sheet.scratch / "output"
    query = f"SELECT {', '.join(cells)} FROM sheet POSITIONAL JOIN labels"
    sheet.database.execute(f"COPY ({query}) TO {literal(path)} ({options})")
    return path


def _write_delimited(sheet: Sheet, stream: BinaryIO, separator: str) -> None:
    cells = [f"c{i}" for i in range(len(sheet.names))]
    header = sheet.header or sheet.names
    style = sheet.style
    if sheet.kind != "text":  # text that was never in a spreadsheet must not become a formula
        guarded = "CASE WHEN regexp_matches({0}, {1}) THEN '''' || {0} ELSE {0} END"
        cells = [
            guarded.format(cell, literal(_FORMULA)) if kind == "VARCHAR" else cell
            for cell, kind in zip(cells, sheet.types, strict=True)
        ]
        header = ["'" * name.startswith(("=", "@", "+", "-")) + name for name in header]
    marks = f"DELIMITER {literal(separator)}, NEW_LINE {literal(repr(style.newline)[1:-1])}"
    body = _copy(sheet, [*cells, "nullif(label, -1)"], f"FORMAT csv, HEADER false, {marks}")
    text = io.TextIOWrapper(stream, style.encoding, newline="")
    try:
        if sheet.header is not None or sheet.kind != "text":
            csv.writer(text, delimiter=separator, lineterminator=style.newline).writerow(
                [*header, label_name(sheet)]
            )
        with body.open(encoding="utf-8", newline="") as rows:
            shutil.copyfileobj(rows, text, 1 << 22)
    finally:
        text.detach()


def _write(sheet: Sheet, labels: Labels, stream: BinaryIO, suffix: str) -> None:
    name = label_name(sheet)
    named = [f"c{i} AS {identifier(own)}" for i, own in enumerate(sheet.names)] + [
        f"nullif(label, -1) AS {name}"
    ]
    as_json = suffix in (".jsonl", ".ndjson") or (
        sheet.kind == "json" and suffix not in (".csv", ".tsv", ".txt")
    )
    if suffix == ".npy":
        return np.save(stream, labels)
    if suffix in (".parquet", ".pq"):
        body = _copy(sheet, named, "FORMAT parquet")
    elif as_json and sheet.kind == "json":
        opened = (
            r"regexp_replace(regexp_replace(raw::VARCHAR, '\s*\}\s*$', ''), '\s*[\r\n]\s*', "
            r"' ', 'g')"
        )
        line = (
            f"{opened} || if({opened} = '{{', '', ', ') || {literal(json.dumps(name) + ': ')} "
            f"|| if(label < 0, 'null', label::VARCHAR) || '}}'"
        )
        body = _copy(
            sheet, [line], "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x1f'"
        )
    elif as_json:
        body = _copy(sheet, named, "FORMAT json")
    else:
        tabbed = suffix == ".tsv" and sheet.kind != "text"
        return _write_delimited(sheet, stream, "\t" if tabbed else sheet.style.separator)
    with body.open("rb") as written:
        return shutil.copyfileobj(written, stream)


def write_labelled(sheet: Sheet, labels: Labels, target: str) -> None:
    """Write to standard output, or to a file in the format that its name implies."""
    sheet.database.register("labels", {"label": np.asarray(labels)})
    if target == "-":
        return _write(sheet, labels, sys.stdout.buffer, "")
    name = target.lower()
    with replacing(target) as draft, draft.open("wb") as file:
        zipped: Any = gzip.GzipFile("", "wb", 4, file, 0) if name.endswith(".gz") else file
        with zipped as stream:
            return _write(sheet, labels, stream, Path(name.removesuffix(".gz")).suffix)
