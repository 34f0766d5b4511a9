"""From shares of distinct rows to a label for each input row, none of which is split."""

import collections
from typing import TypeAlias

import numpy as np

from ...base.arrays import Floats, Labels
from ...data.distinct import Distinct
from .pieces import Pieces

MOST_VISITS = 100_000  # of clusters, in search of cycles; past them, rounding is left to be mended
# For each split row, its weight in each cluster.
Straddlers: TypeAlias = dict[int, dict[int, float]]


def _routes(
    splits: Straddlers, members: dict[int, set[int]], start: int, goal: int
) -> dict[int, tuple[int, int]]:
    """For clusters that split rows link to the start, the cluster and the row before."""
    steps, queue = {start: (-1, -1)}, [start]
    for cluster in queue:
        for row in sorted(members[cluster]):
            for other in splits[row].keys() - steps.keys():
                steps[other] = cluster, row
                queue.append(other)
        if goal in steps:
            break
    return steps


def _route(steps: dict[int, tuple[int, int]], goal: int) -> list[int] | None:
    """Clusters and rows in turn, from the start to the goal."""
    route = [goal]
    while goal in steps and steps[route[-1]][0] >= 0:
        route += steps[route[-1]][::-1]
    return route[::-1] if goal in steps else None


def _forest(given: Straddlers) -> tuple[Straddlers, dict[int, set[int]]]:
    """The same totals with no cycle of rows and clusters, and each cluster's split rows.

    The rows all tie, so moving weight around a cycle costs nothing.
    """
    splits: Straddlers = {}
    visits = 0
    members: dict[int, set[int]] = collections.defaultdict(set)
    roots = dict[int, int]()  # they spare the search between clusters that were never linked

    def root(cluster: int) -> int:
        while (parent := roots.get(cluster, cluster)) != cluster:
            roots[cluster], cluster = roots.get(parent, parent), parent
        return cluster

    for row, parts in given.items():
        splits[row] = {}
        for cluster, weight in parts.items():
            first = next(iter(splits[row]), cluster)
            is_linked = first != cluster and root(first) == root(cluster)
            if is_linked and visits > MOST_VISITS:
                splits[row][first] += weight
                continue
            steps = _routes(splits, members, cluster, first) if is_linked else {}
            route, visits = _route(steps, first), visits + len(steps)
            roots[root(cluster)] = root(first)
            splits[row][cluster] = weight
            members[cluster].add(row)
            if route is None:
                continue
            cycle = [*route[: 2 * route[1::2].index(row) + 1]] if row in route[1::2] else route
            cycle += [row, cluster]
            hops = list(zip(cycle[:-1:2], cycle[1::2], cycle[2::2], strict=True))
            amount = min(splits[through][source] for source, through, _ in hops)
            for source, through, target in hops:
                splits[through][source] -= amount
                splits[through][target] += amount
            for source, through, _ in hops:
                if splits[through].get(source) == 0:
                    del splits[through][source]
                    members[source].remove(through)
    return splits, members


def _settle(given: Straddlers, labels: Labels) -> None:
    """Give each split row to one of its clusters, so that no total moves by a whole row.

    Down each tree, a cluster takes a row if it is short so far, and else passes it on.
    """
    splits, members = _forest(given)
    errors, done = dict.fromkeys(members, 0.0), set[int]()
    for top in sorted(members):
        queue = [top]
        for cluster in queue:
            for row in sorted(members[cluster] - done):
                parts, others = splits[row], [j for j in splits[row] if j != cluster]
                takes = errors[cluster] + sum(parts.values()) / 2 <= parts[cluster] or not others
                labels[row] = taker = cluster if takes else max(others, key=parts.__getitem__)
                for j, weight in parts.items():
                    errors[j] += sum(parts.values()) * (j == taker) - weight
                done.add(row)
                queue += others


def deal(distinct: Distinct, pieces: Pieces, amounts: Floats | None) -> Labels:
    """Equal rows go to their clusters in input order. `amounts` are the input rows'."""
    n, k = distinct.n, int(pieces.labels.max()) + 1
    labels = distinct.spread(pieces.labels[:n], np.arange(k, dtype=np.int32))[0]
    splits, straddling = (
        dict[int, dict[int, float]](),
        list[int](),
    )  # numbered free of the row order
    extra: dict[int, list[int]] = collections.defaultdict(list)
    for piece, shared in enumerate(pieces.rows[n:].tolist(), n):
        extra[shared].append(piece)
    for shared, others in extra.items():
        own = sorted([shared, *others], key=pieces.labels.__getitem__)
        rows = np.sort(distinct.members[distinct.starts[shared] : distinct.starts[shared + 1]])
        sizes = np.ones(len(rows)) if amounts is None else amounts[rows]
        ends, clusters = np.cumsum(sizes), pieces.labels[own]
        cuts = np.append(0, np.cumsum(pieces.amounts[own]) * (ends[-1] / pieces.amounts[own].sum()))
        cuts = np.rint(cuts) if amounts is None else cuts
        labels[rows] = clusters[np.searchsorted(cuts[1:-1], ends - sizes / 2)]
        for i in np.unique(np.searchsorted(ends, cuts[1:-1]).clip(max=len(rows) - 1)):
            parts = np.diff(np.clip(cuts, ends[i] - sizes[i], ends[i]))
            if np.count_nonzero(parts > 0) > 1:
                splits[len(straddling)] = {
                    int(j): float(p) for j, p in zip(clusters, parts, strict=True) if p > 0
                }
                straddling.append(int(rows[i]))
    own_labels = labels[straddling]
    _settle(splits, own_labels)
    labels[straddling] = own_labels
    return labels
