import itertools

import pytest
import torch
from torch.testing import assert_close
from transformers import (
    DataCollatorForTokenClassification,
    DataCollatorWithPadding,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
)

import adapt_hf
from adapt_hf.recipes.methods import MIXUPS
from tests import tiny
from tests.training.mixup.runs import (
    CHECKPOINTING,
    QUIET,
    TAGS,
    Watch,
    first_gradients,
    logged,
    stock,
    stock_tagger,
    tagged_rows,
    trained,
    trainer,
    weights,
)

BOTH = pytest.mark.parametrize("method", ["adapt-ssmix", "ciaug"])
FAMILIES = ["bert", "roberta", "xlm-roberta", "distilbert", "deberta-v2", "modernbert", "mpnet"]
ONE_STEP = {"max_steps": 1, "max_grad_norm": 0}


def tagging(**padding):
    return {"data_collator": DataCollatorForTokenClassification(tiny.tokenizer(), **padding)}


def hooks(model):
    return sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules())


@pytest.mark.parametrize("name", ["SSMixTrainer", "CIAugTrainer"])
@pytest.mark.parametrize("passed", ["processing_class", "data_collator", "neither"])
def test_swapping_the_trainer_and_nothing_else_mixes(name, passed, tmp_path):
    tokenizer, data = tiny.tokenizer(), tiny.dataset(16)
    extras = {"processing_class": tokenizer, "data_collator": DataCollatorWithPadding(tokenizer)}
    if passed == "neither":
        data = data.map(lambda row: tokenizer.pad(dict(row), padding="max_length", max_length=14))
    runs = []
    for kind in (Trainer, getattr(adapt_hf, name)):
        args = TrainingArguments(str(tmp_path), max_steps=3, **QUIET)
        runs.append(
            kind(model=stock(), args=args, train_dataset=data, **{k: v for k, v in extras.items() if k == passed})
        )
        runs[-1].train()
    assert not torch.equal(*map(weights, runs))
    assert all(0.05 <= weight <= 0.5 for weight in logged(runs[1], "mix_weight"))
    assert len(logged(runs[1], "mixed_loss")) == {"SSMixTrainer": 1, "CIAugTrainer": 3}[name]


@BOTH
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("ours", [False, True], ids=["stock", "ours"])
def test_every_parameter_moves_on_every_encoder(method, family, ours, tmp_path):
    model = tiny.model(family) if ours else stock(family)
    data = tiny.dataset(8, pairs=ours)
    before = {name: parameter.clone() for name, parameter in model.named_parameters()}
    trained(method, tmp_path, model, data, using={"processing_class": tiny.tokenizer()})
    assert [name for name, parameter in model.named_parameters() if torch.equal(parameter, before[name])] == []


def test_every_mixup_gives_a_model_of_its_own(tmp_path):
    models = {
        method: weights(
            trained(method, tmp_path, stock(num_hidden_layers=3), tiny.dataset(12, pairs=True), num_train_epochs=6)
        )
        for method in MIXUPS
    }
    assert [pair for pair in itertools.combinations(models, 2) if torch.equal(*map(models.get, pair))] == []


@pytest.mark.parametrize("method", ["adapt-ssmix", "ciaug", "hypmix"])
def test_a_mixup_learns_the_task(method, tmp_path):
    run = trained(method, tmp_path, tiny.model(), tiny.dataset(48), num_train_epochs=5, per_device_train_batch_size=16)
    prediction = run.predict(tiny.dataset(30, seed=1))
    assert (prediction.predictions.argmax(-1) == prediction.label_ids).mean() >= 0.9


@pytest.mark.parametrize("method", ["hsmix", "ciaug", "hypmix"])
@pytest.mark.parametrize("task", ["stock", "ours", "tagging", "multi-label"])
def test_gradients_do_not_depend_on_accumulation(method, task, tmp_path):
    def gradients(size, steps):
        model, data, using = stock(), tiny.dataset(16), None
        if task == "ours":
            model = tiny.model(samples=0)
        elif task == "tagging":
            model, data, using = stock_tagger(), tagged_rows(), tagging()
        elif task == "multi-label":
            model = stock(problem_type="multi_label_classification")
            data = data.map(
                lambda row: {"labels": [float(row["label"] <= k) for k in range(3)]}, remove_columns="label"
            )
        options = {"per_device_train_batch_size": size, "gradient_accumulation_steps": steps, **ONE_STEP}
        return first_gradients(trainer(method, tmp_path, model, data, using, class_weights="balanced", **options))

    whole = gradients(8, 1)
    assert whole.norm() > 0.01
    assert_close(gradients(2, 4), whole, atol=1e-4, rtol=1e-3)


@BOTH
@pytest.mark.parametrize("family", FAMILIES)
def test_extra_padding_changes_nothing(method, family, tmp_path):
    def gradients(**padding):
        using = {"data_collator": DataCollatorWithPadding(tiny.tokenizer(), **padding)}
        return first_gradients(trainer(method, tmp_path, stock(family), tiny.dataset(8, pairs=True), using, **ONE_STEP))

    assert_close(gradients(padding="max_length", max_length=40), gradients(), atol=1e-5, rtol=1e-3)


@BOTH
def test_activation_checkpointing_keeps_the_gradients(method, tmp_path):
    runs = [
        trainer(method, tmp_path, tiny.model(dropout=0.1), **ONE_STEP, **{CHECKPOINTING: on}) for on in (False, True)
    ]
    plain, checkpointed = (torch.manual_seed(0) and first_gradients(run) for run in runs)
    assert all(layer.gradient_checkpointing for layer in runs[1].model.base_model.encoder.layer)
    assert_close(checkpointed, plain)


@pytest.mark.parametrize("method", ["adapt-ssmix", "ciaug", "hypmix"])
def test_bf16_follows_fp32(method, tmp_path):
    exact, rounded = (trained(method, tmp_path, max_steps=2, learning_rate=1e-4, bf16=on) for on in (False, True))
    assert logged(rounded, "loss") == pytest.approx(logged(exact, "loss"), rel=0.1)
    assert logged(rounded, "loss") != logged(exact, "loss")
    assert weights(rounded).isfinite().all()


@BOTH
@pytest.mark.parametrize(("rows", "size"), [(3, 1), (9, 4), (7, 4), (2, 8)])
def test_short_rows_and_short_batches(method, rows, size, tmp_path):
    encode = tiny.tokenizer()
    data = [{**encode(["", "card", "late"][row % 3]), "label": row % 3} for row in range(rows)]
    run = trained(method, tmp_path, data=data, per_device_train_batch_size=size, num_train_epochs=1)
    assert len(logged(run, "mixed_loss")) == -(-rows // size)
    assert weights(run).isfinite().all()


@BOTH
def test_evaluation_and_prediction_never_mix(method, tmp_path):
    data = tiny.dataset(8, seed=1)
    run = trained(method, tmp_path, using={"eval_dataset": data}, eval_strategy="epoch")
    with torch.no_grad():
        plain = run.model.eval()(**run.data_collator(list(data)))
    assert_close(torch.tensor(run.predict(data).predictions), plain.logits)
    assert logged(run, "eval_loss")[-1] == pytest.approx(plain.loss.item(), rel=1e-5)


@BOTH
@pytest.mark.parametrize("failing_call", [1, 2, 3, 4, None])
def test_no_hook_outlives_training(method, failing_call, tmp_path):
    model, calls = stock(), itertools.count(1)

    def fail(module, inputs):
        if module.training and next(calls) == failing_call:
            raise KeyboardInterrupt

    run = trainer(method, tmp_path, model)
    with model.bert.encoder.layer[0].attention.register_forward_pre_hook(fail):
        if failing_call:
            with pytest.raises(KeyboardInterrupt):
                run.train()
        else:
            run.train()
    assert hooks(model) == 0


@BOTH
def test_a_users_collator_is_wrapped(method, tmp_path):
    seen = []

    def collate(rows):
        seen.extend(rows)
        return DataCollatorWithPadding(tiny.tokenizer())(rows)

    data = tiny.dataset(16).add_column("note", ["unused"] * 16)
    run = trained(method, tmp_path, data=data, using={"data_collator": collate})
    assert run.data_collator is collate and run.train_dataset is data
    assert len(seen) >= 32 and {name for row in seen for name in row} == set(tiny.dataset(1).column_names)


@pytest.mark.parametrize("name", ["SSMix", "CIAug"])
def test_the_public_collators_can_be_passed_in(name, tmp_path):
    collator, method = getattr(adapt_hf, f"{name}Collator")(tiny.tokenizer()), name.lower()
    run = trained(method, tmp_path, tiny.model(samples=0), using={"data_collator": collator})
    assert torch.equal(weights(run), weights(trained(method, tmp_path, tiny.model(samples=0))))
    assert run.evaluate(tiny.dataset(4))["eval_loss"] > 0


@pytest.mark.parametrize("method", ["ciaug", "sentmix"])
@pytest.mark.parametrize("ours", [False, True], ids=["stock", "ours"])
def test_hidden_mixups_train_a_regression(method, ours, tmp_path):
    data = [{**row, "label": row["label"] / 2} for row in tiny.dataset(24)]
    run = trainer(
        method,
        tmp_path,
        tiny.model(num_labels=1) if ours else stock(num_labels=1),
        data,
        num_train_epochs=12,
        learning_rate=3e-3,
    )
    run.train()
    assert run.evaluate(data)["eval_loss"] < 0.5 * torch.tensor([row["label"] for row in data]).var()


@pytest.mark.parametrize("method", ["adapt-ssmix", "ciaug", "wordmix", "sentmix"])
def test_mixups_train_a_tagger(method, tmp_path):
    data = tagged_rows()
    run = trainer(method, tmp_path, stock_tagger(), data, tagging(), num_train_epochs=8)
    before = run.evaluate(data)["eval_loss"]
    run.train()
    assert run.evaluate(data)["eval_loss"] < 0.6 * before


@pytest.mark.parametrize("method", ["adapt-ssmix", "ciaug", "sentmix"])
def test_mixups_train_our_tagger(method, tmp_path):
    torch.manual_seed(0)
    kind, data = adapt_hf.BertForAdaptVIBTokenClassification, tagged_rows()
    model = kind(kind.config_class(encoder_config=tiny.encoder_config(), id2label=dict(enumerate(TAGS))))
    prediction = trained(method, tmp_path, model, data, tagging(), num_train_epochs=6).predict(data)
    right = prediction.predictions.argmax(-1) == prediction.label_ids
    assert right[prediction.label_ids != -100].mean() > 0.8


def test_what_describes_a_token_moves_with_it(tmp_path, caplog):
    model = stock_tagger()
    model.config.id2label = {index: f"LABEL_{index}" for index in range(len(TAGS))}
    run = trained("ssmix", tmp_path, model, tagged_rows(), tagging(), max_steps=1)
    assert "Give it id2label" in caplog.text
    batch = next(iter(run.get_train_dataloader()))
    ids = batch["input_ids"]
    mixed = run.mix_batch({**batch, "word_shapes": 2 * ids, "labels": ids % 5}, ids[..., None].float())
    assert not torch.equal(mixed["input_ids"], ids)
    assert torch.equal(mixed["word_shapes"], 2 * mixed["input_ids"])
    assert torch.equal(mixed["labels"], mixed["input_ids"] % 5)


@BOTH
def test_frozen_encoders_are_mixed_too(method, tmp_path):
    model = tiny.model(head_type="linear")
    model.base_model.requires_grad_(False)
    assert all(logged(trained(method, tmp_path, model), "mix_weight"))


@pytest.mark.parametrize("method", ["hsmix-c", "ciaug"])
def test_curvature_can_come_from_unlabelled_text(method, tmp_path):
    texts = [" ".join(tiny.CHARACTERS[row : 2 * row + 1]) for row in range(14)]
    (path := tmp_path / "target.txt").write_text("\n".join(texts))
    model = tiny.model(train_curvature=False).eval()
    with torch.no_grad():
        expected = adapt_hf.estimate_curvature(
            model.embed(**tiny.tokenizer()(texts, padding=True, return_tensors="pt"))
        )
    run = trained(method, tmp_path, model, curvature_texts=str(path))
    assert [*logged(run, "mix_curvature"), model.curvature] == pytest.approx([expected] * 5, rel=1e-3)
    assert logged(trained(method, tmp_path, tiny.model()), "mix_curvature")[0] != pytest.approx(expected, rel=1e-2)


def test_a_head_alone_can_take_its_curvature_from_unlabelled_text(tmp_path):
    (path := tmp_path / "target.txt").write_text("\n".join(row["text"] for row in tiny.rows(20, seed=5)))
    model = tiny.model(train_curvature=False)
    args = adapt_hf.AdaptArguments(str(tmp_path), max_steps=1, curvature_texts=str(path), **QUIET)
    run = adapt_hf.AdaptTrainer(model, args, train_dataset=tiny.dataset(), processing_class=tiny.tokenizer())
    expected = adapt_hf.estimate_curvature(run.embed(tiny.dataset(20, seed=5)))
    run.train()
    assert model.curvature == pytest.approx(expected, rel=1e-3)


def test_persistent_workers_follow_each_epochs_partners(tmp_path):
    workers = trained("ciaug", tmp_path, dataloader_num_workers=1, dataloader_persistent_workers=True)
    assert torch.equal(weights(workers), weights(trained("ciaug", tmp_path)))


@pytest.mark.parametrize("method", ["ssmix", "ciaug", "tmix"])
def test_the_command_line_can_parse_every_option(method, tmp_path):
    flags = ["--span_share", "0.3"] if method == "ssmix" else ["--mix_layers", "1", "2"]
    parser = HfArgumentParser(MIXUPS[method].trainer.arguments_class)
    (args,) = parser.parse_args_into_dataclasses(["--output_dir", str(tmp_path), *flags])
    assert getattr(args, flags[0][2:]) in (0.3, [1, 2])


def test_span_mixups_halve_the_two_losses_and_can_start_plain(tmp_path):
    run = trained("ssmix", tmp_path, plain_steps=0.5)
    plain, mixed = run.state.log_history[:2], run.state.log_history[2:4]
    assert all("mixed_loss" not in log and log["loss"] == pytest.approx(log["clean_loss"]) for log in plain)
    assert all(log["loss"] == pytest.approx((log["clean_loss"] + log["mixed_loss"]) / 2) for log in mixed)


def test_span_mixups_mix_in_the_last_fifth_with_the_curvature_of_that_moment(tmp_path):
    run, estimated_at = trainer("adapt-ssmix", tmp_path, plain_steps=None, max_steps=14), []
    run.data_curvature = lambda: estimated_at.append(run.state.global_step) or 1.0
    run.train()
    assert [log["step"] for log in run.state.log_history if "mixed_loss" in log] == [12, 13, 14]
    assert estimated_at == [11, 12]


def test_each_span_mixup_has_the_curvature_that_its_name_says(tmp_path):
    ssmix, hsmix, fixed, adaptive = (
        logged(trained(method, tmp_path), "mix_curvature") for method in ("ssmix", "hsmix", "hsmix-c", "adapt-ssmix")
    )
    start = adapt_hf.estimate_curvature(trainer("ssmix", tmp_path).embed(tiny.dataset(16)))
    assert (ssmix, hsmix, fixed) == ([0] * 4, [1] * 4, pytest.approx([start] * 4))
    assert fixed[0] == adaptive[0] == adaptive[1] != adaptive[2] == adaptive[3]
    run = trained("adapt-ssmix", tmp_path, tiny.model())
    assert logged(run, "mix_curvature")[1:] == pytest.approx(logged(run, "curvature")[:3])


@pytest.mark.parametrize(
    ("printed", "expected"), [(False, [[0.75, 0, 0.25], [0.5, 0, 0.5]]), (True, [[0.25, 0, 0.75], [0.5, 0, 0.5]])]
)
def test_the_swapped_share_weighs_the_partners_label(printed, expected, tmp_path, caplog):
    run = trainer("ssmix", tmp_path, printed_form=printed, show_mixed=1)
    run.state.max_steps = 1
    run.prepare_training()
    run.begin_epoch()
    encode = tiny.tokenizer()
    rows = [{**encode("my card is charged"), "label": 0}, {**encode("reset password"), "label": 2}]
    gradients = torch.tensor([[0, 3, 4, 1, 2, 0], [9, 1, 2, 9, 9, 9]]).float()[..., None]
    mixed = run.mix_batch(adapt_hf.SSMixCollator(encode)(rows), gradients)
    assert encode.batch_decode(mixed["input_ids"]) == [
        "[CLS] my card password charged [SEP]",
        "[CLS] card password [SEP] [PAD] [PAD]",
    ]
    assert mixed["labels"].tolist() == expected
    assert caplog.text.count("Mixed:") == 1 and "my card password charged  (25% from the partner)" in caplog.text


def test_saliency_comes_from_the_clean_loss_gradient(tmp_path):
    model, run = stock(), trainer("ssmix", tmp_path, **ONE_STEP)
    seen, mix = [], run.mix_batch
    run.mix_batch = lambda *given: seen.append(given) or mix(*given)
    run.train()
    inputs, gradients = seen[0]
    embedded = model.get_input_embeddings()(inputs["input_ids"])
    loss = model(inputs_embeds=embedded, attention_mask=inputs["attention_mask"], labels=inputs["labels"]).loss
    assert_close(2 * gradients, torch.autograd.grad(loss, embedded)[0])


def test_span_mixups_train_on_a_stream(tmp_path):
    run = trained("adapt-ssmix", tmp_path, data=tiny.dataset(16).to_iterable_dataset(), max_steps=3)
    assert len(logged(run, "mixed_loss")) == 3


def test_the_curriculum_widens_to_every_row_beyond_the_nearest(tmp_path):
    options = {"data": tiny.dataset(21), "num_train_epochs": 3, "per_device_train_batch_size": 21}
    assert logged(trained("ciaug", tmp_path, **options), "eligible_share") == pytest.approx([0.1, 0.5, 0.9])
    assert logged(trained("ciaug-nc", tmp_path, **options), "eligible_share") == pytest.approx([0.9] * 3)
    slow = trained("ciaug", tmp_path, **options, diversity_threshold=0, curriculum_start=0.2, curriculum_step=0.25)
    assert logged(slow, "eligible_share") == pytest.approx([0.2, 0.45, 0.7])


def test_the_model_sees_each_row_with_its_planned_partner(tmp_path, monkeypatch):
    monkeypatch.setattr("adapt_hf.training.mixup.ciaug.EMBEDDED_AT_ONCE", 7)
    data = tiny.dataset(16)
    run = trainer("euc-ciaug-nt", tmp_path, data=data)
    features, seen, compute = run.embed(data), [], run.compute_loss
    run.compute_loss = lambda model, inputs, **more: (
        seen.append((inputs, run.plan["partners"])) or compute(model, inputs, **more)
    )
    run.train()
    for inputs, partners in seen:
        for at, row in enumerate(inputs["mix_row"].tolist()):
            for offset, source in enumerate([row, int(partners[row])]):
                ids = inputs["input_ids"][2 * at + offset]
                assert ids[ids != 0].tolist() == data[source]["input_ids"]
    # Of 15 neighbours the nearest is cut off, and a tenth of the rest is the next one alone.
    apart = torch.cdist(features, features)
    assert torch.equal(seen[0][1], (apart - apart.mean(0)).fill_diagonal_(torch.inf).argsort(1)[:, 1])


def test_printed_thresholds_leave_rows_without_partners_and_say_so(tmp_path, caplog):
    run = trained(
        "ciaug-nt", tmp_path, thresholds="absolute", diversity_threshold=0.2, min_mix_weight=0, max_mix_weight=1
    )
    assert "rows have no partner within τ = 0.10" in caplog.text
    assert torch.equal(run.plan["weights"], run.plan["matrix"][0, torch.arange(16), run.plan["columns"]])


def test_weights_train_within_bounds_and_are_not_published(tmp_path):
    fixed = trained("ciaug-nt", tmp_path, num_train_epochs=1)
    run = trainer("ciaug", tmp_path, num_train_epochs=6, mix_learning_rate=0.7)
    watch = Watch(run, "on_epoch_end", lambda: run.plan["weights"])
    run.train()
    assert torch.equal(fixed.plan["matrix"], trained("ciaug-nt", tmp_path).plan["matrix"])
    assert (run.plan["matrix"][0] != fixed.plan["matrix"][0]).sum() > 16
    assert torch.stack(watch.seen).aminmax() == pytest.approx((0.05, 0.5))
    run.save_model(tmp_path / "model")
    assert [path.name for path in (tmp_path / "model").glob("*.safetensors")] == ["model.safetensors"]
    assert run.model.state_dict().keys() == stock().state_dict().keys()


def test_a_trained_weight_moves_down_the_kl_loss(tmp_path):
    def run_with(method):
        return trained(
            method,
            tmp_path,
            learning_rate=0,
            per_device_train_batch_size=16,
            num_train_epochs=1,
            **({"mix_learning_rate": 0.01} if method == "ciaug" else {}),
        )

    run, fixed = run_with("ciaug"), run_with("ciaug-nt")
    batch = next(iter(fixed.get_train_dataloader()))
    before = fixed.compute_loss(fixed.model, batch)
    fixed.plan["weights"] = 0.05 + 0.45 * run.plan["matrix"][0, torch.arange(16), run.plan["columns"]]
    assert fixed.compute_loss(fixed.model, batch) < before
    assert all(
        kl < cross_entropy for kl, cross_entropy in zip(logged(run, "loss"), logged(run, "mixed_loss"), strict=True)
    )


@pytest.mark.parametrize("ours", ["diversity_distance", "curriculum_distance"])
def test_each_threshold_can_use_its_own_distance(ours, tmp_path):
    mixed, hyperbolic, flat = (
        trained(method, tmp_path, max_steps=1, **options).plan
        for method, options in [("ciaug-nt", {ours: "euclidean"}), ("ciaug-nt", {}), ("euc-ciaug-nt", {})]
    )

    def by_row(plan, index):
        return plan["matrix"][index].gather(1, plan["candidates"].argsort(1))

    index = int(ours == "diversity_distance")
    assert_close(by_row(mixed, index), by_row(flat, index))
    assert_close(by_row(mixed, 1 - index), by_row(hyperbolic, 1 - index))
    assert not torch.allclose(by_row(flat, 0), by_row(hyperbolic, 0), atol=1e-3)
