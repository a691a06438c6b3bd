"""Each layer's forward and backward pass for one example, written in NumPy from the formulas.

A function takes the layer, its params, the input `x` and the output's gradient `dy`. It returns
the output, the gradient of `x`, and those of the params.
"""

import numpy as np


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


# A loss takes the layer, the logits and the target. It returns the loss and the logits' gradient.


def softmax(layer, logits, label):
    p = np.exp(logits) / np.exp(logits).sum()
    return -np.log(p[label]), p - np.eye(len(p))[label]


def svm(layer, scores, label):
    margins = scores - scores[label] + 1
    violated = (margins > 0) & (np.arange(len(scores)) != label)
    return margins[violated].sum(), violated - violated.sum() * np.eye(len(scores))[label]


def regression(layer, values, target):
    return ((values - target) ** 2).sum() / 2, values - target
