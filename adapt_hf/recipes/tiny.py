"""The recipe of `--preset tiny`, whose encoder is `TokenVectors`. benchmarks/tiny/ says how it was chosen."""

from ..data.splits import Splits
from ..errors import AdaptError, UnusedOption, listed
from ..models.configuration_adapt import TokenVectorsConfig, is_tiny
from ..models.losses import REGRESSION
from ..storage.loading import encoder_config
from ..storage.sentence_files import Usage
from ..tasks.base import Base, Task
from .base import Context, Recipe, schedule
from .encoders import are_documents
from .methods import trained_head
from .plan import SelfTrainingConfig
from .request import Request

# Of a multilingual vocabulary, only so many tokens get a vector.
MOST_TOKENS = 2**16
# The pool is all that the student can learn a word from, so it takes more rows than a larger student, and every one.
TINY_POOL_ROWS = 6_000
TINY_STUDENT = SelfTrainingConfig(kept_share=1, word_dropout=0, epochs=4)
# For `WordCache`: these must have the same tokens apart as with a space between them.
SAMPLE_WORDS = ("", "Two", "", "words,", "ünd", "3.", "")
WITHOUT_POOL = (
    "Without unlabelled rows, a tiny model has no teacher and learns only the words of the labelled ones. With few "
    "of those, expect it to be 10 to 30 points less accurate. Give a few thousand rows with --unlabelled DATA."
)
KINDS = {"pair": "sentence pairs", "tagging": "entities", "speech": "sound clips", "text": "regression"}


def check_tiny(task: Task, splits: Splits, request: Request) -> None:
    if (kind := splits.train.kind) != "text" or task.problem_type == REGRESSION:
        raise AdaptError(f"A tiny model is for the classes of single texts, not for {KINDS[kind]}. Use --preset fast.")
    if request.method.name() != "auto":
        raise AdaptError(f"A tiny model has no method but auto, so it cannot take {request.method.name()}.")
    given = request.run.given() | request.head
    if unusable := [name for name in ("prompt", "pooling", "layers") if name in given]:
        raise UnusedOption(f"A tiny model has no use for {listed(unusable)}. Leave it out.", unusable)


def tiny_base(task: Task, splits: Splits, request: Request, base: Base) -> Base:
    """The encoder's tokenizer, with the config of vectors that will start from its word embeddings."""
    check_tiny(task, splits, request)
    if is_tiny(base.config):
        return base
    if trained_head(task, base.config):
        raise AdaptError(f"A tiny model cannot go on from {base.name}, but can learn from it. Give it as --teacher.")
    *apart, joined = base.processor([*SAMPLE_WORDS, " ".join(SAMPLE_WORDS)], add_special_tokens=False)["input_ids"]
    if not base.processor.is_fast or [token for word in apart for token in word] != joined:
        raise AdaptError(
            f"A tiny model reads word by word, which the tokenizer of {base.name} cannot. Leave out --model, or "
            "give an encoder with a fast WordPiece or SentencePiece tokenizer."
        )
    size = encoder_config(base.config).vocab_size
    special = {name: getattr(base.processor, name) for name in ("pad_token_id", "bos_token_id", "eos_token_id")}
    config = TokenVectorsConfig(vocab_size=size, token_vectors=min(size, MOST_TOKENS), **special)
    return base._replace(config=config, usage=Usage(prompt="", lower_case=base.usage.lower_case))


def tiny(context: Context, continued: bool) -> Recipe:
    """The steps are for a run without a pool. A trained model moves less, or it would forget what a pool taught it."""
    batch, scale = 16 if are_documents(context.rows) else 64, 0.1 if continued else 1
    training = schedule(
        context,
        max_steps=max(60, 8 * len(context.rows) // batch),
        per_device_train_batch_size=batch,
        learning_rate=0.05 * scale,
        head_learning_rate=0.01 * scale,
        max_grad_norm=0.0,
    )
    config = {"normalize": True, "samples": 0}
    return Recipe(context.head, training, config, extras=context.calibration | {"name_rows": True})
