import copy

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional as F
from transformers import (
    AutoModelForSequenceClassification,
    DataCollatorWithPadding,
    EarlyStoppingCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from adapt_hf import AdaptArguments, AdaptError, AdaptTrainer, BertForAdaptVIB, estimate_curvature
from adapt_hf.models.losses import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from adapt_hf.recipes.methods import HEADS
from adapt_hf.training.losses import balanced_weights
from adapt_hf.training.packing import STACKS
from tests import tiny

OUR_HEADS = [name for name, settings in HEADS.items() if settings]


@pytest.fixture
def build(tmp_path):
    def build(model, data=None, kind=AdaptTrainer, more=None, **settings):
        defaults = {"max_steps": 4, "use_cpu": True, "save_strategy": "no", "disable_tqdm": True, "logging_steps": 1}
        arguments = (TrainingArguments if kind is Trainer else AdaptArguments)(
            str(tmp_path), **{**defaults, **settings}
        )
        data = tiny.dataset() if data is None else data
        return kind(model, arguments, train_dataset=data, processing_class=tiny.tokenizer(), **more or {})

    return build


class Watch(TrainerCallback):
    """Keeps the weights at the start and the first step's gradients."""

    gradients = None

    def on_train_begin(self, args, state, control, model, **kwargs):
        self.start = copy.deepcopy(model.state_dict())

    def on_pre_optimizer_step(self, args, state, control, model, **kwargs):
        self.gradients = self.gradients or {name: value.grad.clone() for name, value in model.named_parameters()}


def watch(trainer):
    trainer.add_callback(watcher := Watch())
    trainer.train()
    return watcher


def data_for(problem, rows=24):
    relabel = {
        SINGLE_LABEL: lambda label: label,
        MULTI_LABEL: lambda label: [float(label == 0), float(label > 0), float(label == 2)],
        REGRESSION: float,
    }[problem]
    return [{**row, "label": relabel(row["label"])} for row in tiny.dataset(rows)]


def model_for(problem, **settings):
    return tiny.model(num_labels=1 if problem == REGRESSION else 3, problem_type=problem, **settings)


@pytest.mark.parametrize("problem", [SINGLE_LABEL, MULTI_LABEL, REGRESSION])
@pytest.mark.parametrize("head", OUR_HEADS)
def test_every_trainable_parameter_moves_and_a_fixed_curvature_does_not(build, head, problem):
    model = model_for(problem, **HEADS[head])
    start = watch(build(model, data_for(problem), learning_rate=1e-2)).start
    still = {name for name, value in model.named_parameters() if torch.equal(value, start[name])}
    assert still <= ({"head.log_curvature"} if head == "adapt-vib-paper" else set())
    if head.startswith("hvib"):
        assert torch.equal(model.head.log_curvature, start["head.log_curvature"])
    assert (model.curvature == 1) == (head in ("hvib", "hvib-paper"))
    assert (model.curvature == 0) == (head in ("probe", "vib", "vib-paper"))


@pytest.mark.parametrize("problem", [SINGLE_LABEL, MULTI_LABEL, REGRESSION])
@pytest.mark.parametrize("kind", ["ours", "stock model", "stock trainer"])
def test_gradients_do_not_depend_on_accumulation(build, kind, problem):
    def gradients(size, steps):
        model = model_for(problem, samples=0, beta=0.01)
        if kind == "stock model":
            config = tiny.encoder_config(num_labels=model.config.num_labels, problem_type=problem)
            model = AutoModelForSequenceClassification.from_config(config)
        split = {"per_device_train_batch_size": size, "gradient_accumulation_steps": steps}
        trainer = Trainer if kind == "stock trainer" else AdaptTrainer
        return watch(build(model, data_for(problem, 8), trainer, max_steps=1, max_grad_norm=0, **split)).gradients

    whole = gradients(8, 1)
    for split in ((2, 4), (3, 3)):
        torch.testing.assert_close(gradients(*split), whole, atol=2e-5, rtol=1e-3)


def test_a_new_head_starts_from_the_data(build):
    trainer = build(tiny.model())
    expected = estimate_curvature(trainer.embed(tiny.dataset()))
    start = watch(trainer).start
    assert start["head.start_geometry"][-1].item() == pytest.approx(expected, rel=0.3)
    assert start["head.log_curvature"].exp() == pytest.approx(start["head.start_geometry"][-1])
    torch.testing.assert_close(start["head.centre"], build(tiny.model()).embed(tiny.dataset()).mean(0))


@pytest.mark.parametrize("first", [Trainer, AdaptTrainer])
def test_a_trained_head_is_never_started_again(build, first, tmp_path):
    build(model := tiny.model(), kind=first).train()
    model.save_pretrained(tmp_path / "saved")
    start = watch(build(BertForAdaptVIB.from_pretrained(tmp_path / "saved"), tiny.dataset(seed=1))).start
    torch.testing.assert_close(start, model.state_dict(), rtol=0, atol=0)


def test_the_stock_trainer_trains_our_model(build):
    trainer = build(tiny.model(), kind=Trainer, max_steps=40, learning_rate=5e-3)
    trainer.train()
    result = trainer.predict(tiny.dataset(seed=1))
    assert (result.predictions.argmax(1) == result.label_ids).mean() > 0.9


def test_encoder_head_and_curvature_have_their_own_rates_and_the_head_no_decay(build):
    model = tiny.model()
    rates = {"learning_rate": 0.1, "head_learning_rate": 0.2, "curvature_learning_rate": 0.3}
    groups = build(model, weight_decay=0.5, **rates).create_optimizer().param_groups
    found = {parameter: (group["lr"], group["weight_decay"]) for group in groups for parameter in group["params"]}
    assert len(found) == sum(len(group["params"]) for group in groups) == len(list(model.parameters()))
    assert found[model.get_input_embeddings().weight] == (0.1, 0.5)
    assert found[model.head.prototypes] == found[model.head.prior_spread] == (0.2, 0)
    assert found[model.head.log_curvature] == (0.3, 0)


@pytest.mark.parametrize(("annealing", "betas"), [(True, [0.4, 0.8, 1]), (False, [0.4, 0.4, 0.4])])
def test_logs_name_each_part_and_beta_grows_by_epoch(build, annealing, betas):
    trainer = build(tiny.model(), per_device_train_batch_size=24, max_steps=3, beta=0.4, beta_annealing=annealing)
    trainer.train()
    logs = trainer.state.log_history[:-1]
    assert [log["beta"] for log in logs] == pytest.approx(betas)
    for log in logs:
        assert log["loss"] == pytest.approx(log["task_loss"] + log["beta"] * log["kl"], rel=1e-4)
        assert log["edge_share"] == 0
    assert logs[-1]["curvature"] == trainer.model.curvature


def test_early_stopping_best_model_metrics_and_a_users_collator(build):
    scores, weights, batches = iter([0.5, 0.9, 0.4, 0.3]), [], []

    def metrics(prediction):
        assert prediction.predictions.shape == (6, 3)
        weights.append(copy.deepcopy(trainer.model.state_dict()))
        return {"mine": next(scores)}

    def collator(rows):
        batches.append(len(rows))
        return DataCollatorWithPadding(tiny.tokenizer())(rows)

    more = {"compute_metrics": metrics, "data_collator": collator, "callbacks": [EarlyStoppingCallback(2)]}
    schedule = {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": 1, "save_steps": 1, "max_steps": 20}
    more["eval_dataset"] = tiny.dataset(6, seed=1)
    trainer = build(tiny.model(), more=more, load_best_model_at_end=True, metric_for_best_model="mine", **schedule)
    trainer.train()
    assert trainer.state.global_step == 4
    assert {8, 6} <= set(batches)
    torch.testing.assert_close(trainer.model.state_dict(), weights[1], rtol=0, atol=0)


def test_plain_arguments_model_init_and_a_users_loss(tmp_path):
    def loss(outputs, labels, num_items_in_batch):
        return 100 + F.cross_entropy(outputs.logits, labels, reduction="sum") / num_items_in_batch

    trainer = AdaptTrainer(
        model_init=lambda: tiny.model(),
        args=TrainingArguments(str(tmp_path), max_steps=1, use_cpu=True, save_strategy="no"),
        train_dataset=tiny.dataset(),
        processing_class=tiny.tokenizer(),
        compute_loss_func=loss,
    )
    assert 100 < trainer.train().training_loss < 102
    assert trainer.model.head.start_geometry.all()


def test_balanced_weights_give_each_class_the_same_total():
    torch.testing.assert_close(
        balanced_weights([torch.tensor([0, 0, 0, 1, -100])], SINGLE_LABEL, 3), torch.tensor([2 / 3, 2, 1])
    )
    multi = torch.tensor([[1.0, 0.0], [0.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
    torch.testing.assert_close(balanced_weights([multi], MULTI_LABEL, 2), torch.tensor([[2 / 3, 2], [1, 1]]))


def test_class_weights_lift_a_rare_class(build):
    same_text = [{**tiny.dataset()[0], "label": int(index == 0)} for index in range(8)]

    def rare_share(**settings):
        trainer = build(
            tiny.model(num_labels=2, head_type="printed"), same_text, max_steps=60, head_learning_rate=0.05, **settings
        )
        trainer.train()
        return torch.tensor(trainer.predict(same_text).predictions).softmax(-1)[0, 1].item()

    assert rare_share() == pytest.approx(1 / 8, abs=0.08)
    assert rare_share(class_weights="balanced") == pytest.approx(1 / 2, abs=0.08)


@pytest.mark.parametrize(
    ("head", "option"), [("probe", {"beta": 0.1}), ("hvib", {"curvature_learning_rate": 0.1}), ("vib", {"beta": -1})]
)
def test_an_option_that_cannot_act_is_refused(build, head, option):
    with pytest.raises(AdaptError, match=next(iter(option))):
        build(tiny.model(**HEADS[head]), **option)


def test_checkpoints_keep_the_names_that_resuming_reads(build, tmp_path):
    folder = tiny.save_encoder(tmp_path / "legacy")
    weights = load_file(file := f"{folder}/model.safetensors")
    legacy = {k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in weights.items()}
    save_file(legacy, file, metadata={"format": "pt"})
    model = BertForAdaptVIB.from_pretrained(folder, num_labels=3)
    build(model, max_steps=1, save_strategy="steps", save_steps=1).train()
    assert load_file(tmp_path / "checkpoint-1" / "model.safetensors").keys() == model.state_dict().keys()


@pytest.mark.parametrize(("family", "checkpointing"), [("bert", True), *((family, False) for family in STACKS)])
def test_packing_saves_padding_and_leaves_the_gradients_as_they_were(build, monkeypatch, family, checkpointing):
    def gradients():
        model, shapes = tiny.model(family, samples=0), []
        layer = model.base_model.get_submodule(stack).layer[0]
        layer.register_forward_hook(lambda layer, args, _: shapes.append((layer.training, args[0].shape[:2])))
        rows = [*tiny.dataset(7), {**tiny.tokenizer()("late " * 50), "label": 1}]
        trainer = build(model, rows, max_steps=1, gradient_checkpointing=checkpointing)
        return watch(trainer).gradients, {shape for training, shape in shapes if training}

    stack = STACKS[family]
    packed, shapes = gradients()
    assert shapes == {(2, 52)}
    monkeypatch.delitem(STACKS, family)
    padded, shapes = gradients()
    assert shapes == {(8, 52)}
    torch.testing.assert_close(packed, padded, atol=2e-5, rtol=1e-3)


def test_rows_of_floats_are_multi_label_as_under_the_stock_trainer(build):
    stock = AutoModelForSequenceClassification.from_config(tiny.encoder_config(num_labels=3))
    assert build(stock, data_for(MULTI_LABEL), max_steps=1).train().training_loss == pytest.approx(0.693, abs=0.02)
    with pytest.raises(AdaptError, match="problem_type"):
        build(tiny.model(), data_for(MULTI_LABEL)).train()


@pytest.mark.parametrize("dropout", [True, False])
def test_without_dropout_the_same_batch_gives_the_same_logits(dropout, tmp_path):
    model, args = tiny.model(dropout=0.3, samples=0), AdaptArguments(tmp_path, dropout=dropout, use_cpu=True)
    AdaptTrainer(model, args, train_dataset=tiny.dataset(), processing_class=tiny.tokenizer()).prepare_training()
    inputs = tiny.tokenizer()("my parcel is late", return_tensors="pt")
    assert torch.equal(model.train()(**inputs).logits, model(**inputs).logits) != dropout
