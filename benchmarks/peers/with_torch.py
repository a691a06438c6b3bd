"""PyTorch at its best on a CPU: channels last, fused or foreach optimizers, no DataLoader."""

import functools

import numpy as np
import torch
from torch import nn

from benchmarks.peers import Job
from benchmarks.workloads import NUM_CLASSES, Def, Workload

OPTIMIZERS = {
    "sgd": lambda params: torch.optim.SGD(params, lr=0.01, momentum=0.9, fused=True),
    "adam": lambda params: torch.optim.Adam(params, lr=0.001, fused=True),
    "adadelta": lambda params: torch.optim.Adadelta(params, rho=0.95, eps=1e-8, foreach=True),
}


def modules(d: Def) -> list[nn.Module]:
    if d["type"] == "pool":
        return [nn.MaxPool2d(d["sx"], d["stride"])]
    if d["type"] == "conv":
        return [nn.LazyConv2d(d["filters"], d["sx"], d["stride"], d["pad"]), nn.ReLU(inplace=True)]
    return [nn.Flatten(), nn.LazyLinear(d["num_neurons"]), nn.ReLU(inplace=True)]


def as_tensor(x: np.ndarray) -> torch.Tensor:
    """Images become a channels-first view of channels-last memory."""
    return torch.from_numpy(x).permute(0, 3, 1, 2) if x.ndim == 4 else torch.from_numpy(x)


def eager(work: Workload, *, compile: bool = False) -> Job:
    hidden = [module for d in work.hidden for module in modules(d)]
    model = nn.Sequential(*hidden, nn.Flatten(), nn.LazyLinear(NUM_CLASSES))
    model(as_tensor(np.zeros((2, *work.shape), np.float32)))  # Fixes the lazy sizes.
    model = model.to(memory_format=torch.channels_last)
    optimizer = OPTIMIZERS[work.method](model.parameters())

    def loss(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(model(x), y)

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
