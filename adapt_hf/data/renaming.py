"""`--rename-labels`: classes and entity types are renamed, merged and dropped as their rows are read.

All renames apply at once, so `a=b,b=a` swaps two classes. An empty new name drops the class.
"""

import csv
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..console import notice
from ..errors import AdaptError, listed
from ..runtime.schemes import OUTSIDE
from .cells import counted, quoted, whole_characters
from .examples import Examples
from .labels import natural_key
from .spelling import clean_label, label_key
from .unlabelled import NoLabelledRows

_FORM = 'Give --rename-labels "old=new,other=new,unwanted=", with double quotes around an entry that holds a comma.'


class Renames(dict[str, str]):
    """Each old name's new one. Names match in any spelling that makes one class."""

    def __init__(self, given: Any = None) -> None:
        """From the option's text, or from a dict in which `None` also drops a class."""
        if isinstance(given, str):
            entries = [one for line in csv.reader(given.splitlines(), skipinitialspace=True) for one in line]
            pairs = [entry.rpartition("=")[::2] for entry in entries if entry.strip()]
        elif isinstance(given, Mapping | None):
            pairs = list((given or {}).items())
        else:
            raise AdaptError(f"rename_labels cannot be a {type(given).__name__}. Give a dict of old and new names.")
        self._by_key: dict[str, str] = {}
        spellings: dict[str, str] = {}
        for old, new in pairs:
            if not label_key(old):
                raise AdaptError(f"The rename {quoted(new)} does not say which label becomes which. {_FORM}")
            if label_key(old) in self._by_key:
                raise AdaptError(f"--rename-labels names {quoted(old)} twice. Give each label one new name.")
            name = spellings.setdefault(label_key(new), whole_characters(clean_label(new)))
            self[clean_label(old)] = self._by_key[label_key(old)] = name
        self._by_key = spellings | self._by_key

    def name(self, label: str) -> str:
        return self._by_key.get(label_key(label), label)

    def names(self, labels: Iterable[str]) -> list[str]:
        """The labels that are left, in order."""
        return list(dict.fromkeys(filter(None, map(self.name, labels))))

    def tag(self, tag: str) -> str:
        return tag[:2] + name if tag[2:] and (name := self.name(tag[2:])) else OUTSIDE

    def among(self, labels: Iterable[str]) -> list[str]:
        """The old names that these labels have."""
        keys = set(map(label_key, labels))
        return [old for old in self if label_key(old) in keys]

    def described(self, labels: Mapping[str, str | None]) -> dict[str, str | None]:
        """A list of labels, in which a merged class has the descriptions of all its parts."""
        parts: dict[str, list[str]] = {name: [] for name in self.names(labels)}
        for label, description in labels.items():
            if description and self.name(label):
                parts[self.name(label)].append(description)
        return {name: "; ".join(own) or None for name, own in parts.items()}

    def refuse_unmatched(self, labels: Iterable[str]) -> None:
        """`labels` are all that a command has met, in its data and in its model, under their old names."""
        known = list(dict.fromkeys(labels)) if self else []
        if unmatched := [quoted(old) for old in self if old not in self.among(known)]:
            choice = f"The labels are {listed(map(quoted, known), 20)}." if known else "There are no classes."
            raise AdaptError(
                f"--rename-labels names {listed(unmatched)}, but nothing has such a label. {choice} "
                "Correct the name, or leave it out."
            )


def old_labels(*parts: Examples | None) -> list[str]:
    """The labels of these rows as they were read."""
    return [name for part in parts if part is not None for name in part.labels_as_read or part.labels]


def renamed(examples: Examples, renames: Renames) -> Examples:
    """A row of a dropped class is left out. Where a row has several labels or entities, it only loses that one."""
    new = {name: renames.name(name) for name in examples.labels}
    if all(name == old for old, name in new.items()):
        return replace(examples, labels_as_read=old_labels(examples)) if renames else examples
    rows = [_renamed_row(row, renames) for row in examples.rows]
    kept = [index for index, row in enumerate(rows) if row.get("label") != ""]
    if not kept:
        raise NoLabelledRows(f"{examples.source} has only rows of dropped classes. Give rows of the others.")
    changes = (
        f"{quoted(old)} {f'as {quoted(name)}' if name else 'as no label'}" for old, name in new.items() if name != old
    )
    dropped = f" That leaves out {counted(len(rows) - len(kept), 'row')}." * (len(kept) < len(rows))
    notice(f"{examples.source}: reading {listed(changes)}.{dropped}")
    labels = renames.names(examples.labels)
    if examples.labels == sorted(examples.labels, key=natural_key):  # as if the file had been edited
        labels.sort(key=natural_key)
    left_out = [*examples.dropped, *(row for row in rows if row.get("label") == "")]
    return replace(examples, rows=rows, labels=labels, labels_as_read=old_labels(examples), dropped=left_out).select(
        kept
    )


def _renamed_row(row: dict[str, Any], renames: Renames) -> dict[str, Any]:
    if "tags" in row:
        return row | {"tags": list(map(renames.tag, row["tags"]))}
    label = row["label"]
    return row | {"label": renames.names(label) if isinstance(label, list) else renames.name(label)}


class ModelRenames:
    """What the `given` renames mean for a model that has these `classes`, and that remembers `earlier` ones.

    Attributes:
        of_classes: Those that change its classes. One that it has been through already is not applied again.
        remembered: All that it remembers afterwards.
        of_rows: Those of these that were not given, and whose old name no class has taken since.
        known: The names that a rename may refer to.
    """

    def __init__(self, given: Any, classes: list[str], earlier: Mapping[str, str]) -> None:
        self.given, done = Renames(given), Renames(earlier)
        repeated = [old for old in self.given.among(done) if label_key(done.name(old)) == label_key(self.given[old])]
        self.of_classes = Renames({old: new for old, new in self.given.items() if old not in repeated})
        self.classes, self.known = self.of_classes.names(classes), [*classes, *earlier]
        self.changes_classes = self.classes != classes
        followed = {old: new and self.of_classes.name(new) for old, new in done.items() if not self.given.among([old])}
        self.remembered = {old: new for old, new in (followed | self.given).items() if label_key(old) != label_key(new)}
        others = Renames({old: new for old, new in self.remembered.items() if old not in self.given})
        self._reused = Renames({old: others[old] for old in others.among(self.classes)})
        self.of_rows = Renames({old: new for old, new in others.items() if old not in self._reused})

    def checked(self, parts: Iterable[Examples]) -> Iterator[Examples]:
        """Pass the rows on, and then refuse a name that neither they nor the model had."""
        met = dict.fromkeys(self.known)
        for part in parts:
            met |= dict.fromkeys(old_labels(part))
            yield part
        self.given.refuse_unmatched(met)

    def applied_to(self, examples: Examples) -> Examples:
        """Rows that were read with the given renames, now also with the remembered ones."""
        if unclear := list(map(quoted, self._reused.among(examples.labels))):
            notice(
                f"{examples.source}: {listed(unclear)} named another class before the model's labels were renamed. "
                "If these rows are older than that, give the same --rename-labels."
            )
        return renamed(examples, self.of_rows)
