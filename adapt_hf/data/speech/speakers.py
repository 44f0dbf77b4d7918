"""A model can learn voices in place of labels, and only clips of unheard speakers show that."""

from collections import Counter, defaultdict
from dataclasses import replace

from ..columns import name_key
from ..examples import Examples
from ..labels import label_key

SPEAKER_NAMES = ("speaker", "speakerid", "clientid")
# The speaker gives the label away when knowing it removes this share of the mistakes of guessing the commonest label.
TELLING = 0.6


def by_speaker(clips: Examples) -> Examples:
    """With each clip's speaker as its group, if the clips name two speakers or more."""
    others = [name for name in clips.originals[0] if name not in clips.columns.values()]
    column = next((name for name in others if name_key(name) in SPEAKER_NAMES), None)
    speakers = [label_key(row.get(column)) or None for row in clips.originals] if column else []
    if len(set(speakers) - {None}) < 2:
        return clips
    return replace(clips, rows=[row | {"group": name} for row, name in zip(clips.rows, speakers, strict=True)])


def telling_speakers(clips: Examples) -> str | None:
    """A warning, if a clip's label can be told from its speaker's other clips."""
    labels: dict[object, Counter[str]] = defaultdict(Counter)
    for index, row in enumerate(clips.rows):
        labels[row.get("group") or index][row["label"]] += 1
    right = sum(count for own in labels.values() for name, count in own.items() if 2 * count > own.total() + 1) / len(
        clips
    )
    commonest = max(Counter(clips.column("label")).values()) / len(clips)
    if right <= commonest + TELLING * (1 - commonest):
        return None
    return (
        f"{clips.source}: the speaker alone gives the label of {right:.0%} of the clips, so a model may learn voices "
        "in place of labels. Trust only scores on other speakers, such as those of --holdout."
    )
