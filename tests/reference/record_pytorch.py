"""Writes pytorch*.json. It needs PyTorch, which the tests do not."""

import json
from pathlib import Path

import jax
import numpy as np
import torch
from pytorch_nets import NETS, WHOLE, fc, layer, padding
from torch import nn

from jaxnet import Net

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)

CASES = {
    "batchnorm_flat": ({"type": "batchnorm"}, nn.BatchNorm1d(3), (5, 3)),
    "batchnorm_images": (
        {"type": "batchnorm", "momentum": 0.3, "eps": 0.01},
        nn.BatchNorm2d(2, eps=0.01, momentum=0.3),
        (2, 2, 3, 2),
    ),
    "layernorm": ({"type": "layernorm"}, nn.LayerNorm(3), (2, 1, 2, 3)),
    "avgpool": ({"type": "avgpool", "sx": 2}, nn.AvgPool2d(2), (1, 4, 5, 2)),
    "avgpool_padded": (
        {"type": "avgpool", "sx": 3, "sy": 2, "stride": 2, "pad": 1},
        nn.AvgPool2d((2, 3), 2, 1, count_include_pad=False),
        (1, 3, 4, 2),
    ),
}


def record(name, d, module, shape):
    """Three training batches and then one to predict, all with their channels last."""
    for param in module.parameters():
        param.data = torch.randn(param.shape).round(decimals=2)
    calls = []
    for training in (True, True, True, False):
        x = (2 * torch.randn(shape) + 1).round(decimals=2)
        module.train(training)
        is_layernorm = d["type"] == "layernorm"
        y = module(x) if is_layernorm else module(x.movedim(-1, 1)).movedim(1, -1)
        running = {k: getattr(module, f"running_{k}", None) for k in ("mean", "var")}
        state = {k: v.tolist() for k, v in running.items() if v is not None}
        calls.append({"training": training, "x": x.tolist(), "y": y.tolist(), "state": state})
    params = dict(zip(("scale", "b"), (p.tolist() for p in module.parameters()), strict=False))
    return {"name": name, "torch": torch.__version__, "def": d, "params": params, "calls": calls}


def normal(shape, spread=1.0):
    return (spread * torch.randn(shape)).round(decimals=2)


def random_params(net):
    return {
        name: {key: normal(shape, 0.6).requires_grad_() for key, shape in shapes.items()}
        for name, shapes in net.param_shapes.items()
    }


def record_net(name, defs, forward, lengths, soft):
    """One batch in training mode. What pads `x` is noise, and the loss ignores its targets."""
    net, rows = Net(defs), len(lengths) if lengths else 2
    params, shape, vocabulary = random_params(net), (rows, *net.in_shape), defs[0].get("vocabulary")
    state = jax.tree.map(lambda a: torch.tensor(a.tolist()), net.init_state())
    x = torch.randint(vocabulary, shape) if vocabulary else normal(shape, 2).requires_grad_()
    arrays = {key: own | state.get(key, {}) for key, own in params.items()}
    logits = forward(arrays, x, torch.tensor(lengths or [shape[1]] * rows))

    y = torch.randint(3, logits.shape[:-1])
    if soft:
        y = torch.tensor([[0.5, 0.5, 0], [0.125, 0.25, 0.625], [0.75, 0.125, 0.125]])[y]
    elif lengths and logits.ndim == 3:
        is_padding = padding(logits, torch.tensor(net.out_lengths(np.array(lengths))))
        logits, y = logits.masked_fill(is_padding[..., None], 0), y.masked_fill(is_padding, -100)
    flat = y.flatten(0, logits.ndim - 2)
    loss = nn.functional.cross_entropy(logits.flatten(0, -2), flat, ignore_index=-100)
    loss.backward()

    given = {"name": name, "defs": defs, "params": params, "x": x, "lengths": lengths, "y": y}
    grads = jax.tree.map(lambda p: p.grad, params)
    return given | {"logits": logits, "loss": loss, "state": state, "grads": grads, "dx": x.grad}


METHODS = {
    "adamw": {"method": "adamw", "learning_rate": 0.05, "weight_decay": 0.3},
    "adamw_clipped": {"method": "adamw", "learning_rate": 0.05, "weight_decay": 0, "clip_norm": 1},
    "sgd_clipped": {"method": "sgd", "learning_rate": 0.3, "momentum": 0.5, "clip_norm": 1},
}


def record_steps(name, options):
    """Five updates, on batches whose gradients fall on both sides of `clip_norm`."""
    defs = [layer("input", out_depth=4), layer("fc", num_neurons=2), WHOLE]
    params, rate = random_params(Net(defs)), options["learning_rate"]
    weights, biases = ([own[key] for own in params.values()] for key in "wb")
    if options["method"] == "adamw":
        groups = [{"params": weights}, {"params": biases, "weight_decay": 0}]
        optimizer = torch.optim.AdamW(groups, rate, weight_decay=options["weight_decay"])
    else:
        optimizer = torch.optim.SGD(weights + biases, rate, options["momentum"])

    start, steps = jax.tree.map(torch.clone, params), []
    for spread in 5, 0.1, 3, 0.1, 5:
        x, y = normal((6, 4), spread), torch.arange(6) % 3
        optimizer.zero_grad()
        nn.functional.cross_entropy(fc(params["fc2"], fc(params["fc1"], x)), y).backward()
        norm = nn.utils.clip_grad_norm_(weights + biases, options.get("clip_norm", torch.inf))
        optimizer.step()
        steps.append({"x": x, "y": y, "norm": norm, "params": jax.tree.map(torch.clone, params)})
    return {"name": name, "defs": defs, "options": options, "params": start, "steps": steps}


def write(name, cases):
    cases = [case | {"torch": torch.__version__} for case in cases]
    text = json.dumps(cases, default=torch.Tensor.tolist)
    Path(__file__).with_name(f"{name}.json").write_text(text + "\n")


write("pytorch", [record(name, *case) for name, case in CASES.items()])
write("pytorch_nets", [record_net(*case) for case in NETS])
write("pytorch_steps", [record_steps(*case) for case in METHODS.items()])
