"""`AdaptTrainer`: the stock loop, with a head that starts from the data and a loss in named parts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import broadcast
from torch import Tensor, nn
from transformers import TrainerCallback, TrainingArguments

from ..console import hiding_bars, notice
from ..errors import AdaptError, UnusedOption
from ..geometry.curvature import quiet_geometry
from ..models import losses
from ..models.configuration_adapt import AdaptVIBTokenConfig
from ..models.head import Head
from ..models.losses import MULTI_LABEL, REGRESSION, SINGLE_LABEL, is_target, problem_of
from .arguments import AdaptArguments
from .curvature_texts import CurvatureTexts
from .features import Row, backbone, labelled_features, row_features, some_rows
from .hub_trainer import HubTrainer
from .losses import balanced_weights, contrast_loss, log_odds
from .packing import without_padding
from .replay import FeatureReplay

HEAD_LEARNING_RATE = 1e-3
CURVATURE_LEARNING_RATE = 1e-2
# A head starts as well from this many rows as from all, and class shares are as well known from this many.
START_ROWS = 5_000
COUNTED_ROWS = 100_000
# A tagger's features are a vector a token, so this bounds their memory.
START_TOKENS = 40_000
# The devices whose random state Trainer leaves out of a checkpoint.
UNSAVED_RANDOM_STATE = ("mps", "xpu")


def head_of(model: Any) -> Head | None:
    """Our head, or `None` for a stock model. Not by isinstance: remote code has its own copy of the class."""
    head = getattr(model, "head", None)
    return head if hasattr(head, "start_from") else None


def calling(**hooks: Callable[[], None]) -> TrainerCallback:
    """A callback with these functions for its events."""

    def call(hook: Callable[[], None], args: TrainingArguments, *_: Any, **__: Any) -> None:
        with hiding_bars(args.disable_tqdm):
            hook()

    callback = TrainerCallback()
    vars(callback).update({event: partial(call, hook) for event, hook in hooks.items()})
    return callback


class AdaptTrainer(HubTrainer):
    """A `Trainer` for our heads, which also trains stock classifiers and takes plain `TrainingArguments`.

    It starts a new head from the training rows, gives encoder, head and curvature their own learning rates, anneals
    the KL term, and logs `task_loss`, `kl`, `beta`, `curvature` and `edge_share` (the share of codes that are clipped
    at the boundary of the Poincaré ball).
    """

    arguments_class = AdaptArguments
    # `objective` divides by the targets of the whole accumulated batch, so Trainer must not divide again.
    loss_is_scaled_for_ga = True

    def __init__(self, model: Any = None, args: TrainingArguments | None = None, *more: Any, **kwargs: Any) -> None:
        args = self.arguments_class.extending(args)
        if args.n_gpu > 1:
            # Trainer would use DataParallel, which multiplies the batch and copies the model past our hooks.
            notice(f"Training on one of the {args.n_gpu} GPUs. To use all, start with torchrun or accelerate launch.")
            args._n_gpu = 1
        super().__init__(model, args, *more, **kwargs)
        self.model_accepts_loss_kwargs = True  # says the same to transformers before `loss_is_scaled_for_ga`
        self.class_weights: Tensor | None = None
        self.replay: FeatureReplay | None = None
        self.recorded: dict[str, list[tuple[float, float]]] = defaultdict(list)
        # It runs after `model_init` and after a checkpoint is loaded, which an override of `train` could not.
        self.callback_handler.callbacks.insert(0, calling(on_train_begin=self.prepare_training))
        self.check_options(self.model, self.args)
        source = self.args.curvature_texts
        self.curvature_texts = None if source is None else CurvatureTexts(source, self.model, self.text_tokenizer)

    @property
    def head(self) -> Head | None:
        return head_of(self.model)

    @property
    def problem(self) -> str:
        return problem_of(self.model.config)

    @property
    def beta(self) -> float:
        beta = self.model.config.beta if self.args.beta is None else self.args.beta
        return min(1.0, beta * (int(self.state.epoch or 0) + 1)) if self.args.beta_annealing else beta

    @property
    def text_tokenizer(self) -> Any:
        holders = (self.processing_class, self.data_collator)
        found = (one for holder in holders for one in (holder, getattr(holder, "tokenizer", None)))
        return next((one for one in found if hasattr(one, "all_special_ids")), None)

    @classmethod
    def estimates_curvature(cls, model: Any, args: Any) -> bool:
        head = head_of(model)
        new = head is not None and not head.started.any() and head.config.curvature is None
        return new and getattr(head, "log_curvature", None) is not None

    def curvature_points(self, features: Tensor) -> Tensor:
        """What curvature is estimated from: `curvature_texts` if given, or else the training rows' features."""
        texts = self.curvature_texts
        return features if texts is None else texts.features(self.model, self.args.per_device_eval_batch_size)

    @classmethod
    def check_options(cls, model: Any, args: Any) -> None:
        """Refuse options that this model would ignore. It need not have its weights."""
        bottleneck = hasattr(head_of(model), "prior_mean")
        if not bottleneck and (args.beta is not None or not args.beta_annealing):
            raise UnusedOption(
                "beta and beta_annealing weigh a bottleneck's KL term, and this model has no bottleneck.",
                ["beta", "beta_annealing"],
            )
        tags, problem = model.config.model_type == AdaptVIBTokenConfig.model_type, problem_of(model.config)
        if args.contrast and (not bottleneck or problem != SINGLE_LABEL or tags):
            raise UnusedOption("contrast compares the codes of a bottleneck head, with one class a row.", ["contrast"])
        if args.label_smoothing_factor and problem == REGRESSION:
            raise AdaptError("label_smoothing_factor needs classes, and these labels are numbers. Leave it out.")
        trained = isinstance(getattr(head_of(model), "log_curvature", None), nn.Parameter)
        if args.curvature_learning_rate is not None and not trained:
            raise UnusedOption(
                "curvature_learning_rate needs a trained curvature, as in the method adapt-vib.",
                ["curvature_learning_rate"],
            )
        if args.curvature_texts is not None and not cls.estimates_curvature(model, args):
            raise UnusedOption(
                "curvature_texts would have no effect, because nothing here estimates a curvature. Use a new hvib-c or "
                "adapt-vib head, or the mixup hsmix-c, adapt-ssmix or ciaug.",
                ["curvature_texts"],
            )

    def prepare_training(self) -> None:
        """Set what comes from the training data, just before the first step."""
        self.recorded.clear()
        rows_a_step = self.args.train_batch_size * self.args.world_size
        if self.args.dataloader_drop_last and len(some_rows(self.train_dataset, rows_a_step)) < rows_a_step:
            raise AdaptError(
                f"dataloader_drop_last leaves no batch, as there are under {rows_a_step} rows. Leave it out."
            )
        self.settle_problem()
        for module in () if self.args.dropout else self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
        if self.args.class_weights:
            rows = some_rows(self.train_dataset, COUNTED_ROWS)
            labels = [self.collate(rows[start : start + 64])["labels"] for start in range(0, len(rows), 64)]
            weights = balanced_weights(labels, self.problem, self.model.config.num_labels)
            self.class_weights = weights.to(self.args.device)
        if self.head is not None and not self.head.started.all():
            rows = some_rows(self.train_dataset, START_ROWS)
            if self.model.config.model_type == AdaptVIBTokenConfig.model_type:
                tokens = sum(len(row["input_ids"]) for row in rows)
                rows = some_rows(rows, len(rows) * START_TOKENS // tokens)
            with self.accelerator.autocast():
                features, targets = labelled_features(self.model, rows, self.collate, self.args.eval_batch_size)
            new = ~self.head.started
            self.head.start_from(features, targets, lambda points: quiet_geometry(self.curvature_points(points)))
            if self.class_weights is not None and self.head.config.head_type == "linear":
                # It starts at the unweighted fit, and its few steps would not reach the weighted one.
                self.head.rescale(1.0, new * log_odds(self.class_weights))
            floats = [tensor for tensor in self.head.state_dict().values() if tensor.is_floating_point()]
            broadcast(floats)  # in place: ranks may differ by rounding, and DDP only keeps equal weights equal

    def settle_problem(self) -> None:
        """Stock models take rows of floats for multi-label targets when their config names no problem."""
        if self.model.config.problem_type or self.problem != SINGLE_LABEL:
            return
        labels = self.collate(some_rows(self.train_dataset, 1)).get("labels")
        if labels is not None and labels.is_floating_point():
            if self.head is not None:
                raise AdaptError(
                    f"These labels are not class indices. Load the model with problem_type={MULTI_LABEL!r}."
                )
            self.model.config.problem_type = MULTI_LABEL

    def collate(self, rows: list[Row]) -> Any:
        """A batch as the training loop would make it."""
        return self._get_collator_with_removed_columns(self.data_collator)(rows)

    def embed(self, dataset: Sequence[Row]) -> Tensor:
        """One vector a row from the encoder as it is now."""
        return row_features(self.model, dataset, self.collate, self.args.per_device_eval_batch_size)

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        """Exempts what our heads initialise from the data, and an output layer with classes that must not move."""
        exempt = list(self.head.parameters(recurse=False)) if self.head is not None else []
        own = set(map(id, exempt + (self.replay.layer.parameters if self.replay else [])))
        kept = {name for name, parameter in model.named_parameters() if id(parameter) in own}
        return [name for name in super().get_decay_parameter_names(model) if name not in kept]

    def learning_rates(self) -> dict[nn.Parameter, float]:
        """The parameters that have a rate of their own."""
        rate = self.args.head_learning_rate
        if self.head is None:
            encoder = set((self.model if rate is None else backbone(self.model)).parameters())
            return {parameter: rate for parameter in self.model.parameters() if parameter not in encoder}
        rates = dict.fromkeys(self.head.parameters(), HEAD_LEARNING_RATE if rate is None else rate)
        if isinstance(self.head.log_curvature, nn.Parameter):
            rate = self.args.curvature_learning_rate
            rates[self.head.log_curvature] = CURVATURE_LEARNING_RATE if rate is None else rate
        return rates

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        if self.optimizer is not None:
            return super().create_optimizer(*args, **kwargs)
        optimizer, rates = super().create_optimizer(*args, **kwargs), self.learning_rates()
        for group in list(optimizer.param_groups):
            by_rate = defaultdict(list)
            for parameter in group["params"]:
                by_rate[rates.get(parameter)].append(parameter)
            group["params"] = by_rate.pop(None, [])
            for rate, parameters in by_rate.items():
                optimizer.add_param_group({**group, "params": parameters, "lr": rate})
        return optimizer

    def get_batch_samples(self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device) -> Any:
        """The stock count is of label entries; ours is of targets, for each process on average."""
        if self.state.global_step >= self.state.max_steps > 0:
            num_batches = 0  # resumed from its last step in mid-epoch, Trainer would take one more
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        if batches and "labels" not in batches[0]:
            raise AdaptError("The training batches have no labels. Give the dataset a `label` or `labels` column.")
        count = sum(int(is_target(batch["labels"], self.problem).sum()) for batch in batches)
        return batches, self.accelerator.reduce(torch.tensor(float(count), device=device), "mean")

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        with without_padding(backbone(self.model)):
            outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
        loss = self.objective(outputs, inputs["labels"], num_items_in_batch)
        return (loss, outputs) if return_outputs else loss

    def objective(
        self, outputs: Any, targets: Tensor, num_items_in_batch: Tensor | None, name: str = "task_loss"
    ) -> Tensor:
        """This batch's share of the accumulated batch's loss, for hard or mixed targets; logged under `name`."""
        problem, training = self.problem, self.model.training
        count = is_target(targets, problem).sum().clamp(min=1)
        accumulated_count = num_items_in_batch.clamp(min=1e-6) if training and num_items_in_batch is not None else count
        if self.compute_loss_func is not None:
            loss_sum = (
                self.compute_loss_func(outputs, targets, num_items_in_batch=accumulated_count) * accumulated_count
            )
        else:
            weights, smoothing = self.class_weights, self.args.label_smoothing_factor
            loss_sum = losses.summed_loss(outputs["logits"], targets, problem, weights, smoothing)
        if training:
            self.record(count, **{name: loss_sum / count})
        if outputs.get("kl") is not None:
            over_targets = partial(losses.summed_over_targets, targets=targets, problem=problem)
            kl = over_targets(outputs["kl"])
            self.record(count, kl=kl / count, beta=self.beta, edge_share=over_targets(outputs["at_edge"]) / count)
            loss_sum = loss_sum + self.beta * kl
        if self.args.contrast and outputs.get("codes") is not None:
            contrast = contrast_loss(outputs["codes"], targets, self.model.config.num_labels)
            self.record(count, contrast=contrast)
            loss_sum = loss_sum + self.args.contrast * contrast * count
        if training and self.replay is not None:
            replay_loss = self.replay.loss()
            self.record(count, kept_loss=replay_loss)
            loss_sum = loss_sum + replay_loss * count
        return loss_sum / accumulated_count

    def record(self, weight: Tensor | float = 1.0, /, **figures: Tensor | float) -> None:
        """Average these into the next log. One that is not finite stops the run, where Trainer would hide it."""
        for name, value in figures.items():
            figure = torch.as_tensor(value).detach().float()
            if not figure.isfinite():
                raise AdaptError(
                    f"Training stopped at step {self.state.global_step + 1}: {name} is NaN or infinite. "
                    f"Lower the learning rate (now {self.args.learning_rate:g}) and train again."
                )
            self.recorded[name].append((figure.item(), float(weight)))

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs or "train_loss" in logs:
            for name, figures in sorted(self.recorded.items()):
                mean = torch.tensor(fmean(*zip(*figures, strict=True)), device=self.args.device)
                logs[name] = self.accelerator.reduce(mean, "mean").item()
            self.recorded.clear()
            if self.head is not None and self.head.log_curvature is not None:
                logs["curvature"] = self.model.curvature
        super().log(logs, *args, **kwargs)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """Its loader draws a random number, which a run resumed from just before the evaluation would not."""
        with torch.random.fork_rng(devices=[]):
            return super().evaluate(*args, **kwargs)

    def device_state_file(self, checkpoint: str) -> Path:
        return Path(checkpoint, f"device_rng_state_{self.args.process_index}.pth")

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        if (device := self.args.device).type in UNSAVED_RANDOM_STATE:
            torch.save(torch.get_device_module(device).get_rng_state(device), self.device_state_file(output_dir))

    def _load_rng_state(self, checkpoint: str) -> None:
        super()._load_rng_state(checkpoint)
        device, file = self.args.device, self.device_state_file(checkpoint)
        if device.type in UNSAVED_RANDOM_STATE and file.exists():
            torch.get_device_module(device).set_rng_state(torch.load(file, weights_only=True), device)

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Weights keep the names that they have in memory: resuming skips BERT's legacy `gamma` and `beta` silently."""
        model = self.model
        model.save_pretrained = partial(model.save_pretrained, save_original_format=False)
        try:
            super().save_model(output_dir, _internal_call)
        finally:
            del model.save_pretrained
