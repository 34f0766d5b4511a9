"""What each command does, once its options are read."""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api import classes_of, cluster_dataset
from ..base.arrays import Labels
from ..base.errors import InputError, warn
from ..choice import choose_among
from ..data.importance import Lent
from ..data.keys import as_keys, places_among
from ..data.spec import Spec
from ..fit.dataset import Dataset
from ..fit.means import with_means
from ..fit.options import Options
from ..fit.updating import updated
from ..model.models import CutModel, Model
from ..model.queries import NewRows
from ..model.storage import load_model
from ..native.threads import spans
from ..present.moves import Moves
from ..present.sql import select_for
from ..present.summary import outlier_hint
from ..present.text import cluster_names, printable, text_table, wrapped
from ..result import Clustering
from . import reports
from .groups import cluster_groups
from .picking import Picked
from .running import check_outputs, names_in, opened, save_picture, write_outputs
from .settings import Outputs, Picking
from .tables.cell_text import decoded
from .tables.reading_options import Reading


def _read_k(text: str) -> int | None:
    """None stands for auto."""
    if text.strip().lower() == "auto":
        return None
    if not text.strip().isdecimal() or not int(text):
        raise ValueError(f"-k must be a positive integer or auto, not {text!r}")
    return int(text)


def _named(fit: Clustering, outputs: Outputs) -> Clustering:
    return fit.named(names_in(outputs, fit.k)) if outputs.names else fit


def _in_sheet_terms(options: Options, picked: Picked) -> Options:
    """With the columns of `log` and `importance` under the names that the sheet has for them."""
    sheet, (log, importance) = picked.sheet, (options.log, options.importance)
    if isinstance(log, tuple):
        log = tuple(sheet.names[i] for i in sheet.find_all(list(log)))
    if isinstance(importance, dict) and not isinstance(importance, Lent):
        used = picked.source.header.columns or ()
        importance = {
            name if name in used else sheet.names[sheet.find(name)]: factor
            for name, factor in importance.items()
        }
    return options._replace(log=log, importance=importance)


def _dataset(picked: Picked, options: Options) -> Dataset:
    return Dataset(picked.source, None, _in_sheet_terms(options, picked))


def cluster(
    reading: Reading,
    picking: Picking,
    k_text: str,
    options_after: Callable[[Model | None], Options],
    init: Path | None,
    outputs: Outputs,
) -> None:
    k, earlier = _read_k(k_text), None if init is None else Clustering(load_model(init), None)
    spec = None if earlier is None else earlier._model.spec
    options, wanted = options_after(earlier._model if earlier else None), None
    if spec and spec.columns and (spec.has_categories or picking.columns is None):
        picking, wanted = _for_model(picking, spec), spec.wanted
    picking = picking._replace(is_imputed=options.missing == "impute")
    with opened(reading, picking, outputs, options.threads, init, wanted) as picked:
        options = _in_sheet_terms(options, picked)
        if earlier and wanted:
            _compare_forms(earlier._model, picked)
        if picking.by is not None:
            return cluster_groups(picked, picking.by, k, options, earlier, outputs, init)
        dataset = Dataset(picked.source, None, options, earlier=spec)
        fit = _named(cluster_dataset(dataset, k, earlier, outputs.table is not None), outputs)
        text, fields = write_outputs(outputs, picked, dataset.holed, fit, options)
        hints = reports.hints(fit._model, picked, picking.columns is not None)
        if outputs.as_json:  # or else the summary has it
            hints += outlier_hint(fit._model, reports.spelling_for(picked))
        return reports.report(
            outputs,
            picked,
            fit.sizes.sum(),
            f"{reports.summary_of(fit._model, picked)}{text}",
            reports.fit_fields(fit._model) | fields,
            hints,
        )


def breaks(
    reading: Reading,
    picking: Picking,
    k_text: str,
    rounded: bool,
    digits: int | None,
    options: Options,
    outputs: Outputs,
) -> None:
    k, as_raster = _read_k(k_text), picking.columns is None and picking.weights is None
    with opened(reading, picking, outputs, options.threads, as_raster=as_raster) as picked:
        dataset, verdict = _dataset(picked, options), None
        if not dataset.is_exact or dataset.spec.has_categories:
            names = ", ".join(
                repr(picked.sheet.names[i]) for i in list(dict.fromkeys(picked.columns))[:20]
            )
            raise ValueError(
                f"breaks takes one column of numbers or times, not {names}; pass --column"
            )
        if k is None:
            k = (verdict := choose_among(dataset, None, None)._verdict).k
        model, labels, edges = classes_of(dataset, k, rounded, digits, outputs.table is not None)
        fit = _named(
            Clustering(with_means(model, dataset.source, labels), labels, verdict), outputs
        )
        is_rounded = rounded or digits is not None
        assert isinstance(fit._model, CutModel)
        text, fields = reports.legend(fit._model, edges, is_rounded)
        write_outputs(outputs, picked, dataset.source, fit, options, edges if is_rounded else None)
        hints = outlier_hint(model, None) + reports.hints(model, picked, True)
        reports.report(
            outputs,
            picked._replace(left_out={}),
            fit.sizes.sum(),
            text,
            fields | reports.fit_fields(fit._model),
            hints,
        )


def choose_k(
    reading: Reading, picking: Picking, ks: range, options: Options, outputs: Outputs
) -> None:
    with opened(
        reading, picking._replace(is_imputed=options.missing == "impute"), outputs, options.threads
    ) as picked:
        dataset = _dataset(picked, options)
        warnings.simplefilter("ignore", UserWarning)  # the report has the same notes
        choice = choose_among(dataset, ks, None, outputs.stability)
        save_picture(outputs.plot, choice.plot)
        model = choice[choice.k]._model
        hints = reports.hints(model, picked, picking.columns is not None)
        fields = {
            name: getattr(choice, name) for name in ("k", "clear", "reason", "notes", "scores")
        }
        reports.report(outputs, picked, model.sizes.sum(), str(choice), fields, hints)


def _for_model(picking: Picking, spec: Spec) -> Picking:
    columns = picking.columns or (None if spec.columns is None else list(spec.columns))
    return picking._replace(columns=columns, is_imputed=spec.fill is not None)


def _compare_forms(model: Model, picked: Picked) -> None:
    for note in reports.per_cent_notes(model, picked):
        warn(note)


def _skipping(model: Model) -> Model:
    """Rows with a missing value get no label, unless the model imputes."""
    return (
        model
        if model.spec.fill is not None
        else replace(model, spec=model.spec._replace(missing="skip"))
    )


def predict(
    path: Path, reading: Reading, picking: Picking, options: Options, outputs: Outputs
) -> None:
    saved = _named(Clustering(load_model(path), None), outputs)
    model = _skipping(saved._model)
    with opened(
        reading, _for_model(picking, model.spec), outputs, options.threads, path, model.spec.wanted
    ) as picked:
        _compare_forms(model, picked)
        new = NewRows(model, picked.source, options.threads)
        labels, outliers = new.labels(), dict[str, list[int]]()
        if model.trimming is not None:
            rows = np.flatnonzero(model.is_outlier(new.every_distance(labels)))
            model = replace(model, trimming=model.trimming._replace(rows=rows))
            outliers["outliers"] = np.bincount(labels[rows], minlength=model.k).tolist()
        fit = Clustering(model, labels)
        parts = (labels[span] + 1 for span in spans(len(labels), 2**22))
        more, fields = write_outputs(
            outputs._replace(model=None), picked, picked.source, fit, options
        )
        if outputs.model:
            saved.save(outputs.model)
        sizes = np.sum([np.bincount(part, minlength=fit.k + 1) for part in parts], axis=0)[1:]
        if picked.source.in_memory:
            text = reports.summary_of(model, picked, picked.source)
        else:
            counts = {"size": sizes.tolist(), **outliers}
            shown = [(f"new {title}", [f"{x:,}" for x in own]) for title, own in counts.items()]
            text = text_table([("cluster", cluster_names(model)), *shown])
        picked = picked if outputs.as_json else picked._replace(left_out={})
        fields |= {"k": fit.k, "sizes": sizes.tolist(), **outliers} | (
            {"names": list(model.names)} if model.names else {}
        )
        reports.report(outputs, picked, sizes.sum(), text + more, fields)


def _keyed_labels(
    model: Model, reading: Reading, key: str, threads: int
) -> tuple[Any, Labels, list[str]]:
    """A file's keys and labels, and the notes on it."""
    picking = _for_model(Picking(exclude=None if model.spec.columns else [key]), model.spec)
    with opened(reading, picking, Outputs(), threads, None, model.spec.wanted) as picked:
        _compare_forms(model, picked)
        sheet, aside = picked.sheet, picked.source.header.aside
        labels = np.asarray(NewRows(model, picked.source, threads).labels())
        kept = np.ones(len(labels), bool) if aside is None else ~aside
        column = decoded(sheet.column(sheet.find(key))).combine_chunks()
        return as_keys(column, key, "it", kept), labels[kept], sheet.notes


def compare(path: Path, readings: list[Reading], key: str, threads: int, outputs: Outputs) -> None:
    model = _skipping(_named(Clustering(load_model(path), None), outputs)._model)
    keys, labels, notes = [], [], list[str]()
    for reading in readings:
        check_outputs(reading, outputs, path)
        try:
            own_keys, own_labels, own_notes = _keyed_labels(model, reading, key, threads)
        except (TypeError, ValueError) as error:
            parts = error.parts if isinstance(error, InputError) else (str(error),)
            raise InputError(f"{reading.path}: ", *parts) from None
        keys.append(own_keys)
        labels.append(own_labels)
        notes += [f"{Path(reading.path).name}: {note}" for note in own_notes]
    moves = Moves(model, labels[0], labels[1], places_among(keys[1], keys[0]))
    if outputs.report:
        title = "What moved from {} to {}".format(*(Path(own.path).name for own in readings))
        moves.report(outputs.report, title=title, notes=notes)
    if outputs.as_json:
        print(json.dumps(moves.to_dict() | {"notes": notes}))
    else:
        reports.show("\n\n".join([str(moves), *map(wrapped, notes)]), sys.stdout)


def update(
    path: Path, reading: Reading, picking: Picking, decay: float, options: Options, outputs: Outputs
) -> None:
    old, target = load_model(path), outputs.model or path
    outputs = outputs._replace(model=target)
    with opened(
        reading, _for_model(picking, old.spec), outputs, options.threads, path, old.spec.wanted
    ) as picked:
        _compare_forms(old, picked)
        model, labels = updated(_skipping(old), picked.source, None, decay, options.threads)
        fit = Clustering(replace(model, spec=old.spec), labels)
        write_outputs(outputs, picked._replace(left_out={}), picked.source, fit, options)
        used, note = fit.sizes.sum() - old.sizes.sum(), f"The model is saved in {target}."
        picked = picked if outputs.as_json else picked._replace(left_out={})
        reports.report(
            outputs,
            picked,
            used,
            reports.summary_of(model, picked),
            reports.fit_fields(model),
            [note],
        )


def sql(
    path: Path,
    table: str,
    schema: str | None,
    dialect: str,
    columns: list[str] | None,
    label: str,
    duration_unit: str | None,
) -> None:
    names = columns and [name for text in columns for name in text.split(",")]
    query = select_for(
        load_model(path), [schema, table] if schema else table, dialect, names, label, duration_unit
    )
    if sys.stdout.isatty():
        print("\n".join(map(printable, f"{query};".split("\n"))))
    else:  # a file or a pipe would get Windows' code page
        sys.stdout.buffer.write(f"{query};\n".encode())
