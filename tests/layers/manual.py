"""Each layer's forward and backward pass for one example, written in NumPy from the formulas.

A function takes the layer, its params, the input `x` and the output's gradient `dy`. It returns
the output, the gradient of `x`, and those of the params.
"""

import numpy as np
from scipy.stats import norm


def fc(layer, params, x, dy):
    w = params["w"]
    y = x.ravel() @ w + params["b"]
    return y, (w @ dy).reshape(x.shape), {"w": np.outer(x.ravel(), dy), "b": dy}


def windows(layer, x, dy):
    """Each output position, with the window's cells that lie inside the image, column by column."""
    for row, column in np.ndindex(dy.shape[:2]):
        top, left = row * layer.stride - layer.pad, column * layer.stride - layer.pad
        cells = [(i, j, top + i, left + j) for j in range(layer.sx) for i in range(layer.sy)]
        yield (row, column), [c for c in cells if 0 <= c[2] < x.shape[0] and 0 <= c[3] < x.shape[1]]


def conv(layer, params, x, dy):
    w = params["w"]
    y, dx, dw = np.zeros_like(dy) + params["b"], np.zeros_like(x), np.zeros_like(w)
    for out, cells in windows(layer, x, dy):
        for i, j, *at in cells:
            y[out] += x[*at] @ w[i, j]
            dx[*at] += w[i, j] @ dy[out]
            dw[i, j] += np.outer(x[*at], dy[out])
    return y, dx, {"w": dw, "b": dy.sum(axis=(0, 1))}


def pool(layer, params, x, dy):
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for out, cells in windows(layer, x, dy):
        for channel in range(x.shape[-1]):
            winner = max(((*cell[2:], channel) for cell in cells), key=x.__getitem__)
            y[*out, channel] = x[winner]
            dx[winner] += dy[*out, channel]
    return y, dx, {}


def maxout(layer, params, x, dy):
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for *place, group in np.ndindex(dy.shape):
        members = [(*place, group * layer.group_size + i) for i in range(layer.group_size)]
        winner = max(members, key=x.__getitem__)
        y[*place, group], dx[winner] = x[winner], dy[*place, group]
    return y, dx, {}


def lrn(layer, params, x, dy):
    channels = np.arange(x.shape[-1])
    near = np.abs(channels[:, None] - channels) <= layer.n // 2
    s = layer.k + layer.alpha / layer.n * (x**2 @ near)
    through_s = (dy * x * s ** (-layer.beta - 1)) @ near
    dx = dy * s**-layer.beta - 2 * layer.alpha / layer.n * layer.beta * x * through_s
    return x * s**-layer.beta, dx, {}


def dropout(layer, params, x, dy):
    return x * layer.scale, dy * layer.scale, {}


def linear(layer, params, x, dy):
    return x, dy, {}


def relu(layer, params, x, dy):
    return x * (x > 0), dy * (x > 0), {}


def sigmoid(layer, params, x, dy):
    y = 1 / (1 + np.exp(-x))
    return y, dy * y * (1 - y), {}


def tanh(layer, params, x, dy):
    return np.tanh(x), dy / np.cosh(x) ** 2, {}


def fast_sigmoid(layer, params, x, dy):
    return x / (1 + abs(x)), dy / (1 + abs(x)) ** 2, {}


def leaky_relu(layer, params, x, dy):
    slope = np.where(x > 0, 1, layer.slope)
    return slope * x, slope * dy, {}


def gelu(layer, params, x, dy):
    return x * norm.cdf(x), dy * (norm.cdf(x) + x * norm.pdf(x)), {}


def silu(layer, params, x, dy):
    s = 1 / (1 + np.exp(-x))
    return x * s, dy * (s + x * s * (1 - s)), {}


def avgpool(layer, params, x, dy):
    y, dx = np.zeros_like(dy), np.zeros_like(x)
    for out, cells in windows(layer, x, dy):
        for _, _, *at in cells:
            y[out] += x[*at] / len(cells)
            dx[*at] += dy[out] / len(cells)
    return y, dx, {}


def global_avgpool(layer, params, x, dy):
    count = x.shape[0] * x.shape[1]
    return x.sum(axis=(0, 1)) / count, np.zeros_like(x) + dy / count, {}


def global_maxpool(layer, params, x, dy):
    dx = np.zeros_like(x)
    for channel in range(x.shape[2]):
        cells = [(row, column, channel) for column, row in np.ndindex(x.shape[1], x.shape[0])]
        dx[max(cells, key=x.__getitem__)] = dy[channel]
    return x.max(axis=(0, 1)), dx, {}


def columns(layer, params, x, dy):
    count, numbers = layer.embedded, len(x) - len(layer.levels)
    turns = (params["frequency"] * x[:count] + params["phase"] + 0.5) % 1 - 0.5
    waves, slopes = 8 * turns - 16 * turns * abs(turns), 8 - 32 * abs(turns)
    marks = [np.arange(n) == round(code) for n, code in zip(layer.levels, x[numbers:], strict=True)]
    mixed = np.einsum("mwc,wc->cm", params["mix"], waves)
    d_mixed = dy[numbers : numbers + mixed.size].reshape(mixed.shape)
    d_turns = np.einsum("mwc,cm->wc", params["mix"], d_mixed) * slopes
    dx = np.pad(dy[:numbers] * params["scale"], (0, len(marks)))
    dx[:count] += (d_turns * params["frequency"]).sum(axis=0)
    grads = {
        "scale": dy[:numbers] * x[:numbers],
        "frequency": d_turns * x[:count],
        "phase": d_turns,
    }
    grads["mix"] = np.einsum("cm,wc->mwc", d_mixed, waves)
    return np.concatenate([x[:numbers] * params["scale"], mixed.ravel(), *marks]), dx, grads


def exp(layer, params, x, dy):
    y = np.exp(np.minimum(x, layer.highest))
    return y, dy * y * (x < layer.highest), {}


def prototypes(layer, params, x, dy):
    gaps = x[:, None] - params["centres"]
    distances = np.sqrt((gaps**2).sum(axis=0) + 1e-3)
    shares = np.exp(-4 * distances) / np.exp(-4 * distances).sum()
    d_gaps = -12 * shares * (dy - dy @ shares) * gaps / distances
    return 3 * shares, d_gaps.sum(axis=1), {"centres": -d_gaps}


def standardized(layer, params, x, dy, over):
    def mean(values):
        return values.mean(axis=over, keepdims=True)

    std = np.sqrt(mean((x - mean(x)) ** 2) + layer.eps)
    z, dz, others = (x - mean(x)) / std, dy * params["scale"], tuple(range(x.ndim - 1))
    grads = {"scale": (dy * z).sum(axis=others), "b": dy.sum(axis=others)}
    return z * params["scale"] + params["b"], (dz - mean(dz) - z * mean(dz * z)) / std, grads


def layernorm(layer, params, x, dy):
    return standardized(layer, params, x, dy, over=-1)


def batchnorm(layer, params, x, dy):
    """This one takes a whole batch, in training."""
    return standardized(layer, params, x, dy, over=tuple(range(x.ndim - 1)))


# A loss takes the layer, the logits and the target. It returns the loss and the logits' gradient.


def softmax(layer, logits, label):
    p = np.exp(logits) / np.exp(logits).sum()
    target = np.full(len(p), layer.label_smoothing / len(p))
    target[label] += 1 - layer.label_smoothing
    return -target @ np.log(p), p - target


def svm(layer, scores, label):
    margins = scores - scores[label] + 1
    violated = (margins > 0) & (np.arange(len(scores)) != label)
    return margins[violated].sum(), violated - violated.sum() * np.eye(len(scores))[label]


def regression(layer, values, target):
    return ((values - target) ** 2).sum() / 2, values - target


def huber(layer, values, target):
    error, delta = values - target, layer.delta
    each = np.where(abs(error) <= delta, error**2 / 2, delta * (abs(error) - delta / 2))
    return each.sum(), np.clip(error, -delta, delta)


def multilabel(layer, logits, target):
    p = 1 / (1 + np.exp(-logits))
    return -np.log(np.where(target, p, 1 - p)).sum(), p - target
