import json
import random

import pytest

import adapt_hf
from adapt_hf import AdaptError
from adapt_hf.data.examples import Examples
from adapt_hf.data.text.synonyms import swap_synonyms, wordnet


def examples(*rows):
    return Examples(
        "rows.csv", list(rows), [""] * len(rows), [{}] * len(rows), columns={name: name for name in rows[0]}
    )


def test_the_database_is_read_without_names_markers_or_stop_words(wordnet_folder):
    synonyms = wordnet()
    assert synonyms["invoice"] == ["account statement", "bill"]
    assert (synonyms["late"], synonyms["today"], len(synonyms["reset"])) == (["tardy"], ["nowadays"], 16)
    assert not {"locked", "william", "please", "td"} & synonyms.keys()


def test_only_whole_common_words_change(wordnet_folder):
    row = {"text": "Parcel  late, price's non-price; ask Price!", "text_pair": "the price", "label": "late"}
    swapped, share = swap_synonyms(examples(row), 1)
    assert swapped.rows == [
        {"text": "Package  tardy, price's non-price; ask Price!", "text_pair": "the cost", "label": "late"}
    ]
    assert share == 3 / 8
    assert row["text_pair"] == "the price"


def test_short_texts_lose_the_share_asked_for_whatever_their_order(wordnet_folder):
    rng = random.Random(0)
    rows = [{"text": " ".join([*rng.choices(["parcel", "late", "price"], k=3), str(n)])} for n in range(1000)]
    swapped, share = swap_synonyms(examples(*rows))
    changed = sum(
        a != b
        for old, new in zip(rows, swapped.rows, strict=True)
        for a, b in zip(old["text"].split(), new["text"].split(), strict=True)
    )
    assert share == changed / 4000 == pytest.approx(0.1, abs=0.01)
    assert swap_synonyms(examples(*rows[::-1]))[0].rows == swapped.rows[::-1]


@pytest.mark.parametrize(
    ("row", "share", "named"),
    [
        ({"text": "لم يصل الطرد"}, 0.5, "only English"),
        ({"tokens": ["late"]}, 0.5, "has neither"),
        ({"audio": "a.wav"}, 0.5, "has neither"),
        ({"text": "late"}, 10, "at most 1"),
    ],
)
def test_a_test_that_would_change_nothing_is_refused(wordnet_folder, row, share, named):
    with pytest.raises(AdaptError, match=named):
        swap_synonyms(examples(row), share)


def test_evaluate_scores_the_swapped_rows(cli, tickets, encoder, wordnet_folder, tmp_path, monkeypatch):
    model = tmp_path / "model"
    clean = adapt_hf.fit(tickets, model, eval=tickets, model=encoder, max_steps=2, allow_seen=True).metrics
    scores = json.loads(
        cli("evaluate", model, tickets, "--perturb", "synonyms", "--perturb-share", 1, "--json", "--allow-seen").out
    )
    assert scores["words_swapped"] > 0.1
    assert scores["rows"] == clean["rows"]
    assert scores["ece"] != pytest.approx(clean["ece"], abs=1e-4)
    assert "goes with it" in cli("evaluate", model, tickets, "--perturb-share", 1).err
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    missing = cli("evaluate", model, tickets, "--perturb", "synonyms", "--allow-seen")
    assert missing.status == 2
    assert "apt-get install wordnet-base" in missing.err
