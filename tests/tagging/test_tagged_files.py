import json
import random

import pytest
from datasets import ClassLabel, Dataset, Features, List, Value

from adapt_hf import AdaptError
from adapt_hf.data.entities.spans import tag_words
from adapt_hf.data.formats.conll import looks_like_conll
from adapt_hf.data.sources import stream_inputs
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.runtime.schemes import Entity, entities_of, tags_of
from adapt_hf.runtime.words import word_offsets
from tests.tagging.sentences import random_entities

CLEAN = [
    {"tokens": ["Ada", "Lind", "saw", "Oslo"], "tags": ["B-PER", "I-PER", "O", "B-LOC"]},
    {"tokens": ["#", "Bergen", "Oslo"], "tags": ["O", "B-LOC", "B-LOC"]},
]
TEXTS = [("Ada Lind saw Oslo", [(0, 8, "PER"), (13, 17, "LOC")]), ("# Bergen Oslo", [(9, 13, "LOC"), (2, 8, "LOC")])]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def studio(spans):
    return [{"result": [{"value": {"start": a, "end": b, "labels": [label]}} for a, b, label in spans]}]


FILES = {
    "iob2.conll": "Ada\tB-PER\nLind\tI-PER\nsaw\tO\nOslo\tB-LOC\n\t\n#\tO\nBergen\tB-LOC\nOslo\tB-LOC\n",
    "bioes.txt": "Ada B-PER\r\nLind  E-PER \r\nsaw O\r\nOslo S-LOC\r\n\r\n\r\n# O\r\nBergen S-LOC\r\nOslo S-LOC",
    "bilou.bio": "# id = 1\nAda b-PER\nLind l-PER\nsaw o\nOslo U-LOC\n\n# id = 2\n# O\nBergen U-LOC\nOslo U-loc\n",
    "eng.train": (
        "-DOCSTART- -X- O O\n\nAda NNP I-NP I-PER\nLind NNP I-NP I-PER\nsaw VBD I-VP O\nOslo NNP I-NP I-LOC\n\n"
        "# SYM O O\nBergen NNP I-NP I-LOC\nOslo NNP I-NP B-LOC\n"
    ),
    "nested.tsv": (
        "#\tsource\t[2009]\n1\tAda\tB-PER\tO\n2\tLind\tI-PER\tB-ORG\n3\tsaw\tO\tO\n4\tOslo\tB-LOC\tO\n\n"
        "#\tsource\t[2010]\n1\t#\tO\tO\n2\tBergen\tB-LOC\tO\n3\tOslo\tB-LOC\tO\n"
    ),
    "ids.tsv": (
        "id\tword\ttag\n7\tAda\tB-PER\n7\tLind\tI-PER\n7\tsaw\tO\n7\tOslo\tB-LOC\n"
        "8\t#\tO\n8\tBergen\tB-LOC\n8\tOslo\tB-LOC"
    ),
    "words.csv": (
        "Sentence #,Word,Tag\nS1,Ada,B-PER\n,Lind,I-PER\n,saw,O\n,Oslo,B-LOC\nS2,#,O\n,Bergen,B-LOC\n,Oslo,B-LOC\n"
    ),
    "pandas.csv": "tokens,ner_tags\n" + "".join(f'"{row["tokens"]}","{row["tags"]}"\n' for row in CLEAN),
    "spaced.csv": "text,labels\n" + "".join(f"{' '.join(row['tokens'])},{' '.join(row['tags'])}\n" for row in CLEAN),
    "tokens.jsonl": jsonl(CLEAN),
    "both.jsonl": jsonl(row | {"text": text, "spans": spans} for row, (text, spans) in zip(CLEAN, TEXTS, strict=True)),
    "doccano.jsonl": jsonl({"text": text, "label": spans} for text, spans in TEXTS),
    "offsets.jsonl": jsonl(
        {"text": text, "entities": [{"start_offset": a, "end_offset": b, "label": label} for a, b, label in spans]}
        for text, spans in TEXTS
    ),
    "prodigy.jsonl": jsonl(
        {
            "text": text,
            "tokens": [{"text": word} for word in text.split()],
            "spans": [{"start": a, "end": b, "label": label} for a, b, label in spans],
            "answer": "accept" if spans else "reject",
        }
        for text, spans in [*TEXTS, ("Bad row", [])]
    ),
    "studio.json": json.dumps(
        [{"data": {"text": text}, "annotations": studio(spans) if spans else []} for text, spans in [*TEXTS, ("x", [])]]
    ),
}


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode())
    splits = read_splits(tmp_path / name, DataOptions(**options))
    assert splits.reader.name == "tagging"
    return splits.train


@pytest.mark.parametrize("name", FILES)
def test_every_form_reads_as_the_same_rows(tmp_path, name):
    examples = read(tmp_path, name, FILES[name])
    assert examples.rows == CLEAN
    assert examples.labels == ["LOC", "PER"]


def test_class_label_tags_are_named():
    names = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    rows = [{"tokens": row["tokens"], "ner_tags": list(map(names.index, row["tags"]))} for row in CLEAN]
    features = Features({"tokens": List(Value("string")), "ner_tags": List(ClassLabel(names=names))})
    assert read_splits(Dataset.from_list(rows, features), DataOptions()).train.rows == CLEAN


def test_another_tag_column_is_offered_and_can_be_chosen(tmp_path, caplog):
    read(tmp_path, "nested.tsv", FILES["nested.tsv"])
    assert "--label-column 3" in caplog.text
    assert read(tmp_path, "nested.tsv", FILES["nested.tsv"], label_column="3").labels == ["ORG"]


def test_groups_are_kept(tmp_path):
    content = jsonl(row | {"author": name} for row, name in zip(CLEAN, "ab", strict=True))
    assert read(tmp_path, "a.jsonl", content, group_column="author").column("group") == ["a", "b"]


@pytest.mark.parametrize(
    "lines",
    [
        ["gj04\t1\t\tThe pond froze solid.", "gj04\t0\t*\tThey drank the pub."],
        ["name\tblood", "ada\tO", "bo\tO", "cy\tA"],
        ["please write to me\tE-mail", "turn the car round\tU-turn"],
        ["Plan B", "", "It is late and I am tired", "Good night"],
        jsonl(CLEAN).splitlines(),
        [],
    ],
)
def test_other_files_are_not_taken_for_conll(lines):
    assert not looks_like_conll(lines)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"tokens": ["to", "Oslo"], "tags": ["O"]}, "2 tokens and 1 tag"),
        ({"tokens": ["Oslo"], "tags": ["LOC"]}, "'LOC', on 'Oslo', is not a tag"),
        ({"tokens": ["Oslo"], "tags": ["B-"]}, "is not a tag"),
        ({"tokens": ["Oslo"], "tags": [None]}, "is not a tag"),
        ({"tokens": ["Oslo"], "tags": [3]}, "ClassLabel"),
        ({"text": "Bank of Oslo", "spans": [[0, 12, "ORG"], [8, 12, "LOC"]]}, "overlap"),
        ({"text": "Oslo", "spans": [[0, 9, "LOC"]]}, "leaves the text"),
        ({"text": "to  Oslo", "spans": [[2, 3, "LOC"]]}, "holds no word"),
        ({"text": "Oslo", "spans": [[0, 4]]}, "is not a span"),
        ({"text": "🙂 Oslo x", "spans": [{"start": 3, "end": 7, "label": "LOC", "text": "Oslo"}]}, "code points"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, second, cause):
    first = CLEAN[0] if "tokens" in second else {"text": TEXTS[0][0], "spans": TEXTS[0][1]}
    with pytest.raises(AdaptError, match=rf"bad\.jsonl, line 2: .*{cause}"):
        read(tmp_path, "bad.jsonl", jsonl([first, second]))


@pytest.mark.parametrize("line", ["Oslo\tX-LOC", "Oslo\tLOC", "Oslo", "#oslo\tB_LOC", "New\tYork\tB-LOC"])
def test_a_bad_conll_line_is_named(tmp_path, line):
    with pytest.raises(AdaptError, match=r"bad\.conll, line 5: "):
        read(tmp_path, "bad.conll", f"Ada\tB-PER\nran\tO\n\nto\tO\n{line}\n")


def test_a_missing_tag_is_named_in_a_file_of_one_sentence(tmp_path):
    with pytest.raises(AdaptError, match=r"bad\.conll, line 2: "):
        read(tmp_path, "bad.conll", "Ada B-PER\nran\n")


def test_classes_are_not_taken_for_tags(tmp_path, caplog):
    with pytest.raises(AdaptError, match="'label' holds no tags"):
        read(tmp_path, "a.csv", "text,label\nit is late,delivery\n", task="tagging")
    read(tmp_path, "a.jsonl", jsonl([{"text": "to Oslo", "intent": "travel", "entities": [[3, 7, "LOC"]]}]))
    assert "To classify by 'intent', use --task text" in caplog.text
    rows = [{"text": "a b", "tokens": ["a", "b"], "label": label} for label in "xy"]
    assert read_splits(rows, DataOptions()).reader.name == "text"


def test_spans_off_word_boundaries_are_reported_and_kept(tmp_path, caplog):
    row = {
        "text": "Oslo's mayor saw OsloBergen",
        "spans": [[0, 3, "LOC"], [6, 12, "JOB"], [17, 21, "LOC"], [21, 27, "LOC"]],
    }
    (found,) = read(tmp_path, "a.jsonl", jsonl([row])).rows
    assert found["tokens"] == ["Oslo", "'", "s", "mayor", "saw", "Oslo", "Bergen"]
    assert found["tags"] == ["B-LOC", "O", "O", "B-JOB", "O", "B-LOC", "B-LOC"]
    assert "4 spans not on word boundaries" in caplog.text
    assert "'Osl' (LOC, 0 to 3) on line 1" in caplog.text


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "BIOES", "BILOU"])
def test_conversions_keep_every_entity(scheme):
    rng = random.Random(0)
    single, last = {"BIOES": "SE", "BILOU": "UL"}.get(scheme, "BI")
    for _ in range(300):
        length = rng.randint(0, 12)
        entities, tags = random_entities(rng, length), ["O"] * length
        for start, end, label in entities:
            prefixes = [single] if end - start == 1 else ["B", *"I" * (end - start - 2), last]
            if scheme == "IOB1" and not (start and tags[start - 1][2:] == label):
                prefixes[0] = "I"
            tags[start:end] = [f"{prefix}-{label}" for prefix in prefixes]
        assert entities_of(tags) == entities == entities_of(tags_of(entities, length))


def test_words_hold_whole_characters():
    text = "  Zoe\u0308's 👩‍👩‍👧🇳🇴 नमस्ते 東京へ\u00a0ไม่ x2"
    words = [text[start:end] for start, end in word_offsets(text)]
    assert words == ["Zoe\u0308", "'", "s", "👩‍👩‍👧", "🇳🇴", "नमस्ते", "東", "京", "へ", "ไ", "ม่", "x2"]


def test_spans_round_trip_through_words():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices(["ab", "e\u0301", " ", "\n", "👍🏽", "東", "ก", "-", "٣"], k=rng.randint(0, 25)))
        offsets = word_offsets(text)
        assert "".join(text[start:end] for start, end in offsets) == "".join(text.split())
        entities = random_entities(rng, len(offsets))
        spans = [Entity(offsets[start][0], offsets[end - 1][1], label) for start, end, label in entities]
        words, tags, inexact = tag_words(text, spans, "here")
        assert (len(words), entities_of(tags), inexact) == (len(offsets), entities, [])


@pytest.mark.parametrize("options", [{}, {"label_column": "spans"}])
def test_spans_under_two_names_are_never_taken_for_no_spans(tmp_path, options):
    content = jsonl({"text": text, name: spans} for (text, spans), name in zip(TEXTS, ["spans", "ents"], strict=True))
    with pytest.raises(AdaptError, match="line 2: the spans are under 'ents'"):
        read(tmp_path, "joined.jsonl", content, **options)


def test_a_second_column_of_spans_is_offered(tmp_path, caplog):
    content = jsonl({"text": text, "spans": spans, "entities": spans[:1]} for text, spans in TEXTS)
    assert read(tmp_path, "two.jsonl", content).rows == CLEAN
    assert "--label-column entities" in caplog.text


def test_a_conll_file_without_tags_gives_sentences_to_predict(tmp_path):
    (tmp_path / "words.conll").write_text("\n\n".join("\n".join(row["tokens"]) for row in CLEAN))
    (table,) = stream_inputs(tmp_path / "words.conll", DataOptions())
    assert table.rows == [{"tokens": row["tokens"]} for row in CLEAN]
