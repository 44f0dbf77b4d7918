import random
import struct

import numpy as np
import pytest
from datasets import Audio, ClassLabel, Dataset

from adapt_hf import AdaptError
from adapt_hf.data.readers import reader_of
from adapt_hf.data.sources import load_splits
from adapt_hf.data.speech.clips import holds_clips, read_clip_folder, read_clips
from adapt_hf.data.table import DataOptions
from adapt_hf.runtime.audio import MAX_SECONDS, clip_fault, load_clip
from tests.speech.sounds import RATE, tone, write, write_classes

FORMATS = ["wav", "flac", "mp3", "ogg"]


def read(data, **options):
    return read_clips(load_splits(data, DataOptions(**options))["train"], DataOptions(**options), labelled=True)


def pitch_of(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize("suffix", [*FORMATS, "aiff"])
def test_any_rate_and_channel_count_keeps_pitch_and_length(suffix, tmp_path):
    rng = random.Random(suffix)
    for rate in (8000, 16000, 22050, 44100, 48000):
        channels, pitch = rng.choice([1, 2] if suffix == "mp3" else [1, 2, 5]), rng.randint(200, 2000)
        samples = np.zeros((2 * rate, channels))
        samples[:, rng.randrange(channels)] = tone(pitch, 2, rate)
        loaded = load_clip(str(write(tmp_path / f"é {rate}.{suffix.upper()}", samples, rate)), RATE)
        assert loaded.dtype == np.float32
        assert loaded.shape == pytest.approx((2 * RATE,), rel=0.05)
        assert pitch_of(loaded) == pytest.approx(pitch, rel=0.02)


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("share", [0.001, 0.5, 0.9])
def test_a_file_that_was_cut_off_is_damaged(suffix, share, tmp_path):
    path = write(tmp_path / f"clip.{suffix}", tone(seconds=6))
    assert clip_fault(str(path)) is None
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert "damaged" in clip_fault(str(path))


def test_a_wav_file_written_to_a_pipe_is_whole(tmp_path):
    path = write(tmp_path / "clip.wav", tone())
    stored = bytearray(path.read_bytes())
    stored[4:8] = stored[40:44] = struct.pack("<I", 0xFFFFFFFF)
    path.write_bytes(stored)
    assert len(load_clip(str(path), RATE)) == len(tone())


def test_an_mp3_file_without_a_length_header_is_whole(tmp_path):
    path = write(tmp_path / "clip.mp3", np.concatenate([np.zeros(RATE), tone(seconds=3)]))
    stored = path.read_bytes()
    path.write_bytes(stored[stored.index(stored[:2], 10) :])
    assert len(load_clip(str(path), RATE)) >= 4 * RATE


def test_opus_is_read(tmp_path):
    path = write(tmp_path / "note.opus", tone(500, 1, 48_000), 48_000, format="OGG", subtype="OPUS")
    assert pitch_of(load_clip(str(path), RATE)) == pytest.approx(500, rel=0.02)


def test_the_duration_limit(tmp_path):
    assert clip_fault(str(write(tmp_path / "a.wav", np.zeros(MAX_SECONDS * 100), 100))) is None
    assert "limit is 600" in clip_fault(str(write(tmp_path / "b.wav", np.zeros(MAX_SECONDS * 100 + 1), 100)))
    assert "limit is 600" in clip_fault({"array": np.zeros(MAX_SECONDS + 1), "sampling_rate": 1})


def test_all_faults_are_listed_at_once(tmp_path):
    write_classes(tmp_path)
    for number in range(7):
        (tmp_path / "low" / f"empty{number}.wav").touch()
    (tmp_path / "low" / "text.mp3").write_text("not sound")
    (tmp_path / "low" / "memo.m4a").write_bytes(b"\0" * 100)
    write(tmp_path / "high" / "no_samples.wav", np.zeros(0))
    write(tmp_path / "high" / "nan.wav", np.full(100, np.nan), subtype="FLOAT")
    with pytest.raises(AdaptError, match="11 clips") as refusal:
        read(tmp_path)
    for words in ("low/empty6.wav is empty", "text.mp3 is damaged", "converted", "no_samples.wav is empty", "finite"):
        assert words in str(refusal.value)


def test_stray_files_are_skipped_and_named(tmp_path, caplog):
    write_classes(tmp_path, count=2)
    write(tmp_path / "low" / "day 2" / "deep.flac", tone())
    write(tmp_path / "__MACOSX" / "low" / "0.wav", tone())
    write(tmp_path / "loose.wav", tone())
    (tmp_path / "unused").mkdir()
    (tmp_path / "low" / "loop").symlink_to(tmp_path)
    for name in (".DS_Store", "low/._0.wav", "high/notes.txt"):
        (tmp_path / name).write_text("x")
    examples = read(tmp_path)
    assert examples.labels == ["high", "low", "middle"]
    assert examples.column("label") == ["high"] * 2 + ["low"] * 3 + ["middle"] * 2
    for name in (".DS_Store", "low/._0.wav", "high/notes.txt", "__MACOSX", "unused", "low/loop", "loose.wav"):
        assert name in caplog.text


def test_a_flat_folder_is_in_name_order_and_has_no_labels(tmp_path):
    assert not holds_clips(tmp_path)
    for name in ("b.wav", "c.ogg", "a.flac"):
        write(tmp_path / name, tone())
    assert read_clip_folder(tmp_path).places == ["a.flac", "b.wav", "c.ogg"]
    assert read_clip_folder(tmp_path / "b.wav").rows == [{"audio": str(tmp_path / "b.wav")}]
    with pytest.raises(AdaptError, match="one subfolder for each class"):
        read(tmp_path)


def test_a_table_of_paths_keeps_groups_and_leaves_its_test_rows_out(tmp_path):
    write_classes(tmp_path, count=2)
    lines = [
        "Recording;Emotion;Speaker;Split",
        "low\\0.wav;low;ann;train",
        f"{tmp_path}/high/0.wav;high;bo;train",
        "low/1.wav;low;cy;test",
    ]
    (tmp_path / "clips.csv").write_text("\n".join(lines))
    examples = read(tmp_path / "clips.csv", group_column="speaker")
    assert examples.rows == [
        {"audio": str(tmp_path / "low/0.wav"), "label": "low", "group": "ann"},
        {"audio": str(tmp_path / "high/0.wav"), "label": "high", "group": "bo"},
    ]


def test_missing_clips_are_named_with_their_lines(tmp_path):
    (tmp_path / "clips.csv").write_text("file,label\ngone.wav,a\n,b\n")
    with pytest.raises(AdaptError, match=r"line 2: .*gone.wav does not exist\n  line 3 has no clip"):
        read(tmp_path / "clips.csv")


def test_datasets_of_bytes_paths_and_arrays_give_the_same_sound(tmp_path):
    wave = tone(rate=8000)
    path = write(tmp_path / "clip.wav", wave, 8000, subtype="FLOAT")
    stored = Dataset.from_dict(
        {"audio": [{"bytes": path.read_bytes(), "path": "x.wav"}, {"bytes": None, "path": str(path)}], "label": [1, 0]}
    )
    stored = stored.cast_column("audio", Audio(decode=False)).cast_column("label", ClassLabel(names=["no", "yes"]))
    arrays = [
        {"array": array, "sampling_rate": 8000} for array in (wave, np.stack([wave] * 2), np.stack([wave] * 2, 1))
    ]
    examples = read(stored)
    assert examples.column("label") == ["yes", "no"]
    assert examples.originals[0]["audio"] == "x.wav"
    for clip in examples.column("audio") + read([{"audio": one, "label": "a"} for one in arrays]).column("audio"):
        np.testing.assert_allclose(load_clip(clip, RATE), load_clip(str(path), RATE), atol=1e-6)
    with pytest.raises(AdaptError, match="sampling_rate"):
        read([{"audio": {"array": wave}, "label": "a"}])


@pytest.mark.parametrize(
    ("row", "options", "task"),
    [
        ({"file": "a.wav"}, {}, "speech"),
        ({"file": "a.wav", "text": "hello"}, {}, "speech"),
        ({"file": "a.wav", "text": "hello"}, {"text_column": "text"}, "text"),
        ({"file": "a.txt", "text": "hello"}, {}, "text"),
    ],
)
def test_the_task_follows_from_the_columns(row, options, task):
    table = load_splits([{**row, "label": label} for label in "ab"], DataOptions())["train"]
    assert reader_of(table, DataOptions(**options)).name == task
