"""Training that starts from a trained model."""

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import AutoModelForSequenceClassification

from adapt_hf import AdaptError, fit, load
from adapt_hf.recipes.methods import HEADS
from adapt_hf.storage.record import Record
from tests import tiny
from tests.rounding import nearly
from tests.speech import sounds
from tests.storage import kinds

# With these, whatever differs afterwards comes from how the run started.
STILL = {"max_steps": 1, "learning_rate": 0.0, "head_learning_rate": 0.0}


def go_on(rows, model, head="auto", **options):
    curvature = {"curvature_learning_rate": 0.0} if head.startswith(("auto", "adapt")) else {}
    return fit(rows, model=model, **STILL, **curvature, **options)


def assert_kept(old, new):
    """Each tensor begins with the old one, and so do the labels."""
    tensors = new.state_dict()
    for name, tensor in old.state_dict().items():
        assert torch.equal(tensors[name][tuple(map(slice, tensor.shape))], tensor), name
    assert new.config.id2label.items() >= old.config.id2label.items()


@pytest.mark.parametrize("head", [name for name in HEADS if name != "finetune"])
def test_every_head_keeps_what_it_learned_and_adds_a_label(encoder, tmp_path, head, caplog):
    rows = tiny.rows(36)
    first = fit([row for row in rows if row["label"] != "billing"], tmp_path, model=encoder, method=head, max_steps=3)
    second = go_on(rows, tmp_path, head, output=tmp_path / "second")
    assert list(second.model.config.id2label.values()) == ["delivery", "login", "billing"]
    assert "Adding the labels billing" in caplog.text
    assert_kept(first.model, second.model)
    assert second.model.curvature == first.model.curvature
    assert Record.of(second.model.config).method == head
    assert load(tmp_path / "second").predict(rows) == nearly(second.predict(rows))
    if not head.endswith("paper"):  # whose new outputs start at random
        assert second.evaluate(rows, allow_seen=True)["per_class"]["billing"]["recall"] > 0.5


def test_by_hub_id_the_newest_model_is_the_base(hub, encoder, tmp_path):
    rows = tiny.rows()
    for seed in (0, 1):
        first = fit(rows[1::3] + rows[2::3], model=encoder, max_steps=2, seed=seed)
        first.model.push_to_hub("me/first")
        second = go_on(rows, "me/first", output=tmp_path / str(seed))
        assert_kept(first.model, second.model)
    assert ModelCard.load(tmp_path / "1/README.md").data.base_model == "me/first"
    assert Record.of(go_on(rows, tmp_path / "1").model.config).base_model == "me/first"
    second.model.push_to_hub("me/first")
    assert ModelCard.load("me/first").data.base_model is None


def test_labels_without_rows_are_kept(trained, caplog):
    first = trained("text")
    second = go_on([row for row in tiny.rows(seed=3) if row["label"] != "billing"], first.folder)
    assert_kept(first.run.model, second.model)
    assert "keeps billing" in caplog.text


def test_a_label_in_other_letters_is_not_a_new_one(trained):
    second = go_on([{**row, "label": row["label"].upper()} for row in tiny.rows()], trained("text").folder)
    assert list(second.model.config.id2label.values()) == list(tiny.TOPICS)


@pytest.mark.parametrize("kind", ["pair", "multilabel", "regression"])
def test_the_other_text_tasks_go_on(trained, kind):
    first = trained(kind)
    more = [{"text": "hello", "label": ["greeting"]}] * 2 if kind == "multilabel" else []
    head, options = ("probe", {"freeze": "none"}) if kind == "pair" else ("auto", {})
    second = go_on(first.data[:12] + more, first.folder, head, **options)
    assert_kept(first.run.model, second.model)
    assert second.model.config.num_labels == first.run.model.config.num_labels + bool(more)


@pytest.mark.parametrize("head", ["auto", "probe", "adapt-vib-paper"])
def test_a_tagger_learns_a_new_type(encoder, tmp_path, head):
    first = fit(kinds.tagged_rows(["delivery", "login"]), tmp_path, model=encoder, method=head, max_steps=2)
    second = go_on(kinds.tagged_rows(), tmp_path, head)
    assert_kept(first.model, second.model)
    assert list(second.model.config.id2label.values())[5:] == ["B-billing", "I-billing"]
    if head == "auto":
        assert second.evaluate(kinds.tagged_rows(), allow_seen=True)["per_class"]["billing"]["recall"] > 0


def test_a_speech_model_learns_a_new_class(trained, tmp_path):
    sounds.write_classes(tmp_path, count=2)
    for seed in range(2):
        sounds.write(tmp_path / "shrill" / f"{seed}.wav", sounds.tone(6000, seed=seed))
    second = go_on(tmp_path, trained("speech").folder)
    assert_kept(trained("speech").run.model, second.model)
    assert second.evaluate(tmp_path, allow_seen=True)["per_class"]["shrill"]["recall"] == 1


@pytest.mark.parametrize("options", [{"method": "vib"}, {"curvature": 2.0}])
def test_what_would_replace_the_trained_head_is_refused(trained, options):
    with pytest.raises(AdaptError, match="which training keeps"):
        fit(tiny.rows(), model=trained("text").folder, **options)


@pytest.mark.parametrize("kind", kinds.AUTO_CLASSES)
def test_a_stock_head_goes_on_too(trained, kind):
    first = trained(kind, "finetune")
    assert_kept(first.run.model, go_on(first.data, first.folder, "finetune").model)


def test_a_stock_head_takes_new_labels(trained, tmp_path):
    first, rows = trained("text", "finetune"), [*tiny.rows(), {"text": "hello", "label": "greeting"}]
    go_on(rows, first.folder, "finetune", method="ciaug", output=tmp_path)
    assert_kept(first.run.model, load(tmp_path).model)
    assert load(tmp_path).model.config.id2label[3] == "greeting"


@pytest.mark.parametrize("classes", [3, 5])
def test_someone_elses_classifier_is_left_behind(encoder, tmp_path, classes):
    theirs = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=classes)
    torch.nn.init.constant_(theirs.classifier.bias, 7)
    theirs.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    ours = go_on(tiny.rows(), tmp_path, "finetune", method="finetune").model
    assert ours.classifier.bias.tolist() == [0, 0, 0]
    assert torch.equal(ours.bert.pooler.dense.weight, theirs.bert.pooler.dense.weight)


@pytest.mark.parametrize("method", ["auto", "finetune"])
def test_a_model_for_another_task_lends_its_encoder(trained, tmp_path, method):
    first = trained("text")
    second = go_on(kinds.tagged_rows(), first.folder, method, method=method, output=tmp_path)
    tensors, loaded = first.run.model.base_model.state_dict(), load(tmp_path)
    assert all(torch.equal(tensor, tensors[name]) for name, tensor in loaded.model.base_model.state_dict().items())
    assert method == "finetune" or not torch.equal(loaded.model.head.centre, first.run.model.head.centre)
    assert loaded.predict(["my parcel"]) == nearly(second.predict(["my parcel"]))
