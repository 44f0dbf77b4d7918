"""Each mixup's step against the papers' description of it, worked out slowly and one row at a time."""

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from tests import tiny
from tests.training.mixup.runs import first_gradients, stock, trainer

ROWS = 8
ONE_STEP = {"max_steps": 1, "max_grad_norm": 0, "per_device_train_batch_size": ROWS}


def step_of(run):
    """The run's first batch, and the gradient that it took from it."""
    batches, step = [], run.training_step
    run.training_step = lambda model, inputs, *more: batches.append(inputs) or step(model, inputs, *more)
    gradients = first_gradients(run)
    return batches[0], gradients


def gradients_of(model, losses):
    torch.stack(losses).mean().backward()
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def one_hot(label):
    return F.one_hot(torch.as_tensor(label), 3).float()


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_span_mixup(share, tmp_path):
    batch, found = step_of(trainer("ssmix", tmp_path, data=tiny.dataset(ROWS), span_share=share, **ONE_STEP))
    model, labels = stock(), batch["labels"]
    rows = [ids[ids != 0].tolist() for ids in batch["input_ids"]]

    def loss_of(ids, target):
        embedded = model.get_input_embeddings()(torch.tensor([ids]))
        return F.cross_entropy(model(inputs_embeds=embedded).logits[0], target), embedded

    def span_saliencies(index, length):
        """By where the span starts, between [CLS] and [SEP]."""
        norms = torch.autograd.grad(*loss_of(rows[index], labels[index]))[0][0].norm(dim=1)
        return {start: norms[start : start + length].mean() for start in range(1, len(norms) - length)}

    losses = []
    for index, own in enumerate(rows):
        partner, words = index ^ 1, len(own) - 2
        length = min(max(int(share * words), 1), len(rows[partner]) - 2)
        ours, theirs = span_saliencies(index, length), span_saliencies(partner, length)
        start, source = min(ours, key=ours.get), max(theirs, key=theirs.get)
        mixed = own[:start] + rows[partner][source : source + length] + own[start + length :]
        target = (1 - length / words) * one_hot(labels[index]) + length / words * one_hot(labels[partner])
        losses += [loss_of(own, labels[index])[0], loss_of(mixed, target)[0]]
    assert_close(found, gradients_of(model, losses), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("method", ["ciaug", "tmix"])
@pytest.mark.parametrize("depth", [0, 1, 2])
def test_hidden_mixup(method, depth, tmp_path):
    data = tiny.dataset(ROWS)
    run = trainer(method, tmp_path, data=data, mix_layers=[depth], **ONE_STEP)
    found, model = first_gradients(run), stock()

    def through(layers, states):
        for layer in layers:
            states = layer(states[None])[0].reshape(states.shape)
        return states

    losses, layers = [], model.bert.encoder.layer
    for index, (partner, weight) in enumerate(zip(run.plan["partners"].tolist(), run.plan["weights"], strict=True)):
        pair = data[index], data[partner]
        states = [through(layers[:depth], model.bert.embeddings(torch.tensor([row["input_ids"]]))[0]) for row in pair]
        size = max(map(len, states))
        own, other = (torch.cat([one, one.mean(0).expand(size - len(one), -1)]) for one in states)
        top = through(layers[depth:], (1 - weight) * own + weight * other)
        logits = model.classifier(model.bert.pooler(top[None]))[0]
        target = (1 - weight) * one_hot(pair[0]["label"]) + weight * one_hot(pair[1]["label"])
        losses.append(F.kl_div(logits.log_softmax(0), target, reduction="sum"))
    assert_close(found, gradients_of(model, losses), atol=1e-5, rtol=1e-3)
