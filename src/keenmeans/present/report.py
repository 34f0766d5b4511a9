"""One HTML page that explains a fit."""

import base64
import itertools
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..base.arrays import Floats, tally_by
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
from .summary import LEAST_TRAIT, distance_columns, outlier_hints, size_columns
from .text import cluster_names, feature_names, shown_values

MOST_FINDINGS = 4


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
        f'<div class="card" style="border-top-color:{color}"><h3>{escaped(title)}</h3>'
        f'<div class="soft">{size:,} row{"s" * int(size != 1)}, '
        f"{size / profile.sizes.sum():.1%}</div>"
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
    widths = 10 * model.sizes / model.sizes.max()
    bars = [
        f'<div class="bar" style="width:{w:.2f}rem;background:{c}"></div>'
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


def _profile(profile: Profile) -> str:
    def body(lines: list[Statistic]) -> str:
        name = f'<th rowspan="{len(lines)}">{escaped(lines[0].column)}</th>'
        return "".join(
            f'<tr>{name * (not i)}<th class="soft">{escaped(line.title)}</th>'
            f"{''.join(map(_shaded, line.texts(), [*line.scores, 0]))}</tr>"
            for i, line in enumerate(lines)
        )

    groups = [
        list(lines) for _, lines in itertools.groupby(profile.shown, lambda line: line.column)
    ]
    titles, parts = ["column", "", *cluster_names(profile.model), "all"], []
    for is_used, title in (True, "Profile"), (False, "Columns that played no part"):
        if own := [body(lines) for lines in groups if (lines[0].column in profile.used) == is_used]:
            key = paragraphs(
                "Orange is above the whole and blue is below; the deeper, the further."
            )
            parts.append(section(title, key, page_table(titles, own, "profile")))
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


def _picture(new: NewRows) -> str:
    try:
        from .plots import picture_of
    except ImportError:
        return paragraphs("There is no picture, as the plot extra is not installed.")
    image = base64.b64encode(picture_of(new.model, new.source)).decode()
    return f'<img alt="The rows, coloured by segment" src="data:image/png;base64,{image}">'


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
    facts = [
        (
            f"The segments are k-means clusters of {', '.join(names[:60])}"
            f"{' and more' * (model.d > 60)}, by the {spec.objective.name} cost."
        ),
        f"The log was taken of {logged}. Means and medians here are of the plain values."
        * bool(log),
        "Columns were standardised, so each counts alike." * (spec.transform.mean is not None),
        "Columns were not standardised, so those with larger numbers count for more."
        * (spec.transform.mean is None and model.d > 1 and bool(spec.objective.power)),
        f"Missing cells were given their column's mean{', after any log' * bool(log)}."
        * (spec.fill is not None),
        "The segments were held to limits on their size." * (model.size_limits is not None),
        "No other division has a lower cost." * bool(model.optimal),
        f"Rows skipped for missing values: {profile.skipped:,}." * bool(profile.skipped),
        f"Left out of the profile as identifiers: {', '.join(profile.identifiers)}."
        * bool(profile.identifiers),
        *profile.sampling_note,
        *outlier_hints(model),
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
) -> None:
    model, colors, (_, weights, _) = new.model, colors_of(new.model), new.source.whole()
    check_reportable(model.k)
    stability = stability_of(model, new.source.header, weights, ROUNDS, seed, new.threads)
    masses = (
        model.weights
        if weights is None and np.array_equal(profile.sizes, model.sizes)
        else tally_by(new.labels() + 1, weights, model.k + 1)[1:]
        * (profile.sizes.sum() / (profile.sampled or profile.sizes.sum()))
    )
    masses = profile.sizes.astype(float) if profile.sampled and weights is None else masses
    is_by_need = verdict is None and model.size_limits is not None  # as for a number of vans
    parts = [
        section(
            "The segments",
            '<div class="cards">',
            *map(partial(_card, profile), range(model.k), colors),
            "</div>",
        ),
        _sizes(replace(model, sizes=profile.sizes, weights=masses), model, stability, colors),
        section("Picture", _picture(new)),
        _profile(profile),
        ""
        if is_by_need
        else _why_this_k(model.k, verdict or _verdict_on(new, seed), verdict is not None),
        _method(profile, [str(proof or _quick_proof(new)), *notes]),
    ]
    subtitle = f"{profile.sizes.sum():,} rows in {model.k} segment{'s' * (model.k > 1)}"
    write_page(path, title, subtitle, parts)
