"""`train`, `review` and `suggest` with language models as teachers."""

import json
import signal
from collections import Counter

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from adapt_hf import AdaptError, fit, load, review, suggest
from adapt_hf.data.columns import GUESS
from adapt_hf.options import TEACHER_KEY
from adapt_hf.recipes import distillation as recipe
from adapt_hf.recipes.encoders import ENCODERS
from adapt_hf.runs.fitting import distillation
from adapt_hf.runs.fitting.teacher import Teacher
from adapt_hf.runs.teaching.asking import is_language_model, open_language_model
from adapt_hf.runs.teaching.prompt import Refused
from adapt_hf.runs.teaching.ridge import Fit, logits_without_labels
from adapt_hf.runs.teaching.seq2seq import Seq2SeqTeacher
from benchmarks.unlabelled.server import Response, serving
from tests import tiny
from tests.runs.conftest import write_csv
from tests.runs.test_resuming import assert_same_weights
from tests.tagging import sentences
from tests.teaching.conftest import LABELLED, PROMPT, TEXTS, examples, right, topic


@pytest.fixture(scope="module")
def quick(encoder):
    return {"model": encoder, "max_steps": 2, "use_cpu": True}


@pytest.fixture
def taught(monkeypatch):
    """The rows that got a teacher's labels."""
    seen, stock = [], distillation.joined
    monkeypatch.setattr(distillation, "joined", lambda *given: seen.extend(given[-1].rows) or stock(*given))
    return seen


def test_a_server_that_passes_labels_the_pool_and_the_card_says_so(cli, encoder, tmp_path, taught, monkeypatch):
    monkeypatch.setenv(TEACHER_KEY, "key-of-the-teacher")
    data, pool = write_csv(tmp_path / "a.csv", LABELLED), write_csv(tmp_path / "b.csv", [{"text": t} for t in TEXTS])
    with serving(right) as good, serving(lambda request: "login") as poor:
        flags = ["--model", encoder, "--max_steps", 2, "--instructions", "house rules", "--keep-checkpoints"]
        flags += ["--unlabelled", pool, "--output", tmp_path / "model", "--teacher", good.url, "--save_steps", 1]
        assert cli("train", data, *flags, "--teacher", poor.url).status == 2 and not good.requests
        done = cli("train", data, *flags)
    assert done.status == 0 and "Exam of simulated: accuracy 100% on 18" in done.err and "Exam of our own" in done.err
    assert len(good.requests) == len(LABELLED) + len(TEXTS) and "house rules" in str(good.requests[-1])
    assert len(taught) >= 0.9 * len(TEXTS) and all(row["label"] == topic(row["text"]) for row in taught)
    card = (tmp_path / "model/README.md").read_text()
    assert f"{len(taught)} model-labelled rows" in card and f"`simulated`, which answered {len(TEXTS)} rows" in card
    assert sum(load(tmp_path / "model").record.estimate[name] for name in ("rows", "trained_on")) == len(LABELLED)
    stored = done.err.encode() + b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"key-of-the" not in stored and b"house rules" not in stored and good.url.encode() not in stored


def test_a_teacher_that_fails_never_sees_the_pool_and_costs_nothing(quick, tmp_path):
    with serving(lambda request: "login") as server:
        run = fit(LABELLED, tmp_path / "taught", unlabelled=TEXTS, teacher=server.url, eval=tiny.rows(9, 7), **quick)
    assert not any(text in TEXTS for request in server.requests for text in request.texts)
    assert "unlabelled" not in (tmp_path / "taught/README.md").read_text() and load(tmp_path / "taught").record.scores
    assert run.metrics == fit(LABELLED, tmp_path / "alone", eval=tiny.rows(9, 7), **quick).metrics
    assert_same_weights(tmp_path / "taught", tmp_path / "alone")


def test_of_two_teachers_only_the_one_that_passed_is_asked_again(quick):
    with serving(right, ("good",)) as good, serving(lambda request: "login", ("poor",)) as poor:
        run = fit(LABELLED, unlabelled=TEXTS, teacher=[poor.url, good.url], **quick)
    assert len(poor.requests) == len(LABELLED) and [one["name"] for one in run.record.teachers] == [None, "good"]


def test_a_run_that_is_stopped_in_mid_pool_resumes_to_the_same_model(quick, tmp_path):
    def run(folder, **more):
        return fit(LABELLED, tmp_path / folder, unlabelled=TEXTS, teacher=server.url, **quick, **more)

    def stopping(request):
        if len(server.requests) == len(LABELLED) + 1:
            signal.raise_signal(signal.SIGINT)
        return right(request)

    with serving(stopping) as server:
        with pytest.raises(KeyboardInterrupt, match="--resume"):
            run("stopped")
        with pytest.raises(AdaptError, match="instructions was"):
            run("stopped", resume=True, instructions="Be strict.")
        run("stopped", resume=True)
        run("unbroken")
    assert len(server.requests) <= len(LABELLED) + len(TEXTS) + 1
    assert_same_weights(tmp_path / "stopped", tmp_path / "unbroken")


def test_a_wrong_key_is_found_before_any_training(quick, monkeypatch):
    monkeypatch.setattr(distillation, "train", None)
    with serving(lambda request: Response({}, 401)) as server, pytest.raises(AdaptError, match="wants a key"):
        fit(LABELLED, unlabelled=TEXTS, teacher=server.url, **quick)


def test_a_review_pays_for_each_row_once_and_says_where_they_go(quick, tmp_path, caplog):
    with serving(right) as server:
        review(LABELLED, tmp_path / "review", folds=2, unlabelled=TEXTS, teacher=server.url, calibrate=False, **quick)
    assert set(Counter(request.texts[0] for request in server.requests).values()) == {1}
    assert f"up to {len(TEXTS)} unlabelled rows go there" in caplog.text


def entities(request):
    text = f" {request.texts[0]} "
    found = {
        name: [" ".join(one) for one in own if f" {' '.join(one)} " in text] for name, own in sentences.NAMES.items()
    }
    return json.dumps(found | {"POST": [*found["POST"], "not in the text"]})


TASKS = {
    "pair": (lambda count, seed: tiny.rows(count, seed, pairs=True), right, list(tiny.TOPICS)),
    "multilabel": (
        lambda count, seed: [row | {"label": [row["label"]]} for row in tiny.rows(count, seed)],
        lambda request: json.dumps([right(request)]),
        list(tiny.TOPICS),
    ),
    "tagging": (sentences.rows, entities, list(sentences.NAMES)),
}


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("task", TASKS)
def test_each_task_is_taught_with_labelled_rows_or_from_names(task, labelled, quick, taught, caplog):
    make, answer, labels = TASKS[task]
    pool = [{key: value for key, value in row.items() if key not in ("label", "tags")} for row in make(20, 1)]
    with serving(answer) as server:
        data = make(18, 0) if labelled else None
        run = fit(data, labels=labels, task=task, unlabelled=pool, teacher=server.url, **quick)
    assert len(taught) > 12 and all(row in make(20, 1) for row in taught)
    assert ("response_format" in server.requests[0].body) == (task != "pair")
    assert ("is unchecked" in caplog.text) != labelled and len(run.predict(pool[:2])) == 2


@pytest.mark.parametrize(
    ("data", "options", "said"),
    [
        (LABELLED, {"instructions": "Be strict."}, "is for a language model"),
        ([row | {"label": n / 7} for n, row in enumerate(LABELLED)], {"teacher": True}, "the task is regression"),
        (None, {"labels": "PER,ORG", "task": "tagging"}, "with a --teacher"),
    ],
)
def test_what_a_language_model_cannot_do_is_refused(data, options, said, quick):
    with serving(right) as server, pytest.raises(AdaptError, match=said):
        fit(data, unlabelled=TEXTS, **options | ({"teacher": server.url} if "teacher" in options else {}), **quick)
    assert not server.requests


def test_suggest_takes_the_teachers_guesses_and_puts_disagreements_first(encoder):
    options = {"labelled": LABELLED, "model": encoder}
    pool = sorted({row["text"] for row in tiny.rows(90, seed=2)})
    ours = {row["text"]: row[GUESS] for row in suggest(pool, rows=15, **options)[:15]}
    odd = {text: next(name for name in tiny.TOPICS if name != ours[text]) for text in list(ours)[-4:]}
    with serving(lambda request: (ours | odd).get(request.texts[0]) or right(request)) as server:
        offered = suggest(pool, rows=5, teacher=server.url, **options)[:5]
    assert {row["text"]: row[GUESS] for row in offered} == odd | dict([next(iter(ours.items()))])
    with serving(lambda request: "login", ("poor",)) as server:
        assert suggest(pool, rows=5, teacher=server.url, **options) == suggest(pool, rows=5, **options)
    assert len(server.requests) == len(LABELLED)


def test_suggest_marks_a_teachers_entities(encoder):
    pool = [" ".join(row["tokens"]) for row in sentences.rows(20)]
    with serving(entities) as server:
        offered = suggest(pool, rows=3, labels=list(sentences.NAMES), task="tagging", teacher=server.url, model=encoder)
    assert all(row[GUESS] for row in offered)


def save_language_model(folder, kind):
    torch.manual_seed(0)
    tokenizer, sizes = tiny.tokenizer(), {"vocab_size": len(tiny.VOCABULARY), "pad_token_id": 0, "eos_token_id": 3}
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    if kind == "t5":
        sizes |= {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
        model = AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model("t5", **sizes))
    else:
        tokenizer.chat_template = "{% for message in messages %}{{ message.content }} [SEP] {% endfor %}"
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model("gpt2", n_embd=16, n_layer=1, n_head=2, **sizes))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_a_local_chat_model_that_talks_nonsense_fails_its_exam(quick, encoder, tmp_path, caplog):
    chat = save_language_model(tmp_path, "gpt2")
    assert is_language_model(chat) and not is_language_model(encoder)
    assert not fit(LABELLED[:9], unlabelled=TEXTS, teacher=chat, **quick).record.teachers
    assert "no proper answer for 9. It is no better than chance" in caplog.text
    with pytest.raises(Refused, match="at most 1,024 tokens"):
        open_language_model(chat).complete([{"role": "user", "content": "my " * 2_000}], 8)


def test_a_rows_reading_does_not_depend_on_its_batch(tmp_path):
    teacher, rows = Seq2SeqTeacher(open_language_model(save_language_model(tmp_path, "t5")), PROMPT), examples(LABELLED)
    for together, alone in zip(teacher.read(rows), teacher.read(rows.select([4])), strict=True):
        assert together[4] == pytest.approx(alone[0], abs=1e-4)


def test_the_exam_of_a_fitted_state_hides_each_rows_label_and_its_copies():
    rng = np.random.default_rng(0)
    states, targets = rng.normal(size=(40, 200)).repeat(2, 0), np.eye(2)[rng.integers(2, size=40)].repeat(2, 0)
    fitted = Fit(rng.normal(size=(80, 2)), states, targets, [[n, n + 1] for n in range(0, 80, 2)])
    assert np.mean(fitted.logits(np.zeros((80, 2)), states).argmax(1) == targets.argmax(1)) > 0.95
    assert np.mean(fitted.held_out_logits.argmax(1) == targets.argmax(1)) < 0.7


@pytest.mark.parametrize("telling", [0, 1])
def test_self_training_moves_poor_guesses_to_the_gap_that_any_of_the_features_shows(telling):
    rng, truth = np.random.default_rng(telling), np.arange(400) % 2
    features, signs = list(rng.normal(size=(2, 400, 30))), 2.0 * truth - 1
    features[telling] += signs[:, None] * rng.normal(size=30)
    # The guesses follow a feature that has nothing to do with the classes too, and lean to one class.
    guesses = np.stack([np.zeros(400), 3 + 0.5 * signs + features[1 - telling][:, 0]], 1)
    assert np.mean((guesses - guesses.mean(0)).argmax(1) == truth) < 0.75
    assert np.mean(logits_without_labels(guesses, *features).argmax(1) == truth) > 0.97


def test_with_names_alone_the_second_opinion_starts_from_them_and_reads_the_encoders_vectors(
    quick, tmp_path, monkeypatch
):
    seen = []

    def noted(guesses, *features):
        seen.extend([guesses, *features])
        return logits_without_labels(guesses, *features)

    monkeypatch.setattr("adapt_hf.runs.teaching.seq2seq.logits_without_labels", noted)
    monkeypatch.setattr("adapt_hf.runs.teaching.seq2seq.FEWEST_A_CLASS", 1)
    second = recipe.SECOND_OPINION._replace(second_opinion=save_language_model(tmp_path, "t5"))
    monkeypatch.setattr(recipe, "SECOND_OPINION", second)
    monkeypatch.setattr(recipe, "SECONDED_ENCODER", quick["model"])
    fit(labels=list(tiny.TOPICS), unlabelled=TEXTS, **quick)
    guesses, vectors, _ = seen
    assert np.exp(guesses).sum(1) == pytest.approx(1, abs=1e-4)
    assert vectors.shape == (len(TEXTS), AutoConfig.from_pretrained(quick["model"]).hidden_size)


@pytest.mark.parametrize("labelled", [True, False])
def test_the_default_encoder_gets_a_second_opinion_on_its_doubtful_rows(labelled, quick, tmp_path, monkeypatch):
    def read(self, rows):
        known = np.array([[name == topic(text) for name in tiny.TOPICS] for text in rows.texts], float)
        return known, known

    monkeypatch.setattr(Seq2SeqTeacher, "read", read)
    second = recipe.SECOND_OPINION._replace(second_opinion=save_language_model(tmp_path / "second", "t5"))
    monkeypatch.setattr(recipe, "SECOND_OPINION", second)
    assert ENCODERS["text"]["balanced"][0] == recipe.SECONDED_ENCODER
    monkeypatch.setattr(recipe, "SECONDED_ENCODER", quick["model"])
    run = fit(LABELLED if labelled else None, labels=list(tiny.TOPICS), unlabelled=TEXTS, **quick)
    asked = -(-len(TEXTS) // 2) if labelled else len(TEXTS)
    assert [(one["name"], one["rows"]) for one in run.record.teachers] == [(None, len(TEXTS)), ("second", asked)]


@pytest.mark.parametrize("bf16", [True, False])
def test_the_pool_is_read_in_the_precision_of_training(bf16, quick, tmp_path, monkeypatch):
    seen, stock = {}, Teacher.answer

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Linear) and module.out_features == len(tiny.VOCABULARY):
            seen["second opinion"] = output.dtype
        elif type(module).__name__ == "BertIntermediate":
            seen["own"] = output.dtype

    def answer(self, rows):
        with torch.nn.modules.module.register_module_forward_hook(note):
            answers = stock(self, rows)
        assert not self.own.bf16
        return answers

    monkeypatch.setattr(Teacher, "answer", answer)
    monkeypatch.setattr("adapt_hf.runs.fitting.teacher.passing", lambda teachers, *_: teachers)
    fit(LABELLED, unlabelled=TEXTS, teacher=save_language_model(tmp_path, "t5"), bf16=bf16, **quick)
    assert seen == dict.fromkeys(("own", "second opinion"), torch.bfloat16 if bf16 else torch.float32)


def test_a_tiny_model_learns_from_our_own_where_the_server_has_no_answer(quick, encoder, monkeypatch):
    """As in a review, most of whose folds may not use the cached answers."""
    monkeypatch.setitem(ENCODERS["text"], "balanced", (encoder, encoder))
    with serving(lambda request: "no idea" if request.texts[0] in TEXTS[3:] else right(request)) as server:
        record = fit(LABELLED, preset="tiny", unlabelled=TEXTS, teacher=server.url, **quick).record
    assert record.model_labelled_rows == len(TEXTS) and [one["rows"] for one in record.teachers] == [len(TEXTS), 3]


def test_an_answer_is_asked_anew_if_its_examples_are_no_longer_labelled_rows(quick):
    """They may now be scored on elsewhere, as by `cross_val_score`."""
    with serving(right) as server:
        for half in [LABELLED[:9], LABELLED[9:]] * 2:
            run = fit(half, unlabelled=TEXTS, teacher=server.url, calibrate=False, **quick)
            assert run.record.teachers[-1]["rows"] == len(TEXTS)
    asked = Counter(request.texts[0] for request in server.requests)
    assert {asked[text] for text in TEXTS} == {2}
