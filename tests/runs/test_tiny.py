"""`--preset tiny`: a model without layers that learns from a teacher, and is otherwise like any other."""

import json
import random

import pytest
import torch
from transformers import AutoModel, AutoTokenizer, pipeline

import adapt_hf
from adapt_hf import AdaptError, fit
from adapt_hf.recipes import tiny as recipe
from adapt_hf.recipes.encoders import ENCODERS
from adapt_hf.runs.fitting.teacher import Teacher
from adapt_hf.runtime import word_cache
from adapt_hf.tasks.text import word_cache_of
from tests import tiny
from tests.release.test_stored_runs import stopped

from .conftest import write_csv

POOL = [{"text": row["text"]} for row in tiny.rows(260, seed=1)]
TEST = tiny.rows(60, seed=2)
ODD_TEXTS = ["", "  two  spaces ", "tab\tand\nline", "İstanbul ́x 日本語 🙂", "[SEP] card", "parcel " * 700]


@pytest.fixture(scope="module")
def teacher(tmp_path_factory, encoder):
    """A random BERT would take long to become a good one."""
    folder = tmp_path_factory.mktemp("teacher")
    fit(tiny.rows(90, seed=3), folder, preset="tiny", model=encoder, max_steps=30, calibrate=False)
    return folder


@pytest.fixture(scope="module")
def small(tmp_path_factory, encoder, teacher):
    folder = tmp_path_factory.mktemp("small")
    fit(tiny.rows(6), folder, preset="tiny", model=encoder, unlabelled=POOL, teacher=teacher, max_steps=40)
    return folder


def taught_by(answer, monkeypatch, teacher, encoder, rows, pool, **options):
    """A tiny model whose teacher gives each text these probabilities."""

    def answers(_, examples):
        scores = map(answer, examples.texts)
        return [{"label": max(own, key=own.get), "score": max(own.values()), "scores": own} for own in scores]

    monkeypatch.setattr(Teacher, "answer", answers)
    return fit(rows, preset="tiny", model=encoder, unlabelled=pool, teacher=teacher, max_steps=60, **options)


def test_the_default_model_teaches_and_the_command_says_what_was_lost(cli, tickets, encoder, tmp_path, monkeypatch):
    teacher = tiny.save_encoder(tmp_path / "larger", num_hidden_layers=3)
    monkeypatch.setitem(ENCODERS["text"], "fast", (encoder, encoder))
    monkeypatch.setitem(ENCODERS["text"], "balanced", (teacher, teacher))
    asked, answer = [], Teacher.answer
    monkeypatch.setattr(Teacher, "answer", lambda self, rows: asked.append(self.own) or answer(self, rows))
    pool = write_csv(tmp_path / "pool.csv", POOL)
    done = cli("train", tickets, "--unlabelled", pool, "--preset", "tiny", "--output", tmp_path / "small")
    assert done.status == 0 and [run.model.config.encoder_config.num_hidden_layers for run in asked] == [3]
    agreement = adapt_hf.load(tmp_path / "small").record.agreement
    assert f"agrees with its teacher on {agreement['share']:.0%} of {agreement['rows']} unlabelled rows" in done.out
    assert "rows a second" in done.out and "has no layers" in (tmp_path / "small/README.md").read_text()


def test_it_learns_words_from_the_pool_that_no_labelled_row_has(small, encoder, caplog):
    alone = fit(tiny.rows(6), preset="tiny", model=encoder, max_steps=40, calibrate=False)
    assert "--unlabelled" in caplog.text
    assert adapt_hf.load(small).evaluate(TEST)["accuracy"] >= max(0.95, alone.evaluate(TEST)["accuracy"] + 0.05)


def test_it_learns_probabilities_and_word_order(monkeypatch, teacher, encoder):
    def answer(text):
        first = 0.8 if "card late" in text else 0.2
        return {"billing": first, "delivery": 1 - first, "login": 0.0}

    rng = random.Random(0)
    ends = [rng.choice(["card late", "late card"]) for _ in range(300)]
    pool = [{"text": " ".join([*rng.choices(tiny.FILLERS, k=rng.randint(2, 5)), end])} for end in ends]
    run = taught_by(answer, monkeypatch, teacher, encoder, tiny.rows(3), pool, calibrate=False)
    found = [one["scores"]["billing"] for one in run.predict(["my help card late", "my help late card"])]
    assert found == pytest.approx([0.8, 0.2], abs=0.12) and run.record.agreement["share"] == 1


def test_agreement_is_of_rows_that_it_did_not_learn_from(monkeypatch, teacher, encoder):
    def answer(text):
        chosen = random.Random(text).choice(list(tiny.TOPICS))
        return {name: float(name == chosen) for name in tiny.TOPICS}

    run = taught_by(answer, monkeypatch, teacher, encoder, tiny.rows(3), POOL)
    on_all = [answer(one["input"]["text"])[one["label"]] for one in run.predict(POOL)]
    assert run.record.agreement["share"] < 0.6 < sum(on_all) / len(on_all)


def test_several_labels(encoder):
    def both(seed, count):
        pairs = zip(tiny.rows(count, seed), random.Random(seed).sample(tiny.rows(count, seed + 1), count), strict=True)
        return [{"text": f"{a['text']} {b['text']}", "labels": sorted({a["label"], b["label"]})} for a, b in pairs]

    teacher = fit(both(0, 90), preset="tiny", model=encoder, max_steps=40, calibrate=False)
    pool = [{"text": row["text"]} for row in both(2, 220)]
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(Teacher, "answer", lambda _, rows: teacher.answer(rows))
        run = fit(both(4, 8), preset="tiny", model=encoder, unlabelled=pool, teacher=encoder, max_steps=40)
    assert run.evaluate(both(6, 60))["micro_f1"] > 0.85 and run.record.agreement["share"] > 0.6


def test_transformers_gives_the_same_answers_whatever_the_batch(small):
    texts = [row["text"] for row in TEST[:8]] + ODD_TEXTS[1:]
    ours = adapt_hf.load(small).predict(texts)
    for own, theirs in zip(ours, pipeline("text-classification", str(small), top_k=None)(texts), strict=True):
        assert own["scores"] == pytest.approx({one["label"]: one["score"] for one in theirs}, abs=1e-4)
    assert ours[-3]["familiarity"] < 0.3 < max(one["familiarity"] for one in ours[:8])
    tokenizer, vectors = AutoTokenizer.from_pretrained(small), AutoModel.from_pretrained(small)
    sides = [tokenizer(texts[:4], padding=True, padding_side=side, return_tensors="pt") for side in ("left", "right")]
    torch.testing.assert_close(*(vectors(**batch).pooler_output for batch in sides))
    assert json.loads((small / "config.json").read_text())["format_version"] == 3


def test_cached_words_are_the_tokenizers_own_tokens(monkeypatch):
    monkeypatch.setattr(word_cache, "MOST_BYTES", 2000)
    rng, tokenizer = random.Random(0), tiny.tokenizer()
    texts = ODD_TEXTS + ["".join(rng.choices([*"ab ,\té", "card", " "], k=rng.randint(0, 40))) for _ in range(200)]
    cache, found = word_cache_of(tokenizer), {}
    for indices, batch in cache.batches(texts, 20):
        rows = zip(indices, batch["input_ids"], batch["attention_mask"], strict=True)
        found |= {index: ids[mask == 1].tolist() for index, ids, mask in rows}
    assert [found[n] for n in range(len(texts))] == tokenizer(texts, truncation=True, max_length=20)["input_ids"]
    assert len(cache) < 20


def test_of_a_large_vocabulary_the_rows_tokens_and_their_like_are_kept(encoder, monkeypatch):
    monkeypatch.setattr(recipe, "MOST_TOKENS", 45)
    run = fit(tiny.rows(), preset="tiny", model=encoder, max_steps=20, calibrate=False)
    kept = {token for token, row in zip(tiny.VOCABULARY, run.model.base_model.token_rows, strict=True) if row}
    assert len(kept) == 45 and kept >= {"invoice", "parcel", "a", "e"} and not kept & {"7", "%"}
    assert [one["label"] for one in run.predict(["7 % invoice refund", "% 7 parcel courier"])] == [
        "billing",
        "delivery",
    ]


def test_a_stopped_run_resumes_to_the_same_model(small, encoder, teacher, tmp_path):
    def work():
        options = {"unlabelled": POOL, "teacher": teacher, "max_steps": 40, "resume": True}
        return fit(tiny.rows(6), tmp_path, preset="tiny", model=encoder, **options)

    stopped(work, lambda args, state: state.global_step == 7)
    torch.testing.assert_close(work().model.state_dict(), adapt_hf.load(small).model.state_dict())


def test_review_and_going_on(small, encoder, tmp_path):
    found = adapt_hf.review(tiny.rows(30), tmp_path, preset="tiny", model=encoder, folds=2, max_steps=20)
    assert found["scores"]["accuracy"] > 0.7
    new = [{"text": f"{word} 1 2 3", "label": "numbers"} for word in tiny.FILLERS]
    grown = fit(new, model=small, add_classes=True, max_steps=20)
    assert grown.predict(["my 3 2 1"])[0]["label"] == "numbers" and grown.evaluate(TEST)["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (tiny.rows(pairs=True), {}, "not for sentence pairs"),
        ([row | {"label": n / 7} for n, row in enumerate(tiny.rows())], {}, "not for regression"),
        ([{"tokens": ["my", "card"], "tags": ["O", f"B-{name}"]} for name in "AB"], {}, "not for entities"),
        (tiny.rows(), {"method": "ciaug"}, "no method but auto"),
        (tiny.rows(), {"pooling": "cls"}, "no use for pooling"),
    ],
)
def test_refusals_come_before_any_download(rows, options, message, monkeypatch):
    monkeypatch.delattr("adapt_hf.runs.fitting.preflight.open_base")
    with pytest.raises(AdaptError, match=message):
        fit(rows, preset="tiny", **options)


def test_a_trained_model_is_sent_to_teach(trained):
    with pytest.raises(AdaptError, match="Give it as --teacher"):
        fit(tiny.rows(), preset="tiny", model=trained)


def test_its_export_gives_its_answers(small, tmp_path):
    adapt_hf.export(small, tmp_path, int8=True)
    texts = [row["text"] for row in TEST] + ODD_TEXTS
    shipped = adapt_hf.load(tmp_path)
    for own, theirs in zip(adapt_hf.load(small).predict(texts), shipped.model.predict(texts), strict=True):
        assert theirs["scores"] == pytest.approx(own["scores"], abs=0.03)
    assert "invoice" in shipped.model.words


def test_names_and_a_pool_are_enough(encoder, monkeypatch):
    monkeypatch.setitem(ENCODERS["text"], "balanced", (encoder, encoder))
    run = fit(labels="invoice,parcel", unlabelled=POOL, preset="tiny", model=encoder, max_steps=20)
    assert [one["label"] for one in run.predict(["invoice", "parcel"])] == ["invoice", "parcel"]
    assert run.record.rows == 0 and run.record.agreement["rows"] > 0


def test_a_teacher_that_fails_its_exam_ends_the_run(teacher, encoder):
    wrong = [row | {"label": ("login", "billing")[n % 2]} for n, row in enumerate(tiny.rows(18))]
    with pytest.raises(AdaptError, match="No teacher passed"):
        fit(wrong, preset="tiny", model=encoder, unlabelled=POOL, teacher=teacher)


def test_under_a_trained_teacher_it_does_not_claim_to_be_calibrated(teacher, encoder, caplog):
    run = fit(tiny.rows(6), preset="tiny", model=encoder, unlabelled=POOL, teacher=teacher, max_steps=1, calibrate=True)
    assert not run.record.settings["calibrate"] and "not calibrated" in caplog.text


@pytest.mark.parametrize(("renames", "taught"), [("login=account", 60), ("login=billing", 60), ("login=", 40)])
def test_a_trained_teacher_follows_the_renames(teacher, encoder, renames, taught):
    pool, options = [row["text"] for row in TEST], {"model": encoder, "teacher": teacher, "rename_labels": renames}
    record = fit(tiny.rows(12), preset="tiny", unlabelled=pool, max_steps=1, **options).record
    assert record.teachers[0]["exam"]["value"] == 1 and record.model_labelled_rows == pytest.approx(taught, abs=2)
    offered = adapt_hf.suggest(pool, labelled=tiny.rows(12), rows=4, **options)[:4]
    assert len(offered) == 4 and not any("login" in row.values() for row in offered)


def test_trainer_has_no_special_tokens_to_warn_of(encoder, monkeypatch):
    warnings = []
    monkeypatch.setattr("transformers.trainer_utils.logger.warning", warnings.append)
    fit(tiny.rows(6), preset="tiny", model=encoder, max_steps=1, calibrate=False)
    assert not warnings
