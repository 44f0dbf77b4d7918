"""Seeded samples and hold-out splits.

scikit-learn's splitters take one class a row, and do not promise that every class keeps a training row.
"""

import random
from collections import Counter, defaultdict

from ..console import notice
from ..errors import AdaptError, listed
from .cells import counted, quoted
from .examples import Examples, input_keys


def sample_shots(examples: Examples, shots: int, seed: int, keys: list[list[str]]) -> Examples:
    """`shots` rows a class, in their original order.

    Where rows have several classes, the rarest is filled first and each class gets at least `shots` rows. Where no row
    has a class, `shots` rows are drawn in all.

    Args:
        keys: The classes of each row.
    """
    order = list(range(len(examples)))
    random.Random(seed).shuffle(order)
    members = defaultdict(list)
    for index in order:
        for name in set(keys[index]):
            members[name].append(index)
    chosen = set() if members else set(order[:shots])
    for name in sorted(members, key=lambda name: (len(members[name]), name)):
        others = [index for index in members[name] if index not in chosen]
        have = len(members[name]) - len(others)
        chosen.update(others[: max(0, shots - have)])
    if short := [f"{quoted(name)} ({len(rows)})" for name, rows in sorted(members.items()) if len(rows) < shots]:
        notice(f"{examples.source}: these classes have fewer than {shots} rows, and keep them all: {listed(short)}.")
    return examples.select(sorted(chosen))


def sample_rows(examples: Examples, count: int, seed: int) -> Examples:
    """At most `count` rows, whatever their classes, in their original order."""
    return sample_shots(examples, count, seed, [[]] * len(examples))


def held_indices(examples: Examples, share: float, seed: int, keys: list[list[str]]) -> list[int]:
    """About `share` of each class, to hold out.

    Rows with the same input or the same group stay on one side, and every class keeps a training row.

    Args:
        keys: The classes of each row.
    """
    classes = [set(names) for names in keys]
    left = Counter(name for names in classes for name in names)
    units = _stratified_order(units_of(examples), classes, left, random.Random(seed))
    target = share * len(examples)
    held: set[int] = set()

    def take(unit: list[int]) -> bool:
        taken = Counter(name for index in unit for name in classes[index])
        if len(held) + len(unit) == len(examples) or any(left[name] == count for name, count in taken.items()):
            return False
        left.subtract(taken)
        held.update(unit)
        return True

    for unit in units:
        if len(held) + len(unit) / 2 <= target:
            take(unit)
    if not held and not any(take(unit) for unit in sorted(units, key=len)):
        grouped = any("group" in row for row in examples.rows)
        raise AdaptError(
            f"{examples.source}: nothing can be held out, since every class must keep a training row"
            f"{' and each group stays on one side' if grouped else ''}. "
            f"Add rows{' from other groups' if grouped else ''}, or give evaluation rows with --eval."
            + ' --group-column "" ignores the groups.'
            * grouped
        )
    if abs(len(held) - target) > max(1, target / 4):
        notice(
            f"{examples.source}: held out {counted(len(held), 'row')} and not {round(target):,}, so that groups and "
            "identical inputs stay together and every class keeps a training row."
        )
    if absent := sorted(left.keys() - {name for index in held for name in classes[index]}):
        notice(f"{examples.source}: the held-out rows, and so the scores, lack {listed(map(quoted, absent))}.")
    return sorted(held)


def units_of(examples: Examples) -> list[list[int]]:
    """The connected components of rows that share an input or a group, by union-find."""
    parent = list(range(len(examples)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    for ties in (input_keys(examples), [row.get("group") for row in examples.rows]):
        first: dict[object, int] = {}
        for index, tie in enumerate(ties):
            if tie is not None:
                parent[root(index)] = root(first.setdefault(tie, index))
    units = defaultdict(list)
    for index in range(len(examples)):
        units[root(index)].append(index)
    return list(units.values())


def _stratified_order(
    units: list[list[int]], classes: list[set[str]], totals: Counter[str], rng: random.Random
) -> list[list[int]]:
    """A random order, every prefix of which has about the same share of each class."""
    rng.shuffle(units)
    strata = defaultdict(list)
    for unit in units:
        counts = Counter(name for index in unit for name in classes[index])
        # A unit's stratum is the class of which it holds the largest share: for one row, its rarest.
        strata[max(sorted(counts), key=lambda name: counts[name] / totals[name], default=None)].append(unit)
    ranked = []
    for members in strata.values():
        size, before = sum(map(len, members)), 0
        for unit in members:
            ranked.append(((before + 0.5) / size, rng.random(), unit))
            before += len(unit)
    return [unit for *_, unit in sorted(ranked)]
