"""Held-out clips are of unheard speakers, and a speaker who gives the label away is pointed out."""

import pytest
import soundfile

from adapt_hf import fit
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from tests.speech import sounds


def clips(folder, speaker, column="Speaker"):
    rows = []
    for index in range(24):
        label, pitch = list(sounds.PITCHES.items())[index % 2]
        soundfile.write(path := folder / f"{index}.wav", sounds.tone(pitch, seed=index), sounds.RATE)
        rows.append({"file": str(path), "label": label, column: f"voice {speaker(index)}"})
    return rows


def splits_of(rows, **options):
    return read_splits(rows, given := DataOptions(**options)).by_speaker(given)


@pytest.mark.parametrize("column", ["Speaker", "speaker_id", "client_id"])
def test_a_held_out_share_has_other_speakers(column, tmp_path):
    rows = clips(tmp_path, lambda index: index // 4, column)
    for options, shared in (({}, False), ({"group_column": ""}, True)):
        drawn = splits_of(rows, **options).drawn(0.3, None, 0)
        trained, held = ({row[column] for row in part.originals} for part in (drawn.train, drawn.evaluation))
        assert bool(trained & held) == shared


@pytest.mark.parametrize(
    ("speaker", "telling"),
    [(lambda index: index % 6, True), (lambda index: index // 4, False), (lambda index: index, False)],
    ids=["one label each", "both labels each", "one clip each"],
)
def test_a_speaker_who_gives_the_label_away_is_pointed_out(speaker, telling, tmp_path):
    assert any("speaker alone" in warning for warning in splits_of(clips(tmp_path, speaker)).warnings()) == telling


def test_a_run_does_both_with_no_flags(tmp_path, caplog):
    rows, encoder = clips(tmp_path, lambda index: index % 6), sounds.save_encoder(tmp_path / "encoder", "wav2vec2")
    assert fit(rows, model=encoder, holdout=0.25, max_steps=1).metrics["rows"] in (4, 8)
    assert "gives the label of 100%" in caplog.text


def test_one_speaker_is_no_group(tmp_path):
    assert len(splits_of(clips(tmp_path, lambda index: 0)).drawn(0.25, None, 0).evaluation) == 6


def test_speakers_can_be_the_labels(tmp_path):
    splits = splits_of(clips(tmp_path, lambda index: index % 3), label_column="Speaker")
    assert len(splits.drawn(0.25, None, 0).evaluation) == 6 and not splits.warnings()
