"""Opening JSON Lines, or a JSON array of objects."""

from pathlib import Path

import duckdb

from .sheet import Database, Sheet, check_width, literal, path_literal


def open_json(database: Database, scratch: Path, body: Path, is_array: bool) -> Sheet:
    """Cells are read as text, like a CSV's, and each object is kept as it was written."""
    form = "array" if is_array else "unstructured"
    try:
        objects = f"read_json_objects({path_literal(body)}, format = '{form}')"
        database.execute(f"CREATE TABLE objects AS SELECT json AS raw FROM {objects}")
    except duckdb.InvalidInputException as error:
        cause = str(error).splitlines()[0].rpartition('"')[2].strip(" ,")  # after our copy's path
        raise ValueError(f"the input is not valid JSON: {cause}") from None
    others = "SELECT rowid, raw FROM objects WHERE raw::VARCHAR NOT LIKE '{%' LIMIT 1"
    for row, text in database.sql(others).fetchall():
        raise ValueError(f"row {row + 1} is {text[:60]!r}, not a JSON object")
    shapes = database.sql(
        "SELECT json_keys(raw) FROM objects GROUP BY 1 ORDER BY min(rowid)"
    ).fetchall()
    keys = list(dict.fromkeys(key for (shape,) in shapes for key in shape))
    check_width(len(keys))
    if not keys:
        raise ValueError("the input is empty")
    paths = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    cells = ", ".join(f"cells[{i + 1}] AS c{i}" for i in range(len(keys)))
    database.execute(
        f"CREATE TABLE sheet AS SELECT {cells}, raw FROM (SELECT json_extract_string(raw, "
        f"[{paths}]) AS cells, raw FROM objects); DROP TABLE objects"
    )
    return Sheet(database, scratch, "json", keys)
