import shutil
from html.parser import HTMLParser

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from transformers import AutoModelForSequenceClassification, TrainingArguments

from adapt_hf import AdaptTrainer, BertForAdaptVIB, fit
from adapt_hf.storage.cards import Details, addressed, is_edited, write_card
from adapt_hf.storage.record import Record
from tests import tiny
from tests.storage import kinds

PIPELINES = {"tagging": "token-classification", "speech": "audio-classification"}
HOSTILE = [
    "<script>alert(1)</script>",
    "a | b",
    "`code` **bold** _x_",
    "[link](http://example.com) ![](x)",
    "{{ 7 * 7 }} {% raw %}",
    "&amp; \\",
    "key: [value # 'x\"",
    "*हिन्दी*",
]


class Page(HTMLParser):
    """A card's tags and its pieces of text, as a browser gets them."""

    def __init__(self, card):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(MarkdownIt().enable("table").render(ModelCard(card).text))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def card_in(folder):
    return (folder / "README.md").read_text(encoding="utf-8")


def trainer_for(model, folder, **options):
    def accuracy(prediction):
        return {"accuracy": (prediction.predictions.argmax(1) == prediction.label_ids).mean()}

    args = TrainingArguments(str(folder), max_steps=2, use_cpu=True, disable_tqdm=True, **options)
    data = {"train_dataset": tiny.dataset(), "eval_dataset": tiny.dataset(seed=1)}
    return AdaptTrainer(model, args, **data, processing_class=tiny.tokenizer(), compute_metrics=accuracy)


def scores_in(card):
    return {result.metric_type: result.metric_value for result in ModelCard(card).data.eval_results or []}


@pytest.mark.parametrize("kind", kinds.KINDS)
def test_the_card_tells_the_runs_own_figures_and_its_snippet_runs(trained, kind, monkeypatch, capsys):
    run, folder = trained(kind).run, trained(kind).folder
    card = card_in(folder)
    assert ModelCard(card).data.pipeline_tag == PIPELINES.get(kind, "text-classification")
    scores = {name: value for name, value in run.metrics.items() if isinstance(value, float)}
    assert scores and scores_in(card) == pytest.approx(scores, abs=1e-4)
    assert f"{run.record.scored_on} ({run.metrics['rows']} rows)" in card
    delta, spread, noise, start = run.model.head.start_geometry.tolist()
    geometry = [
        f"| Starting curvature c | {start:.3f} |",
        f"| Final curvature c | {run.model.curvature:.3f} |",
        f"| {delta:.3f} ± {spread:.3f} |",
        f"covariance | {noise:.3f} |",
    ]
    for row in ["| `max_steps` | `3` |", *(["matches their tokens", "no curvature"] if kind == "pair" else geometry)]:
        assert row in card
    assert card.count("@inproceedings") == 2
    assert kind == "regression" or set(run.model.config.label2id) <= set(Page(card).texts)
    monkeypatch.chdir(folder)
    capsys.readouterr()
    exec(kinds.snippet_of(card), {})
    assert capsys.readouterr().out.startswith("[")


@pytest.mark.parametrize(
    ("method", "told", "untold"),
    [
        ("finetune", "stock one", "trust_remote_code"),
        ("probe", "linear classifier", "Starting curvature"),
        ("vib", "Euclidean", "Starting curvature"),
        ("hvib-paper", "| Starting curvature c | 1.000 |", "Gaussian noise"),
    ],
)
def test_the_card_claims_no_geometry_that_the_head_lacks(trained, method, told, untold):
    card = card_in(trained("text", method).folder)
    assert f"`{method}` on 24 rows" in card
    assert told in card and untold not in card


def test_english_is_found_and_other_languages_are_not_guessed(encoder, tmp_path):
    for name, text, language in (("en", "where is the parcel that I ordered", ["en"]), ("tr", "kargom nerede", None)):
        rows = [{"text": f"{text} {index}", "label": "ab"[index % 2]} for index in range(8)]
        fit(rows, tmp_path / name, model=encoder, max_steps=1)
        card = card_in(tmp_path / name)
        assert ModelCard(card).data.language == language
        assert "No scores were recorded" in card and not scores_in(card)


@pytest.mark.parametrize("name", [*HOSTILE, 'x\n---\n# Title\nmodel_id = "y"\n```python'])
def test_what_a_user_named_stays_text(name):
    def card_with(text):
        model = tiny.model(id2label={0: text, 1: "b", 2: "c"})
        record = Record("text", "vib", None, {}, 9, {"note": text}, {text: 0.5}, "a held-out share")
        return addressed(write_card(model, record, Details(title=text, dataset=text)).encode(), "me/model").decode()

    card, plain = card_with(name), card_with("plain")
    assert Page(card).tags == Page(plain).tags
    assert Page(card).texts == [text.replace("plain", name.replace("\n", r"\n")) for text in Page(plain).texts]
    assert ModelCard(card).data.model_name == name
    assert scores_in(card) == {name: 0.5}
    assert not is_edited(card.encode())


def test_any_edit_is_noticed_but_line_endings_are_none(trained):
    card = card_in(trained("text").folder)
    assert not is_edited(card.encode()) and not is_edited(card.replace("\n", "\r\n").encode())
    for edited in (card + "More.", card.replace("tags:", "license: mit\ntags:"), card.replace("Limits", "limits"), ""):
        assert is_edited(edited.encode())


def test_training_again_renews_the_card_unless_it_was_edited(trained, encoder, tmp_path, caplog):
    folder = shutil.copytree(trained("text").folder, tmp_path / "model")
    (folder / "mine.py").touch()
    run = fit(tiny.rows(), folder, model=encoder, method="finetune", max_steps=1, overwrite=True)
    assert "`finetune`" in card_in(folder)
    assert [file.name for file in folder.glob("*.py")] == ["mine.py"]
    (folder / "README.md").write_bytes(edited := "Für uns.\n".encode("cp1252") + (folder / "README.md").read_bytes())
    fit(tiny.rows(), folder, model=encoder, max_steps=1, overwrite=True)
    run.trainer.create_model_card()
    assert (folder / "README.md").read_bytes() == edited
    assert caplog.text.count("Keeping your") == 2


def test_a_scripts_card_takes_the_stock_arguments(encoder, tmp_path):
    trainer = trainer_for(BertForAdaptVIB.from_pretrained(encoder, num_labels=3), tmp_path)
    trainer.train()
    scores = trainer.evaluate()
    trainer.create_model_card(language="de", finetuned_from="me/base", dataset_tags="me/rows", dataset="Rows")
    card = card_in(tmp_path)
    data = ModelCard(card).data
    assert (data.language, data.base_model, data.datasets) == (["de"], "me/base", ["me/rows"])
    assert scores_in(card) == pytest.approx({name: scores[f"eval_{name}"] for name in ("accuracy", "loss")}, abs=1e-4)
    assert "`AdaptTrainer` on 24 rows" in card and "| `lr_scheduler_type` | `linear` |" in card
    trainer.create_model_card(finetuned_from=encoder)
    assert encoder not in card_in(tmp_path)


def test_a_card_has_no_scores_of_other_weights(trained, tmp_path):
    trainer = trainer_for(AutoModelForSequenceClassification.from_pretrained(trained("text").folder), tmp_path)
    trainer.create_model_card()
    assert "macro_f1" in scores_in(card_in(tmp_path))
    trainer.evaluate()
    trainer.train()
    trainer.create_model_card()
    assert not scores_in(card_in(tmp_path)) and not Record.of(trainer.model.config).scores


def test_the_best_checkpoint_brings_its_own_scores(tmp_path):
    options = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "learning_rate": 1e-2}
    best = {"load_best_model_at_end": True, "metric_for_best_model": "loss", "greater_is_better": True}
    trainer = trainer_for(tiny.model(), tmp_path, **options, **best)
    trainer.train()
    assert trainer.state.best_global_step == 1
    trainer.create_model_card()
    assert scores_in(card_in(tmp_path))["loss"] == pytest.approx(trainer.evaluate()["eval_loss"], abs=1e-4)
