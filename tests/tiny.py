"""Tiny random encoders, a tokenizer and learnable rows, all built in place."""

import random
import string

import torch
from datasets import Dataset
from transformers import AutoConfig, AutoModel, BertTokenizer

from adapt_hf import AdaptVIBConfig, BertForAdaptVIB

TOPICS = {
    "billing": ["invoice", "charged", "refund", "price", "card"],
    "delivery": ["parcel", "courier", "late", "tracking", "address"],
    "login": ["password", "account", "locked", "reset", "code"],
}
FILLERS = ["my", "the", "is", "please", "help", "with", "today", "again"]
SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
CHARACTERS = list(string.ascii_lowercase + string.digits)
VOCABULARY = [
    *SPECIALS,
    *FILLERS,
    *(word for words in TOPICS.values() for word in words),
    *CHARACTERS,
    *(f"##{character}" for character in CHARACTERS),
    *string.punctuation,
]

# What each family needs beyond the common sizes. "dropouts" names its dropout settings.
BERT_DROPOUTS = ["hidden_dropout_prob", "attention_probs_dropout_prob"]
FAMILIES = {
    "bert": {},
    "roberta": {"type_vocab_size": 2},
    "xlm-roberta": {"type_vocab_size": 2},
    "distilbert": {"hidden_dim": 32, "dropouts": ["dropout", "attention_dropout", "seq_classif_dropout"]},
    "deberta-v2": {"pooler_hidden_size": 16},
    "modernbert": {"bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3, "dropouts": []},
    "mpnet": {},
    "electra": {"embedding_size": 16},
    "albert": {"embedding_size": 16, "dropouts": [*BERT_DROPOUTS, "classifier_dropout_prob"]},
}


def tokenizer():
    return BertTokenizer(vocab={token: index for index, token in enumerate(VOCABULARY)}, model_max_length=64)


def encoder_config(family="bert", dropout=0.0, **settings):
    own = dict(FAMILIES.get(family, {}))
    dropouts = dict.fromkeys(own.pop("dropouts", BERT_DROPOUTS), dropout)
    sizes = {
        "vocab_size": len(VOCABULARY),
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "max_position_embeddings": 66,
        "pad_token_id": 0,
    }
    return AutoConfig.for_model(family, **{**sizes, **dropouts, **own, **settings})


def save_encoder(folder, family="bert", **settings):
    """A folder that stands in for a pretrained encoder."""
    torch.manual_seed(0)
    AutoModel.from_config(encoder_config(family, **settings)).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def model(family="bert", num_labels=3, dropout=0.0, **settings):
    torch.manual_seed(0)
    config = AdaptVIBConfig(encoder_config=encoder_config(family, dropout), num_labels=num_labels, **settings)
    return BertForAdaptVIB(config)


def rows(count=24, seed=0, pairs=False):
    """Texts of uneven length whose topic words give their label away."""
    rng = random.Random(seed)

    def text(label):
        words = rng.choices(TOPICS[label], k=3) + rng.choices(FILLERS, k=rng.randint(0, 6))
        return " ".join(rng.sample(words, len(words)))

    labels = [list(TOPICS)[index % len(TOPICS)] for index in range(count)]
    return [{"text": text(label), **({"text_pair": text(label)} if pairs else {}), "label": label} for label in labels]


def dataset(count=24, seed=0, pairs=False):
    """The same rows, tokenized, with class indices under `label`."""
    encode = tokenizer()
    return Dataset.from_list(
        [
            {**encode(row["text"], row.get("text_pair")), "label": list(TOPICS).index(row["label"])}
            for row in rows(count, seed, pairs)
        ]
    )
