"""Writes pytorch.json. It needs PyTorch, which the tests do not."""

import json
from pathlib import Path

import torch
from torch import nn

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


cases = [record(name, *case) for name, case in CASES.items()]
Path(__file__).with_name("pytorch.json").write_text(json.dumps(cases) + "\n")
