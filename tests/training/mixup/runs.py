"""Small training runs for the mixup tests."""

import torch
from datasets import Dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    TrainerCallback,
    TrainingArguments,
)

from adapt_hf.recipes.methods import MIXUPS
from tests import tiny

TAGS = ["O", "B-TOPIC", "I-TOPIC", "B-CODE", "I-CODE"]
CHECKPOINTING = next(
    name
    for name in ("activation_checkpointing", "gradient_checkpointing")
    if name in TrainingArguments.__dataclass_fields__
)
QUIET = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_strategy": "no", "logging_steps": 1}


def stock(family="bert", auto=AutoModelForSequenceClassification, **settings):
    torch.manual_seed(0)
    # Larger weights than usual, so that rows differ enough for a wrong mask or partner to show.
    return auto.from_config(tiny.encoder_config(family, **{"num_labels": 3, "initializer_range": 0.2, **settings}))


def stock_tagger(family="bert"):
    return stock(family, AutoModelForTokenClassification, num_labels=len(TAGS), id2label=dict(enumerate(TAGS)))


def tagged_rows(count=16):
    """Runs of topic words are entities, and so is an added word of several tokens."""
    encode, rows = tiny.tokenizer(), []
    for index, row in enumerate(tiny.rows(count)):
        words = row["text"].split()
        words.insert(index % len(words), "x9z"[: 1 + index % 3])
        kinds = ["CODE" if word[0] == "x" else None if word in tiny.FILLERS else "TOPIC" for word in words]
        tags = [
            f"{'BI'[before == kind]}-{kind}" if kind else "O"
            for before, kind in zip([None, *kinds], kinds, strict=False)
        ]
        encoded = encode(words, is_split_into_words=True)
        ids = encoded.word_ids()
        firsts = [word if word != before else None for before, word in zip([None, *ids], ids, strict=False)]
        rows.append({**encoded, "labels": [-100 if word is None else TAGS.index(tags[word]) for word in firsts]})
    return Dataset.from_list(rows)


def trainer(method, folder, model=None, data=None, using=None, **options):
    """The method's trainer, mixing for two epochs of 16 rows unless told otherwise. `using` is the trainer's own."""
    mixup = MIXUPS[method]
    defaults = {"num_train_epochs": 2, "per_device_train_batch_size": 8, "learning_rate": 1e-2}
    defaults |= {"plain_steps": 0} if hasattr(mixup.trainer.arguments_class, "plain_steps") else {}
    args = mixup.trainer.arguments_class(str(folder), **{**QUIET, **defaults, **mixup.settings, **options})
    model, data = stock() if model is None else model, tiny.dataset(16) if data is None else data
    return mixup.trainer(model, args, train_dataset=data, **{"processing_class": tiny.tokenizer(), **(using or {})})


def trained(*args, **options):
    run = trainer(*args, **options)
    run.train()
    return run


def weights(run):
    return torch.cat([tensor.flatten().float() for tensor in run.model.state_dict().values()])


def logged(run, name):
    return [entry[name] for entry in run.state.log_history if name in entry]


class Watch(TrainerCallback):
    """Collects what `look` returns at each `event`."""

    def __init__(self, run, event, look):
        self.seen = []
        setattr(self, event, lambda *args, **kwargs: self.seen.append(look()))
        run.add_callback(self)


def first_gradients(run):
    watch = Watch(
        run,
        "on_pre_optimizer_step",
        lambda: torch.cat([one.grad.flatten() for one in run.model.parameters() if one.grad is not None]),
    )
    run.train()
    return watch.seen[0]
