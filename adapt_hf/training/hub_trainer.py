"""`Trainer`'s Hub methods, which would publish a pickle and all else in the output folder, over the user's card."""

import tempfile
from collections.abc import Sized
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from transformers import Trainer, TrainingArguments

from ..console import notice
from ..errors import AdaptError
from ..storage.cards import CARD, Details, as_list, hub_id, language_codes, record_of, save_card, write_card
from ..storage.files import allowed_files, finish_model, forget_paths
from ..storage.pushing import Repository, attach
from ..storage.record import Record, publishable

# The stock options that a card lists. It lists all of ours.
CARD_SETTINGS = (
    "gradient_accumulation_steps",
    "learning_rate",
    "lr_scheduler_type",
    "per_device_train_batch_size",
    "seed",
    "warmup_steps",
    "weight_decay",
)
TIMINGS = ("runtime", "_per_second", "_time")


def repository_of(
    args: TrainingArguments, token: str | None = None, private: bool | None = None, revision: str | None = None
) -> Repository:
    return Repository(
        args.hub_model_id or Path(args.output_dir).resolve().name,
        args.hub_private_repo if private is None else private,
        token or args.hub_token,
        revision or args.hub_revision,
    )


class HubTrainer(Trainer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.earlier_record = getattr(self.model.config, "adapt_hf", None)
        if self.processing_class is not None and hasattr(self.model, "curvature"):
            attach(self.model, self.processing_class)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """A record that came with the model no longer describes it."""
        if self.earlier_record and self.earlier_record is getattr(self.model.config, "adapt_hf", None):
            self.describe_training().store(self.model.config)
        return super().train(*args, **kwargs)

    def describe_training(self) -> Record:
        args = self.args
        ours = {option.name for option in fields(args)} - {option.name for option in fields(TrainingArguments)}
        names = {*CARD_SETTINGS, *ours, "max_steps" if args.max_steps > 0 else "num_train_epochs"}
        if args.load_best_model_at_end:
            names.add("load_best_model_at_end")
        return replace(
            record_of(self.model),
            method=type(self).__name__,
            rows=len(self.train_dataset) if isinstance(self.train_dataset, Sized) else 0,
            settings=publishable({name: value for name, value in args.to_dict().items() if name in names}),
            scores={},
            scored_on=None,
            fingerprint=None,
            requested_method=None,
        )

    def current_scores(self) -> dict[str, float]:
        """The latest evaluation, if it was of the weights that the model has now."""
        step = self.state.global_step
        for log in reversed(self.state.log_history):
            if "train_runtime" in log and self.args.load_best_model_at_end:
                step = self.state.best_global_step or step
            names = [name for name in log if name.startswith("eval_") and not name.endswith(TIMINGS)]
            if names and log["step"] == step:
                return {name[5:]: float(log[name]) for name in names if isinstance(log[name], int | float)}
        return {}

    def create_model_card(
        self,
        language: str | list[str] | None = None,
        license: str | None = None,
        tags: str | list[str] | None = None,
        model_name: str | None = None,
        finetuned_from: str | None = None,
        tasks: str | list[str] | None = None,
        dataset_tags: str | list[str] | None = None,
        dataset: str | list[str] | None = None,
        dataset_args: str | list[str] | None = None,
    ) -> None:
        """Write the card into the output folder, unless the user wrote or edited the one there."""
        if not self.is_world_process_zero():
            return
        record = record_of(self.model)
        if self.state.global_step and not record.fingerprint:  # trained here, and not by `fit`
            record = self.describe_training()
        if not record.scores and (scores := self.current_scores()):
            record = replace(record, scores=scores, scored_on="the evaluation set")
        base_model, languages = hub_id(finetuned_from) or record.base_model, language_codes(language) or record.language
        record = replace(record, base_model=base_model, language=languages)
        details = Details(
            title=model_name,
            license=license,
            tags=as_list(tags) + as_list(tasks),
            dataset=", ".join(as_list(dataset)) or None,
            datasets=as_list(dataset_tags),
            dataset_config=", ".join(as_list(dataset_args)) or None,
        )
        (folder := Path(self.args.output_dir)).mkdir(parents=True, exist_ok=True)
        save_card(write_card(self.model, record, details), folder)

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """With `push_to_hub`, the constructor calls this, so a refused token stops the run before it starts."""
        if self.args.hub_strategy in ("checkpoint", "all_checkpoints"):
            raise AdaptError(
                "Checkpoints are never pushed: they hold pickles and facts about the training rows. "
                "Set hub_strategy to every_save or end."
            )
        if self.is_world_process_zero():
            repository_of(self.args, token, private).open()

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **card: Any,
    ) -> Any:
        """Save the model and its card into the output folder, then push them. `card` goes to `create_model_card`."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        (folder := Path(self.args.output_dir)).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            self.save_model(staging, _internal_call=True)
            if not self.is_world_process_zero():
                return None
            finish_model(Path(staging))
            files = [file.replace(folder / file.name) for file in allowed_files(Path(staging))]
        self.create_model_card(**card)
        repository = repository_of(self.args, token, private, revision)
        repository.open()
        upload = (files, (folder / CARD).read_bytes(), commit_message)
        return repository.upload(*upload) if blocking else repository.api.run_as_future(repository.upload, *upload)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Private in Trainer, which calls it after each save. Waiting for the push also honours `hub_always_push`."""
        if not self.is_world_process_zero() or self.args.hub_strategy == "end":
            return
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        checkpoint, repository = Path(checkpoint_folder), repository_of(self.args)
        forget_paths(checkpoint)
        card = write_card(self.model, self.describe_training()).encode()
        try:
            repository.open()
            repository.upload(allowed_files(checkpoint), card, f"Training in progress, step {self.state.global_step}")
        except AdaptError as error:
            notice(f"{error} Training goes on.")
