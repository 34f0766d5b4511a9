"""One HTML page that explains a fit."""

import base64
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, tally_by
from ..base.times import DURATION, TIME
from ..data.table import Table
from ..fit.dataset import Dataset
from ..fit.options import on_points, read_options
from ..model.models import CutModel, Model
from ..model.queries import NewRows
from ..proof.fitted import difference_from_fitted
from ..proof.proving import GAP, MOST_COLUMNS, has_plain_cost, prove_fitted
from ..proof.statement import NEAR, Proof
from ..selection.ranges import fit_range
from ..selection.stability import MOST_RESAMPLED, ROUNDS, sampled_points, stability_of
from ..selection.verdict import Verdict
from .colors import colors_of
from .pages import bullets, check_reportable, escaped, page_table, paragraphs, section, write_page
from .profile import Profile, Statistic
from .summary import LEAST_TRAIT, distance_columns, outlier_hint, size_columns
from .text import cluster_names, feature_names, percentage, shown_values

MOST_FINDINGS = 4
PICTURES = "The rows, coloured by segment", "Each segment&#39;s centre, column by column"


def _finding(line: Statistic, j: int) -> str:
    own, whole = line.texts()[j], line.texts()[-1]
    if line.statistic == "mean" and line.style != "flags":
        words = {TIME: ("Earlier", "Later"), DURATION: ("Shorter", "Longer")}.get(
            line.kind, ("Lower", "Higher")
        )
        return (
            f"{words[int(line.scores[j] > 0)]} {line.column}: {own} on average, against "
            f"{whole} overall."
        )
    return f"{line.column} is {line.title} for {own}, against {whole} overall."


def _card(profile: Profile, j: int, color: str) -> str:
    model, best = profile.model, dict[str, Statistic]()
    strengths = [
        abs(line.scores[j]) if line.statistic == "mean" else line.scores[j]
        for line in profile.lines
    ]
    for i in np.argsort(np.negative(strengths), kind="stable"):
        if strengths[i] >= LEAST_TRAIT:
            best.setdefault(profile.lines[i].column, profile.lines[i])
    findings = [_finding(line, j) for line in best.values()][:MOST_FINDINGS] or [
        "Close to the average in every column."
    ]
    if isinstance(model, CutModel):
        findings.insert(
            0,
            "From {} to {}.".format(
                *shown_values([model.lows[j], model.highs[j]], model.spec.time)
            ),
        )
    title, size = f"{j} · {model.names[j]}" if model.names else f"Segment {j}", profile.sizes[j]
    return (
        f'<div class="card" style="border-top-color:{color}"><h3>{escaped(title)} '
        f'<span class="soft">{size:,} row{"s" * int(size != 1)}</span></h3>'
        f"<div>{escaped(profile.shares(j))}</div>"
        f"{bullets(findings)}</div>"
    )


def _steadiness(score: float) -> str:
    """Hennig's grades."""
    return (
        ""
        if score != score
        else "stable"
        if score >= 0.75
        else "uncertain"
        if score >= 0.6
        else "unstable"
    )


def _sizes(model: Model, fitted: Model, stability: Floats, colors: list[str]) -> str:
    is_same = np.array_equal(model.sizes, fitted.sizes)
    columns = size_columns(model) + distance_columns(fitted) * is_same
    columns.append(
        ("stability", [f"{s:.2f} {_steadiness(s)}" if s == s else "" for s in stability] + [""])
    )
    widths = model.sizes / model.sizes.max()
    bars = [
        f'<div class="bar" style="--size:{w:.3f};background:{c}"></div>'
        for w, c in zip(widths, colors, strict=True)
    ]
    columns.insert(1, ("relative size", [*bars, ""]))
    rows = zip(*(texts for _, texts in columns), strict=True)
    bodies = (
        f"<tr><th>{escaped(name)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for name, *cells in rows
    )
    meaning = (
        f"The rows were resampled and clustered again {ROUNDS} times. Stability is how "
        "much a segment overlaps its closest match, on average: from 0.75 it is stable, and "
        "under 0.6 it should not be relied on."
    )
    return section(
        "Sizes and stability",
        paragraphs(meaning),
        page_table(["segment", *(title for title, _ in columns[1:])], bodies),
    )


def _shaded(text: str, score: float) -> str:
    if abs(score) < LEAST_TRAIT:
        return f"<td>{escaped(text)}</td>"
    color = "235,130,40" if score > 0 else "60,130,200"
    return (
        f'<td style="background:rgba({color},{min(abs(score), 2) * 0.28:.2f})">{escaped(text)}</td>'
    )


def _profile_table(groups: list[list[Statistic]], names: list[str]) -> str:
    """A column's name has a line of its own, which leaves a phone's width to the numbers."""
    bodies = []
    for lines in groups:
        explained = escaped(f"{percentage(lines[0].explained)} explained")
        rows = [
            f'<th colspan="{len(names) + 1}">{escaped(lines[0].column)} '
            f'<span class="soft">{explained}</span></th>'
        ]
        for line in lines:
            cells = "".join(map(_shaded, line.texts(), [*line.scores, 0]))
            rows.append(f'<th class="soft">{escaped(line.title)}</th>{cells}')
        bodies.append("".join(f"<tr>{row}</tr>" for row in rows))
    return page_table(["segment", *names], bodies, "profile")


def _profile(profile: Profile) -> str:
    groups = [
        list(lines) for _, lines in itertools.groupby(profile.shown, lambda line: line.column)
    ]
    names, parts = [*cluster_names(profile.model), "all"], list[str]()
    key = paragraphs(
        "Columns are ranked by how much of their variance the segments explain. "
        "Orange is above the whole and blue is below; the deeper, the further."
    )
    for is_used, title in (True, "Profile"), (False, "Columns that played no part"):
        if own := [lines for lines in groups if (lines[0].column in profile.used) == is_used]:
            parts.append(section(title, key * (not parts), _profile_table(own, names)))
    return "".join(parts)


def _why_this_k(k: int, verdict: Verdict, was_chosen: bool) -> str:
    name = "BIC" if verdict.criterion == "bic" else verdict.criterion
    tried = f"{verdict.ks[0]} to {verdict.ks[-1]}"
    if verdict.k == k:
        opening = f"Of {tried} segments, {k} suit the data best."
    elif verdict.k == 1:
        opening = f"{k} segments were asked for, and they are a practical division."
    else:
        opening = f"{k} segments were asked for. Of {tried}, the data itself suggests {verdict.k}."
    sample = "" if was_chosen else f"This check used up to about {MOST_RESAMPLED:,} distinct rows."
    cells = "".join(f"<td>{text}</td>" for text in shown_values(verdict.scores, "", True))
    table = page_table(
        ["segments", *map(str, verdict.ks)], [f"<tr><th>{name}, higher is better</th>{cells}</tr>"]
    )
    return section(
        "Why this number",
        paragraphs(" ".join([opening, verdict.reason, *verdict.notes, sample])),
        table,
    )


def _verdict_on(new: NewRows, seed: int) -> Verdict:
    points, weights, _, _ = sampled_points(new)
    options = on_points(read_options(new.model.spec.objective.name, seed=seed, threads=new.threads))
    k = new.model.k
    ks = range(1, max(10, k + 2) + 1) if k <= 14 else range(k - 5, k + 6)
    names = None if new.model.spec.objective.globe else tuple(feature_names(new.model))
    return fit_range(Dataset(Table(points, False, names), weights, options), ks)[1]


def _pictures(new: NewRows) -> str:
    try:
        from .pictures import pictures_of
    except ImportError:
        return paragraphs("There is no picture, as the plot extra is not installed.")
    images, texts = pictures_of(new.model, new.source)
    tags = (
        f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(image).decode()}">'
        for description, image in zip(PICTURES, images, strict=False)
    )
    keys = (
        f'<span><i style="background:{color}"></i>{escaped(text)}</span>'
        for color, text in zip(colors_of(new.model), texts, strict=True)
    )
    return f"<figure>{''.join(tags)}<figcaption>{''.join(keys)}</figcaption></figure>"


def _outliers(profile: Profile, row_numbers: Array | None) -> str:
    if not (furthest := profile.furthest):
        return ""
    count, names = int(profile.outliers.sum()), cluster_names(profile.model)
    columns = {
        "row": [f"{1 + (x.row if row_numbers is None else row_numbers[x.row]):,}" for x in furthest]
        * (not profile.sampled),
        "name": [x.name for x in furthest],
        "odd in": [x.column for x in furthest],
        "value": [x.value for x in furthest],
        "usual": [x.usual for x in furthest],
        "segment": [names[x.label] for x in furthest],
        "km" if profile.model.spec.objective.globe else "distance": shown_values(
            [x.distance for x in furthest], "", True
        ),
    }
    columns = {title: texts for title, texts in columns.items() if any(texts)}
    rows = (
        f"<tr>{''.join(f'<td>{escaped(text)}</td>' for text in texts)}</tr>"
        for texts in zip(*columns.values(), strict=True)
    )
    meaning = (
        f"{count:,} row{'s lie' if count > 1 else ' lies'} too far from every segment to shape it"
        f"{' in the sample' * bool(profile.sampled)}. "
        f"{f'These are the furthest {len(furthest)}. ' * (count > len(furthest))}"
        f"{'Rows count from 1. ' * (not profile.sampled)}The usual value is the nearest segment's."
    )
    return section("Outliers", paragraphs(meaning), page_table(columns, rows))


def _quick_proof(new: NewRows) -> Proof | str:
    """Of the fitted rows, if it says something that the page does not."""
    model, is_narrow = new.model, new.model.points.shape[1] <= MOST_COLUMNS["fast"]
    if model.optimal or not (is_narrow and has_plain_cost(model)) or difference_from_fitted(new):
        return ""
    proof = prove_fitted(new, GAP, "fast")
    return replace(proof, reason="") if proof.gap <= NEAR else ""


def _method(profile: Profile, notes: Sequence[str]) -> str:
    model, spec = profile.model, profile.model.spec
    names, log = spec.names(model.d), spec.transform.log
    logged = "every column" if log is True else ", ".join(names[f] for f in log or ())
    factors = () if spec.transform.importance is None else spec.transform.importance
    emphases = [f"{name} × {x:g}" for name, x in zip(names, factors, strict=False) if x != 1]
    facts = [
        (
            f"The segments are k-means clusters of {', '.join(names[:60])}"
            f"{' and more' * (model.d > 60)}, by the {spec.objective.name} cost."
        ),
        f"The log was taken of {logged}. Means and medians here are of the plain values."
        * bool(log),
        f"Columns were standardised{', so each counts alike' * (not emphases)}."
        * (spec.transform.mean is not None),
        f"Some columns were given more or less importance: {', '.join(emphases[:60])}."
        * bool(emphases),
        "Columns were not standardised, so those with larger numbers count for more."
        * (spec.transform.mean is None and model.d > 1 and bool(spec.objective.power)),
        f"Missing cells were given their column's mean{', after any log' * bool(log)}."
        * (spec.fill is not None),
        "The segments were held to limits on their size." * (model.size_limits is not None),
        "No other division has a lower cost." * bool(model.optimal),
        f"Rows skipped for missing values: {profile.skipped:,}." * bool(profile.skipped),
        *profile.caveats,
        *outlier_hint(model, None),
        *notes,
    ]
    return section("Method, and what was left out", bullets(facts))


def write_report(
    new: NewRows,
    profile: Profile,
    verdict: Verdict | None,
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str] = (),
    seed: int = 0,
    proof: Proof | None = None,
    row_numbers: Array | None = None,
) -> None:
    """`row_numbers` are the rows' places in the user's table, if they are only some of it."""
    model, colors, (_, weights, _) = new.model, colors_of(new.model), new.source.whole()
    check_reportable(model.k)
    if not profile.lines and profile.outliers.any():
        subtitle = "Every row is an outlier, so the segments do not suit this data."
        return write_page(path, title, subtitle, [_outliers(profile, row_numbers)])
    stability = stability_of(model, new.source.header, weights, ROUNDS, seed, new.threads)
    masses = (
        model.all_weights
        if weights is None and np.array_equal(profile.sizes, model.sizes)
        else tally_by(new.labels() + 1, weights, model.k + 1)[1:]
        * (profile.sizes.sum() / (profile.sampled or profile.sizes.sum()))
    )
    masses = profile.sizes.astype(float) if profile.sampled and weights is None else masses
    as_profiled = replace(model, sizes=profile.sizes, weights=masses, trimming=None)
    is_by_need = verdict is None and model.size_limits is not None  # as for a number of vans
    parts = [
        section(
            "The segments",
            '<div class="cards">',
            *map(partial(_card, profile), range(model.k), colors),
            "</div>",
        ),
        _sizes(as_profiled, model, stability, colors),
        section("Picture", _pictures(new)),
        _profile(profile),
        _outliers(profile, row_numbers),
        ""
        if is_by_need
        else _why_this_k(model.k, verdict or _verdict_on(new, seed), verdict is not None),
        _method(profile, [str(proof or _quick_proof(new)), *notes]),
    ]
    subtitle = f"{profile.sizes.sum():,} rows in {model.k} segment{'s' * (model.k > 1)}"
    write_page(path, title, subtitle, parts)
