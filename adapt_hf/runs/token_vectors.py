"""What a tiny model starts from: an encoder's word embeddings, and the tokens and pairs of its training rows."""

from typing import Any

import torch
from torch import Tensor

from ..data.examples import Examples
from ..models.token_vectors import TokenVectors
from ..recipes.plan import Plan
from ..storage.loading import read_config, read_weights
from ..tasks.text import word_batches

# A token with this share of the text starts at half its length, as in smooth inverse frequency weighting.
COMMON_SHARE = 0.01


@torch.no_grad()
def new_tiny_model(plan: Plan, rows: Examples) -> Any:
    task, source = plan.task, plan.base.source
    whole = task.new_config(plan.base._replace(config=read_config(source)), {})
    embeddings = read_weights(task.model_class, source, whole, new_head=True).get_input_embeddings().weight
    model = task.model_class(plan.config())
    vectors: TokenVectors = model.base_model
    config = vectors.config

    tokens, pairs = torch.zeros(config.vocab_size), torch.zeros(config.pair_hashes)
    for _, batch in word_batches(model, plan.base.processor, rows):
        ids, real = batch["input_ids"], batch["attention_mask"].bool()
        for counts, found in ((tokens, ids[real]), (pairs, vectors.pair_hashes(ids)[real])):
            counts.index_add_(0, found, torch.ones(len(found)))

    kept = useful_tokens(tokens, plan.base.processor)[: config.token_vectors]
    vectors.token_rows[kept] = 1 + torch.arange(len(kept), dtype=torch.int32)
    weights = COMMON_SHARE / (COMMON_SHARE + tokens[kept] / tokens.sum())
    vectors.table.weight[1 : 1 + len(kept)] = narrowed(embeddings[kept].float(), config.hidden_size) * weights[:, None]

    repeated = pairs.argsort(descending=True, stable=True)[: min(config.pair_vectors, int((pairs > 1).sum()))]
    vectors.pair_rows[repeated] = 1 + config.token_vectors + torch.arange(len(repeated), dtype=torch.int32)
    return model


def useful_tokens(counts: Tensor, tokenizer: Any) -> Tensor:
    """All ids: those that occur, then those spelled with the same characters. A lower id is a more common token."""
    spellings = tokenizer.convert_ids_to_tokens(list(range(len(counts))))
    characters = set().union(*(spellings[index] for index in counts.nonzero().flatten().tolist()))
    alike = torch.tensor([bool(spelling) and characters.issuperset(spelling) for spelling in spellings])
    return (counts + alike / 2).argsort(descending=True, stable=True)


def narrowed(embeddings: Tensor, width: int) -> Tensor:
    """Their principal components, with entries of size 1, which the learning rate is tuned for."""
    centred = embeddings - embeddings.mean(0)
    components = centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -width:]
    return torch.nn.functional.pad(components / components.square().mean().sqrt(), (0, width - components.shape[1]))
