"""Small nets as defs, each beside the same net in PyTorch's own layers.

Each function takes the params `p` in jaxnet's layout, a batch `x` with its channels last, and the
rows' `lengths`. It returns the logits.
"""

import torch
from torch import nn
from torch.func import functional_call
from torch.nn import functional as f
from torch.nn.utils import rnn

NETS = []


def net(first, *rest, lengths=(None,), soft=False):
    """Adds one case for each entry of `lengths`, where None stands for whole sequences."""

    def add(forward):
        for own in lengths:
            name = forward.__name__ + ("_unequal" if own else "")
            NETS.append((name, [{"type": "input", **first}, *rest], forward, own, soft))
        return forward

    return add


def layer(kind, **options):
    return {"type": kind, **options}


WHOLE, EACH = layer("softmax", num_classes=3), layer("softmax", num_classes=3, each=True)


def fc(p, x):
    return f.linear(x, p["w"].T, p["b"])


def conv(p, x, **options):
    w = p["w"].permute(3, 2, 0, 1)
    if x.ndim == 3:
        return f.conv1d(x, w[:, :, 0], p["b"], **options)
    return f.conv2d(x, w, p["b"], **options)


def deconv(p, x, **options):
    w = p["w"].permute(2, 3, 0, 1)
    if x.ndim == 3:
        return f.conv_transpose1d(x, w[:, :, 0], p["b"], **options)
    return f.conv_transpose2d(x, w, p["b"], **options)


def recurrent(kind, p, x, lengths):
    """PyTorch has two biases for each gate, of which only the GRU's last needs to stay apart."""
    size, weights = len(p["u"]), {}
    for ours, theirs in [("", "l0"), ("_back", "l0_reverse")][: 1 + ("w_back" in p)]:
        second = f.pad(p["c" + ours], (2 * size, 0)) if kind is nn.GRU else torch.zeros(4 * size)
        weights |= {
            f"weight_ih_{theirs}": p["w" + ours].T,
            f"weight_hh_{theirs}": p["u" + ours].T,
            f"bias_ih_{theirs}": p["b" + ours],
            f"bias_hh_{theirs}": second,
        }
    module = kind(x.shape[-1], size, bidirectional="w_back" in p)
    packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
    outputs, _ = functional_call(module, weights, (packed,), strict=True)
    return rnn.pad_packed_sequence(outputs, batch_first=True)[0]


def padding(x, lengths):
    return torch.arange(x.shape[1]) >= lengths[:, None]


def future(x):
    return torch.ones(x.shape[1], x.shape[1], dtype=bool).triu(1)


def projections(p, prefix=""):
    return {
        f"{prefix}in_proj_weight": p["w"].T,
        f"{prefix}in_proj_bias": p["b"],
        f"{prefix}out_proj.weight": p["w_out"].T,
        f"{prefix}out_proj.bias": p["b_out"],
    }


def attention(p, x, heads, **masks):
    module = nn.MultiheadAttention(x.shape[-1], heads, batch_first=True)
    return functional_call(module, projections(p), (x, x, x), masks, strict=True)[0]


def block(p, x, heads, **masks):
    weights, depth = projections(p["transformer1.attention"], "self_attn."), x.shape[-1]
    parts = {"norm1": "norm1", "norm2": "norm2", "linear1": "wide", "linear2": "narrow"}
    for theirs, ours in parts.items():
        own = p[f"transformer1.{ours}"]
        weights[f"{theirs}.weight"] = own["scale"] if "scale" in own else own["w"].T
        weights[f"{theirs}.bias"] = own["b"]
    options = {"dropout": 0, "activation": "gelu", "batch_first": True, "norm_first": True}
    module = nn.TransformerEncoderLayer(depth, heads, 4 * depth, **options)
    return functional_call(module, weights, (x,), masks, strict=True)


def each_alone(forward, x, lengths):
    """For layers that know no padding. `forward` takes a batch of one, with its channels first."""
    rows = [forward(row[None, :length].mT)[0].T for row, length in zip(x, lengths, strict=True)]
    return rnn.pad_sequence(rows, batch_first=True)


@net(
    {"length": 5, "vocabulary": 7},
    layer("embedding", num_neurons=4),
    layer("class_token"),
    layer("positions"),
    layer("transformer", heads=2),
    layer("first"),
    WHOLE,
    lengths=[[3, 5, 1]],
    soft=True,
)
def encoder(p, x, lengths):
    x = f.embedding(x, p["embedding1"]["w"])
    x = torch.cat([p["class_token1"]["w"].expand(len(x), 1, -1), x], 1) + p["positions1"]["w"]
    return fc(p["fc3"], block(p, x, 2, src_key_padding_mask=padding(x, lengths + 1))[:, 0])


@net({"length": 5, "out_depth": 4}, layer("transformer", heads=2, causal=True), EACH, soft=True)
def decoder(p, x, lengths):
    return fc(p["fc3"], block(p, x, 2, src_mask=future(x)))


@net(
    {"length": 5, "out_depth": 6},
    layer("attention", heads=2, causal=True),
    layer("attention", heads=3),
    EACH,
    lengths=[None, [3, 5, 1]],
)
def attending(p, x, lengths):
    x = attention(p["attention1"], x, 2, key_padding_mask=padding(x, lengths), attn_mask=future(x))
    return fc(p["fc1"], attention(p["attention2"], x, 3, key_padding_mask=padding(x, lengths)))


@net(
    {"length": 5, "out_depth": 2},
    layer("gru", num_neurons=3),
    layer("lstm", num_neurons=4),
    layer("last"),
    WHOLE,
    lengths=[None, [3, 5, 1]],
)
def one_way(p, x, lengths):
    x = recurrent(nn.LSTM, p["lstm1"], recurrent(nn.GRU, p["gru1"], x, lengths), lengths)
    return fc(p["fc1"], x[torch.arange(len(x)), lengths - 1])


@net(
    {"length": 5, "out_depth": 3},
    layer("lstm", num_neurons=2, bidirectional=True),
    layer("gru", num_neurons=3, bidirectional=True),
    EACH,
    lengths=[None, [3, 5, 1]],
)
def both_ways(p, x, lengths):
    x = recurrent(nn.GRU, p["gru1"], recurrent(nn.LSTM, p["lstm1"], x, lengths), lengths)
    return fc(p["fc1"], x)


@net(
    {"length": 23, "out_depth": 2},
    layer("conv", sx=3, filters=4, dilation=2, pad="causal"),
    layer("conv", sx=4, filters=2, groups=2, pad="same"),
    layer("pool", sx=3, pad=1),
    layer("conv", sx=3, filters=4, stride=2, pad=1),
    layer("avgpool", sx=3, pad=1),
    EACH,
    lengths=[None, [10, 23, 17]],
)
def along_time(p, x, lengths):
    def forward(x):
        x = conv(p["conv1"], f.pad(x, (4, 0)), dilation=2)
        x = f.max_pool1d(conv(p["conv2"], x, groups=2, padding="same"), 3, 2, 1)
        x = conv(p["conv3"], x, stride=2, padding=1)
        return f.avg_pool1d(x, 3, 2, 1, count_include_pad=False)

    return fc(p["fc1"], each_alone(forward, x, lengths))


@net(
    {"length": 3, "out_depth": 3},
    layer("deconv", sx=5, filters=4, stride=2, pad=1),
    layer("groupnorm", groups=2),
    layer("upsample", mode="linear"),
    layer("deconv", sx=4, filters=2, stride=2, pad="same"),
    layer("upsample"),
    EACH,
    lengths=[[2, 3, 1]],
)
def stretching(p, x, lengths):
    def forward(x):
        x = deconv(p["deconv1"], x, stride=2, padding=1)
        x = f.group_norm(x, 2, p["groupnorm1"]["scale"], p["groupnorm1"]["b"])
        x = f.interpolate(x, scale_factor=2, mode="linear")
        return f.interpolate(deconv(p["deconv2"], x, stride=2, padding=1), scale_factor=2)

    return fc(p["fc1"], each_alone(forward, x, lengths))


@net(
    {"length": 5, "out_depth": 2},
    layer("batchnorm"),
    layer("fc", num_neurons=4, each=True),
    layer("l2norm"),
    EACH,
    lengths=[[3, 5, 1]],
)
def normed_steps(p, x, lengths):
    real, norm = ~padding(x, lengths), p["batchnorm1"]
    steps = f.batch_norm(x[real], norm["mean"], norm["var"], norm["scale"], norm["b"], True)
    x = torch.zeros_like(x).index_put((real,), steps)
    return fc(p["fc2"], f.normalize(fc(p["fc1"], x), dim=-1))


@net(
    {"out_sy": 5, "out_sx": 7, "out_depth": 4},
    layer("conv", sx=3, sy=2, filters=6, groups=2, pad=1, activation="hard_swish"),
    layer("conv", sx=3, filters=6, groups=6, stride=2, pad=1),
    layer("conv", sx=2, filters=4, dilation=2, pad="same"),
    layer("groupnorm", groups=2, name="features"),
    layer("global_avgpool"),
    layer("fc", num_neurons=4, activation="hard_sigmoid", name="gate"),
    layer("reshape", shape=[-1, 8], inputs=["features", "gate"], merge="product"),
    EACH,
)
def mobile(p, x, lengths):
    x = f.hardswish(conv(p["conv1"], x.movedim(-1, 1), groups=2, padding=1))
    x = conv(p["conv2"], x, groups=6, stride=2, padding=1)
    x = conv(p["conv3"], x, dilation=2, padding="same")
    x = f.group_norm(x, 2, p["features"]["scale"], p["features"]["b"])
    x = x * f.hardsigmoid(fc(p["gate"], x.mean((2, 3))))[..., None, None]
    return fc(p["fc2"], x.movedim(1, -1).reshape(len(x), -1, 8))


@net(
    {"out_sy": 2, "out_sx": 3, "out_depth": 2},
    layer("deconv", sx=3, sy=4, filters=2, stride=3, pad=2, name="cut"),
    layer("deconv", sx=3, filters=2, stride=2, pad="same", name="same"),
    layer("upsample", mode="linear", inputs=["cut"], name="smooth"),
    layer("upsample", inputs=["cut"], name="blocks"),
    EACH | {"inputs": ["same", "smooth", "blocks"], "merge": "product"},
)
def growing(p, x, lengths):
    x = deconv(p["cut"], x.movedim(-1, 1), stride=3, padding=2)
    same = deconv(p["same"], x, stride=2)[..., :-1, :-1]  # PyTorch has no "same" for it.
    smooth = f.interpolate(x, scale_factor=2, mode="bilinear")
    return fc(p["fc1"], (same * smooth * f.interpolate(x, scale_factor=2)).movedim(1, -1))
