import random
import string
from collections import Counter
from dataclasses import replace

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from transformers import BertTokenizer, PreTrainedTokenizerFast

from adapt_hf.data.audit import audit, unreadable_text
from adapt_hf.data.examples import Examples
from adapt_hf.data.sampling import held_indices, sample_shots
from adapt_hf.data.splits import read_splits
from adapt_hf.data.table import DataOptions
from adapt_hf.errors import AdaptError
from tests import tiny


def hold_out(data, *settings):
    held = held_indices(data, *settings)
    return data.without(held), data.select(held)


def examples(rows, labels=()):
    return Examples("a.csv", rows, [f"line {n + 2}" for n in range(len(rows))], rows, list(labels))


def of_sizes(sizes):
    labels = [name for name, size in sizes.items() for _ in range(size)]
    return examples([{"text": f"text {n}", "label": label} for n, label in enumerate(labels)], sizes)


def keys(data):
    return [label if isinstance(label, list) else [label] for label in data.column("label")]


def counts(data):
    return Counter(name for names in keys(data) for name in names)


def test_shots_are_exact_seeded_and_nested(caplog):
    data = of_sizes({"a": 30, "b": 10, "c": 2})
    sample = sample_shots(data, 4, 0, keys(data))
    assert counts(sample) == {"a": 4, "b": 4, "c": 2}
    assert "'c' (2)" in caplog.text
    assert sample == sample_shots(data, 4, 0, keys(data)) != sample_shots(data, 4, 1, keys(data))
    assert set(sample.places) < set(sample_shots(data, 8, 0, keys(data)).places)
    assert len(sample_shots(data, 5, 0, [[]] * len(data))) == 5


@pytest.mark.parametrize("seed", range(20))
def test_rows_with_several_classes_cover_each(seed):
    rng = random.Random(seed)
    data = examples([{"text": str(n), "label": rng.sample("abcdef", rng.randint(0, 3))} for n in range(100)])
    sample = sample_shots(data, 5, seed, keys(data))
    assert min(counts(sample)[name] for name in "abcdef") >= 5
    assert len(sample) < 30
    _, held = hold_out(data, 0.25, seed, keys(data))
    assert (len(held), set(counts(held))) == (25, set("abcdef"))


@pytest.mark.parametrize("seed", range(30))
def test_hold_out_is_a_stratified_partition(seed):
    rng = random.Random(seed)
    sizes = {name: rng.choice([1, 2, 5, 16, 40]) for name in "abcdef"} | {"g": 20}
    data, share = of_sizes(sizes), rng.choice([0.1, 0.2, 0.3])
    train, held = hold_out(data, share, seed, keys(data))
    assert sorted(train.places + held.places) == sorted(data.places)
    assert abs(len(held) - share * len(data)) <= 0.5
    assert set(counts(train)) == set(sizes)
    assert all(abs(counts(held)[name] - share * size) < 2 for name, size in sizes.items())
    assert held == hold_out(data, share, seed, keys(data))[1]


def test_many_small_classes_still_give_the_share():
    data = of_sizes({str(n): 2 for n in range(50)})
    first, second = (hold_out(data, 0.2, seed, keys(data))[1] for seed in (0, 1))
    assert len(first) == len(counts(first)) == 20
    assert counts(first) != counts(second)


@pytest.mark.parametrize("seed", range(30))
def test_groups_and_equal_inputs_stay_on_one_side(seed):
    rng = random.Random(seed)
    rows = [{"text": f"Text {n}", "label": rng.choice("abc"), "group": str(rng.randrange(20))} for n in range(100)]
    rows += [row | {"text": row["text"].upper() + " ", "group": None} for row in rng.sample(rows, 30)]
    data = examples(rows)
    train, held = hold_out(data, 0.2, seed, keys(data))
    assert set(train.column("group")) & set(held.column("group")) <= {None}
    assert not {text.lower().strip() for text in train.column("text")} & {
        text.lower().strip() for text in held.column("text")
    }
    assert 20 <= len(held) <= 32


def test_two_large_groups_are_divided_with_a_notice(caplog):
    data = examples([{"text": str(n), "label": "ab"[n % 2], "group": str(n // 10)} for n in range(20)])
    assert len(hold_out(data, 0.1, 0, keys(data))[1]) == 10
    assert "held out 10 rows and not 2" in caplog.text


def test_impossible_samples_are_refused():
    data = of_sizes({"a": 1, "b": 1})
    with pytest.raises(AdaptError, match="--eval"):
        hold_out(data, 0.5, 0, keys(data))


def test_each_fault_is_counted_and_shown():
    cells = [("Lost", "late"), ("lost ", "late"), ("Slow", "late"), ("Slow", "late."), ("Gone", "late")]
    train = examples([{"text": text, "label": label, "group": "ann"} for text, label in cells], ["late", "late."])
    evaluation = examples([{"text": "GONE", "label": "late", "group": "bo"}, {"text": "New", "group": "ann"}])
    duplicates, conflicts, rare, leaks, groups = audit(train, evaluation, keys(train))
    assert "1 duplicate row" in duplicates and "line 3 repeats line 2" in duplicates
    assert "'Slow' (line 4 has 'late', line 5 has 'late.')" in conflicts
    assert "'late.' (1; is it 'late'?)" in rare
    assert "1 of 2" in leaks and "'GONE' (line 2; line 6 in training)" in leaks
    assert "1 group" in groups and "'ann'" in groups


def test_pairs_tokens_and_clips_are_compared_by_content(save):
    assert audit(examples([{"text": "a", "text_pair": pair, "label": "x"} for pair in "bc"]), None, [[], []]) == []
    tagged = examples([{"tokens": ["Ada"], "tags": [tag]} for tag in ("B-PER", "O")])
    assert "1 input with conflicting labels" in audit(tagged, None, [[], []])[0]
    clips = [str(save("a.wav", b"one")), str(save("b.wav", b"two")), {"bytes": b"one", "path": None}]
    (warning,) = audit(examples([{"audio": clip, "label": "x"} for clip in clips]), None, [[]] * 3)
    assert "line 4 repeats line 2" in warning


def test_text_that_the_tokenizer_cannot_read():
    letters = string.ascii_lowercase + "гдемояпсылка"
    pieces = ["[UNK]", "where", "is", "my", "parcel", *"我的包裹在哪里呢", *letters, *(f"##{c}" for c in letters)]
    backend = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(pieces)}, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]")
    assert unreadable_text(["Where is my parcel", "我的包裹在哪里呢", ""], tokenizer) is None
    assert "unknown tokens" in unreadable_text(["Πού είναι το δέμα"], tokenizer)
    assert "single characters" in unreadable_text(["Где моя посылка"], tokenizer)


@pytest.mark.parametrize(
    ("known", "text", "warned"),
    [
        ([], "haben wir die rechnung bezahlt", True),
        ([], "although everybody thought the parcel is late", False),
        (["haben", "rechnung", "bezahlt"], "haben wir die rechnung bezahlt", False),
    ],
)
def test_an_english_vocabulary_on_other_text_is_reported(known, text, warned):
    pieces = ["ha", "##ben", "wir", "die", "rech", "##nung", "be", "##zahlt"]
    words = [*tiny.VOCABULARY, "although", "everybody", "thought", "yesterday", *pieces, *known]
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    assert ("English vocabulary" in (unreadable_text([text] * 5, tokenizer) or "")) == warned


def test_an_unreadable_second_text_or_pool_is_warned_of():
    greek, tokenizer = [{"text": "Πού είναι το δέμα"}], tiny.tokenizer()
    pairs = read_splits([row | {"text_pair": greek[0]["text"]} for row in tiny.rows()], DataOptions())
    pooled = replace(read_splits(tiny.rows(), DataOptions()), pool=Examples("pool", greek, ["line 1"], greek))
    for splits in (pairs, pooled):
        assert "unknown tokens" in " ".join(splits.warnings(tokenizer))
