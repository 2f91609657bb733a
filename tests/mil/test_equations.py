"""Networks against plain readings of their papers, one unpadded bag at a time."""

import numpy as np
import pytest
import torch
from scipy.ndimage import correlate, correlate1d
from scipy.special import expit, logsumexp, softmax

from tests.mil.bags import WIDTH, network_of, padded


def prepared(variant, size, classes=2, negative=0, **settings):
    """A network with random weights and biases, these as arrays, a bag and the network's output."""
    torch.manual_seed(size)
    network = network_of(variant, classes, negative, **settings).eval().requires_grad_(False)
    weights = {name: value.double().numpy() for name, value in network.state_dict().items()}
    bag = np.random.default_rng(size).standard_normal((size, WIDTH), np.float32) * 2
    return network, weights, bag, network(*padded([bag]))


def linear(weights, name, inputs):
    return inputs @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)


def dense(weights, name, inputs):
    return linear(weights, name, inputs).clip(min=0)


def close(ours, theirs):
    np.testing.assert_allclose(ours[0].numpy(), theirs, atol=2e-5)


@pytest.mark.parametrize("pooling", ["dual", "label"])
@pytest.mark.parametrize(("classes", "negative"), [(2, 0), (4, 1), (3, None)])
@pytest.mark.parametrize("size", [1, 40])
def test_dsmirl(size, classes, negative, pooling):
    network, weights, bag, output = prepared(
        "dsmirl", size, classes, negative, widths=(24, 16), pooling=pooling, selection="shared"
    )
    features = dense(weights, "embed.3", dense(weights, "embed.0", bag))
    logits = linear(weights, "instance_head", features)
    predictions = expit(logits) if negative is None else softmax(logits, axis=1)
    scores = predictions[:, [c for c in range(classes) if c != negative]].max(axis=1)
    sub_bags = output.cluster[0].numpy()
    assert len(set(sub_bags)) == min(size, 4)
    kept = sub_bags == max(set(sub_bags), key=lambda k: scores[sub_bags == k].max())
    np.testing.assert_array_equal(output.representative[0], kept)

    by_label = predictions[kept].mean(axis=0)
    by_feature = by_label / by_label.sum()
    if pooling == "dual":
        hidden = np.tanh(linear(weights, "attend.score.0", features[kept]))
        attention = softmax(linear(weights, "attend.score.2", hidden)[:, 0])
        close(output.attention[:, kept], attention)
        by_feature = softmax(linear(weights, "bag_head", attention @ features[kept]))
    close(output.logits.softmax(1), by_feature)
    for label in range(classes):
        each = np.where(np.arange(classes) == label, by_label, 1 - by_label)
        loss = -np.log(each).mean() if negative is None else -np.log(by_label[label])
        if pooling == "dual":
            loss = (loss - np.log(by_feature[label])) / 2
        close(network.loss(output, torch.tensor([label])), loss)


def test_dsmirl_with_no_negative_class_is_one_dsmirl_for_each_class():
    network, weights, bag, output = prepared("dsmirl", 40, 3, None, widths=(24, 16))
    features, sub_bags = dense(weights, "embed.3", dense(weights, "embed.0", bag)), output.cluster[0].numpy()
    predictions, logits, means = expit(linear(weights, "instance_head", features)), [], []
    kept = [sub_bags == sub_bags[top] for top in predictions.argmax(axis=0)]
    assert len({tuple(rows) for rows in kept}) > 1
    for c, rows in enumerate(kept):
        hidden = np.tanh(linear(weights, "attend.score.0", features[rows]))
        attention = softmax(linear(weights, "attend.score.2", hidden)[:, 0])
        logits.append(linear(weights, "bag_head", attention @ features[rows])[c])
        means.append(predictions[rows, c].mean())
    close(output.logits, logits)
    np.testing.assert_array_equal(output.representative[0], kept[np.argmax(logits)])
    label_loss = -np.log([1 - means[0], means[1], 1 - means[2]]).mean()
    close(network.loss(output, torch.tensor([1])), (label_loss - np.log(softmax(logits)[1])) / 2)


def test_the_pooling_baselines_and_attmil():
    _, weights, bag, output = prepared("max", 30)
    predictions = softmax(linear(weights, "head", dense(weights, "embed.0", bag)), axis=1)
    close(output.logits.softmax(1)[:, 1], predictions[:, 1].max())

    _, weights, bag, output = prepared("mean", 30)
    close(output.logits, linear(weights, "head", dense(weights, "embed.0", bag).mean(axis=0)))

    _, weights, bag, output = prepared("attmil", 30)
    features = dense(weights, "embed.0", bag)
    scores = linear(weights, "attend.score.2", np.tanh(linear(weights, "attend.score.0", features)))
    close(output.logits, linear(weights, "head", softmax(scores[:, 0]) @ features))


def test_dsmil():
    network, weights, bag, output = prepared("dsmil", 30)
    scores = linear(weights, "instance_head", bag)[:, 0]
    queries = np.tanh(linear(weights, "query.2", dense(weights, "query.0", bag)))
    attention = softmax(queries @ queries[scores.argmax()] / np.sqrt(queries.shape[1]))
    probability = expit(linear(weights, "bag_head", attention @ bag))[0]
    close(output.logits.softmax(1)[:, 1], probability)
    close(network.loss(output, torch.tensor([0])), -np.log((1 - probability) * expit(-scores.max())) / 2)


@pytest.mark.parametrize("variant", ["clam_sb", "clam_mb"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("size", [1, 7, 15, 40])
def test_clam(variant, classes, size):
    network, weights, bag, output = prepared(variant, size, classes)
    features = dense(weights, "embed.0", bag)
    gated = np.tanh(linear(weights, "content.0", features)) * expit(linear(weights, "gate.0", features))
    attention = softmax(linear(weights, "score", gated), axis=0) * np.ones(classes)
    logits = np.diag(linear(weights, "head", attention.T @ features))
    close(output.logits, logits)

    label, k, losses = 1, min(8, size // 2), []
    for c in range(classes) if classes > 2 else [label]:
        order, pairs = attention[:, c].argsort(), linear(weights, "instance_heads", features)[:, c::classes]
        taught = [(row, int(c == label)) for row in order[size - k :]]
        taught += [(row, 0) for row in order[:k] if c == label]
        svm = [logsumexp(pairs[row] + (np.arange(2) != truth)) - pairs[row, truth] for row, truth in taught]
        losses.append(np.mean(svm) if k else 0)
    loss = -0.7 * np.log(softmax(logits)[label]) + 0.3 * np.mean(losses)
    close(network.loss(output, torch.tensor([label])), loss)


def normalised(tokens):
    return (tokens - tokens.mean(-1, keepdims=True)) / np.sqrt(tokens.var(-1, keepdims=True) + 1e-5)


def nystrom_block(weights, name, tokens, heads=2, landmarks=32):
    zeros = np.zeros((-len(tokens) % landmarks, tokens.shape[1]))
    projected = linear(weights, f"{name}.project", np.vstack([zeros, normalised(tokens)]))
    queries, keys, values = projected.reshape(len(projected), 3, heads, -1).transpose(1, 2, 0, 3)
    queries = queries / np.sqrt(queries.shape[-1])
    mean_queries, mean_keys = (x.reshape(heads, landmarks, -1, x.shape[-1]).mean(2) for x in (queries, keys))
    pairs = ((queries, mean_keys), (mean_queries, mean_keys), (mean_queries, keys))
    left, middle, right = (softmax(q @ k.mT, axis=-1) for q, k in pairs)
    z, eye = middle.mT / (middle.sum(-1).max() * middle.sum(-2).max()), np.eye(landmarks)
    for _ in range(6):
        z = z @ (13 * eye - middle @ z @ (15 * eye - middle @ z @ (7 * eye - middle @ z))) / 4
    mixed = (left if len(tokens) <= landmarks else left @ z @ right) @ values
    for head, taps in enumerate(weights[f"{name}.along.weight"]):
        mixed[head] += correlate1d(values[head], taps.ravel(), axis=0, mode="constant")
    class_row = np.einsum("hd,htd->ht", queries[:, len(zeros)], keys[:, len(zeros) + 1 :])
    return tokens + linear(weights, f"{name}.out", np.hstack(mixed))[len(zeros) :], class_row


@pytest.mark.parametrize("size", [1, 2, 25, 26, 200])
def test_transmil(size):
    _, weights, bag, output = prepared("transmil", size)
    features, side = dense(weights, "embed.0", bag), int(np.ceil(np.sqrt(size)))
    tokens = np.vstack([weights["class_token"], features, features[: side**2 - size]])
    tokens, first = nystrom_block(weights, "first", tokens)
    for channel, image in enumerate(tokens[1:].T.reshape(-1, side, side).copy()):
        for layer in range(3):
            kernel, bias = (weights[f"positions.convolutions.{layer}.{part}"] for part in ("weight", "bias"))
            tokens[1:, channel] += (
                correlate(image, kernel[channel, 0], mode="constant").ravel() + bias[channel]
            )
    tokens, second = nystrom_block(weights, "second", tokens)
    close(output.attention, softmax(np.vstack([first, second])[:, :size], axis=1).mean(axis=0))
    close(output.logits, linear(weights, "head.1", normalised(tokens[0])))


def test_transmils_probe_leaves_the_rest_alone():
    network = network_of("transmil")
    output, label = network(*padded([np.eye(WIDTH, dtype=np.float32)])), torch.tensor([1])
    others = [value for name, value in network.named_parameters() if not name.startswith("probe")]
    losses = network.loss(output, label)[0], torch.nn.functional.cross_entropy(output.logits, label)
    assert losses[0] == losses[1]
    with_probe, without = (torch.autograd.grad(loss, others, retain_graph=True) for loss in losses)
    assert all(map(torch.equal, with_probe, without))
