"""PyTorch at its best on a CPU: channels last, fused or foreach optimizers, no DataLoader."""

import functools
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from benchmarks.peers import Job, body, margins, window, wired
from benchmarks.workloads import Workload
from jaxnet.net.graph import Node

OPTIMIZERS = {
    "sgd": lambda params: torch.optim.SGD(params, lr=0.01, momentum=0.9, fused=True),
    "adam": lambda params: torch.optim.Adam(params, lr=0.001, fused=True),
    "adamw": lambda params: torch.optim.AdamW(params, lr=0.001, fused=True),
    "adadelta": lambda params: torch.optim.Adadelta(params, rho=0.95, eps=1e-8, foreach=True),
}


class Plain(nn.Module):
    def __init__(self, function: Callable) -> None:
        super().__init__()
        self.forward = function


class Positions(nn.Embedding):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.weight


class Attention(nn.Module):
    def __init__(self, depth: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.qkv, self.out = nn.Linear(depth, 3 * depth), nn.Linear(depth, depth)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.qkv(x).chunk(3, dim=2)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return self.out(y.transpose(1, 2).flatten(2))


SIMPLE = {
    "relu": lambda: nn.ReLU(inplace=True),
    "tanh": nn.Tanh,
    "gelu": nn.GELU,
    "linear": nn.Identity,
    "maxout": lambda: Plain(lambda x: torch.maximum(x[:, 0::2], x[:, 1::2])),
    "last": lambda: Plain(lambda x: x[:, -1]),
}


def sliding(node: Node, module: nn.Module) -> list[nn.Module]:
    """A sequence is viewed as an image of one row, since Conv1d has no channels-last form."""
    if len(node.in_shape) == 3:
        return [module]
    return [
        Plain(lambda x: x[:, None].permute(0, 3, 1, 2)),
        module,
        Plain(lambda x: x.squeeze(2).mT),
    ]


def modules(node: Node) -> list[nn.Module]:
    """Images are ``(batch, depth, sy, sx)``, and sequences ``(batch, steps, depth)``."""
    layer, depth = node.layer, node.in_shape[-1]
    match layer.type:
        case "fc" if layer.each:
            each = functools.partial(nn.Conv2d, kernel_size=1) if node.in_shape[2:] else nn.Linear
            return [each(depth, layer.num_neurons)]
        case "fc":
            linear = nn.Linear(math.prod(node.in_shape), layer.num_neurons)
            return [linear] if len(node.in_shape) == 1 else [nn.Flatten(), linear]
        case "conv":
            sizes = depth, layer.filters, window(node), layer.stride, margins(node)
            return sliding(node, nn.Conv2d(*sizes, groups=layer.groups, bias=layer.bias))
        case "deconv":
            return [nn.ConvTranspose2d(depth, layer.filters, layer.sx, layer.stride)]
        case "pool" | "avgpool":
            pool = nn.MaxPool2d if layer.type == "pool" else nn.AvgPool2d
            return sliding(node, pool(window(node), layer.stride))
        case "global_avgpool":
            return [*sliding(node, nn.AdaptiveAvgPool2d(1)), nn.Flatten()]
        case "gru" | "lstm":
            steps = getattr(nn, layer.type.upper())(depth, layer.num_neurons, batch_first=True)
            return [steps, Plain(lambda outputs_and_state: outputs_and_state[0])]
        case "embedding":
            return [nn.Embedding(layer.vocabulary, layer.num_neurons)]
        case "positions":
            return [Positions(*node.in_shape)]
        case "attention":
            return [Attention(depth, layer.heads, layer.causal)]
        case "layernorm":
            return [nn.LayerNorm(depth)]
        case "batchnorm":
            return [(nn.BatchNorm1d if len(node.in_shape) == 1 else nn.BatchNorm2d)(depth)]
        case "lrn":
            return [nn.LocalResponseNorm(layer.n, layer.alpha, layer.beta, layer.k)]
        case "dropout":
            return [nn.Dropout(layer.drop_prob)]
    return [SIMPLE[layer.type]()]


class Graph(nn.Module):
    def __init__(self, nodes: tuple[Node, ...]) -> None:
        super().__init__()
        self.nodes = nodes
        self.layers = nn.ModuleList(nn.Sequential(*modules(node)) for node in nodes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return wired(self.nodes, self.layers, x, lambda parts: torch.cat(parts, dim=1))


def build(work: Workload) -> nn.Module:
    nodes = body(work)
    is_chain = not any(node.merge for node in nodes)
    model = nn.Sequential(*(m for n in nodes for m in modules(n))) if is_chain else Graph(nodes)
    return model.to(memory_format=torch.channels_last)


def as_tensor(x: np.ndarray) -> torch.Tensor:
    """Images become a channels-first view of channels-last memory."""
    return torch.from_numpy(x).permute(0, 3, 1, 2) if x.ndim == 4 else torch.from_numpy(x)


def eager(work: Workload, *, compile: bool = False) -> Job:
    model = build(work)
    optimizer = OPTIMIZERS[work.method](model.parameters())

    def loss(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        logits = model(x)
        if logits.ndim == 3:
            logits, y = logits.flatten(0, 1), y.flatten()
        return nn.functional.cross_entropy(logits, y)

    objective = torch.compile(loss) if compile else loss
    update = optimizer.step
    if compile and work.method == "adadelta":  # The one optimizer here with no fused form.
        update = torch.compile(optimizer.step)

    def train(x: np.ndarray, y: np.ndarray) -> object:
        order = np.random.default_rng(0).permutation(len(x))
        inputs, labels = as_tensor(x[order]), torch.from_numpy(y[order])
        for batch in zip(inputs.split(work.batch_size), labels.split(work.batch_size), strict=True):
            optimizer.zero_grad()
            objective(*batch).backward()
            update()
        return model

    return functools.partial(train, *work.data())


def compiled(work: Workload) -> Job:
    return eager(work, compile=True)


def predict(work: Workload) -> Job:
    """Large batches are cut into the pieces that PyTorch runs fastest."""
    model, x = build(work).eval(), work.data()[0]
    piece = 4096 if work.is_dense else 128

    def classes(batch: np.ndarray) -> np.ndarray:
        if len(batch) > piece:
            return np.concatenate(
                [classes(batch[i : i + piece]) for i in range(0, len(batch), piece)]
            )
        return model(as_tensor(batch)).argmax(1).numpy()

    @torch.inference_mode()
    def run() -> object:
        return [classes(batch) for batch in x.reshape(-1, work.batch_size, *work.shape)]

    return run


def save_and_load(work: Workload, folder: str) -> Job:
    model, path = build(work), f"{folder}/model.pt"
    return lambda: (torch.save(model.state_dict(), path), model.load_state_dict(torch.load(path)))
