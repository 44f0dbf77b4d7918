import json
import runpy
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForTokenClassification, Trainer, TrainerCallback, TrainingArguments, pipeline

import adapt_hf
from adapt_hf import AdaptError, AdaptTrainer, BertForAdaptVIBTokenClassification
from adapt_hf.data.table import DataOptions
from adapt_hf.inspecting.rows import inspect_data
from adapt_hf.recipes.methods import HEADS
from adapt_hf.tasks.tagging import TaggingTask
from tests import tiny
from tests.rounding import close, nearly
from tests.tagging import sentences

EXAMPLES = Path(__file__).parents[2] / "examples"
TEXT = "please refund card today with my parcel"
ENTITIES = [("BILL", 7, 18), ("POST", 33, 39)]


def found_in(predictor, text=TEXT):
    return [(entity["label"], entity["start"], entity["end"]) for entity in predictor.predict([text])[0]["entities"]]


@pytest.fixture(scope="module")
def trained(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger") / "model"
    options = {"max_steps": 40, "learning_rate": 1e-2, "eval_steps": 40, "max_length": 12}
    return adapt_hf.fit(sentences.rows(48), folder, eval=sentences.rows(12, 1, 30), model=encoder, **options), folder


def test_auto_learns_and_scores_alike_during_and_after_training(trained):
    run, _ = trained
    during = next(log["eval_f1"] for log in run.trainer.state.log_history if "eval_f1" in log)
    assert run.metrics["f1"] == pytest.approx(during) and during > 0.9
    assert found_in(run) == ENTITIES


def test_the_saved_model_is_the_same_and_works_in_pipeline(trained):
    run, folder = trained
    loaded = AutoModelForTokenClassification.from_pretrained(folder)
    assert type(loaded) is BertForAdaptVIBTokenClassification
    torch.testing.assert_close(loaded.state_dict(), run.model.state_dict(), rtol=0, atol=0, check_device=False)
    assert adapt_hf.load(folder).predict([TEXT * 9]) == nearly(run.predict([TEXT * 9]))
    found = pipeline("token-classification", str(folder), aggregation_strategy="simple")(TEXT)
    assert [(entity["entity_group"], entity["start"], entity["end"]) for entity in found] == ENTITIES


def test_training_goes_on_with_a_new_type_and_keeps_the_old_prototypes(trained):
    run, folder = trained
    rows = sentences.rows(24, names={"KEY": [["password"]]})
    more = adapt_hf.fit(rows, model=folder, max_steps=1, learning_rate=0.0, head_learning_rate=0.0)
    assert list(more.model.config.id2label.values()) == [*sentences.TAGS, "B-KEY", "I-KEY"]
    assert torch.equal(more.model.head.prototypes[:-1], run.model.head.prototypes)
    assert found_in(more) == ENTITIES and found_in(more, "my password") == [("KEY", 3, 11)]


@pytest.mark.parametrize("method", [*HEADS, "auto+adapt-ssmix", "auto+ciaug", "auto+wordmix", "ssmix", "tmix"])
def test_every_method_trains_a_tagger(encoder, method):
    run = adapt_hf.fit(sentences.rows(16), model=encoder, method=method, max_steps=2, warmup_steps=0)
    start = adapt_hf.fit(sentences.rows(16), model=encoder, method=method, max_steps=1, warmup_steps=1).model
    still = [
        name
        for name, value in run.model.named_parameters()
        if value.requires_grad and torch.equal(value, start.get_parameter(name))
    ]
    assert not [name for name in still if "key.bias" not in name]  # attention does not depend on the keys' bias


def gradients(trainer_class, tmp_path, batch_size):
    model, task, tokenizer, found = sentences.model(samples=0, word_shapes=True), TaggingTask(), tiny.tokenizer(), {}
    model.head.shapes.dropout.p = 0.0

    class Catch(TrainerCallback):
        def on_pre_optimizer_step(self, *args, **kwargs):
            found.update({name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None})

    rows = sentences.examples(sentences.rows(6, longest=1) + sentences.rows(2, 3, longest=15))
    dataset = task.encode_training(rows, tokenizer, model)
    assert len(dataset) == 8
    sizes = {"per_device_train_batch_size": batch_size, "gradient_accumulation_steps": 8 // batch_size}
    args = TrainingArguments(tmp_path, max_steps=1, max_grad_norm=0, use_cpu=True, save_strategy="no", **sizes)
    trainer_class(model, args, task.collator(tokenizer), dataset, callbacks=[Catch()]).train()
    return found


@pytest.mark.parametrize("trainer_class", [AdaptTrainer, Trainer])
def test_gradients_do_not_depend_on_accumulation(trainer_class, tmp_path):
    whole = gradients(trainer_class, tmp_path, 8)
    assert whole["head.shapes.weight"].abs().sum() > 0
    torch.testing.assert_close(gradients(trainer_class, tmp_path, 2), whole, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_padding_and_untrained_shapes_change_nothing(family):
    model, ids = sentences.model(family, word_shapes=True).eval(), torch.tensor([[2, 7, 15, 3, 0, 0]])
    plain = model.base_model(input_ids=ids[:, :4])[0]
    features = model.embed(input_ids=ids, attention_mask=(ids > 0).long(), word_shapes=(ids > 3).long())
    torch.testing.assert_close(features[:, :4], plain, rtol=1e-4, atol=1e-4)


def test_labels_named_after_the_model_was_built_still_reload(encoder, tmp_path):
    model = BertForAdaptVIBTokenClassification.from_pretrained(encoder, num_labels=len(sentences.TAGS))
    model.config.id2label = dict(enumerate(sentences.TAGS))
    model.save_pretrained(tmp_path)
    ids = torch.tensor([[2, 7, 3]])
    assert close(AutoModelForTokenClassification.from_pretrained(tmp_path)(ids).logits, model(ids).logits)


def test_shots_are_sentences_with_each_type(encoder):
    run = adapt_hf.fit(sentences.rows(40, longest=1), model=encoder, shots=3, max_steps=1)
    assert len(run.trainer.train_dataset) == 6


def test_rows_without_entities_cannot_train(encoder):
    with pytest.raises(AdaptError, match="no entities"):
        adapt_hf.fit([{"tokens": ["my", "card"], "tags": ["O", "O"]}], model=encoder)


def test_pooling_is_refused(encoder):
    with pytest.raises(AdaptError, match="pooling has no use"):
        adapt_hf.fit(sentences.rows(4), model=encoder, pooling="cls")


def test_inspect_counts_the_sample_s_entities(encoder):
    report = inspect_data(EXAMPLES / "data/entities", DataOptions(), encoder)
    spans = [json.loads(line)["spans"] for line in (EXAMPLES / "data/entities/train.jsonl").read_text().splitlines()]
    assert (report["task"], report["rows"], sum(report["labels"].values())) == ("tagging", 70, sum(map(len, spans)))
    assert 0 < report["delta_rel"] < 1


def test_the_example_script_writes_the_stock_files(encoder, tmp_path, monkeypatch):
    rows, data, output = sentences.rows(12), tmp_path / "rows.conll", tmp_path / "out"
    data.write_text("\n\n".join("\n".join(map(" ".join, zip(*row.values(), strict=True))) for row in rows))
    flags = f"--model_name_or_path {encoder} --output_dir {output} --max_steps 2 --max_seq_length 8 --method vib"
    flags += "".join(f" --{split}_file {data}" for split in ("train", "validation", "test"))
    flags += " --do_train --do_eval --do_predict --return_entity_level_metrics"
    monkeypatch.setattr(sys, "argv", ["run_ner.py", *flags.split()])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(EXAMPLES / "run_ner.py"), run_name="__main__")
    results = json.loads((output / "all_results.json").read_text())
    assert (
        results["eval_overall_f1"]
        == results["predict_overall_f1"]
        == pytest.approx(adapt_hf.load(output).evaluate(rows, allow_seen=True)["f1"])
    )
    assert results["eval_POST_number"] == sum(row["tags"].count("B-POST") for row in rows)
    lines = (output / "predictions.txt").read_text().splitlines()
    assert [len(line.split()) for line in lines] == [len(row["tokens"]) for row in rows]
