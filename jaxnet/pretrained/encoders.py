"""Transformers without a head: DINOv2 for pictures, and sentence-transformers' BERTs for text."""

import json
import math
from typing import Any

import numpy as np

from jaxnet.errors import DefError
from jaxnet.model import Model
from jaxnet.pretrained.files import Files
from jaxnet.pretrained.parts import Parts, pictures
from jaxnet.pretrained.text import Text

PLAIN = {
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "use_swiglu_ffn": False,
    "do_normalize": True,
    "do_center_crop": True,
}
"""Settings whose other values would need other layers."""

POOLS = {"pooling_mode_mean_tokens": "global_avgpool", "pooling_mode_cls_token": "first"}


def dinov2(files: Files, config: Any, size: int | None) -> Model:
    """Its outputs are the class token's."""
    how = files.json("preprocessor_config.json")
    _check_plain(config | how)
    crop, patch, eps = how["crop_size"]["height"], config["patch_size"], config["layer_norm_eps"]
    parts, side = Parts(files.weights()), size or crop
    parts.add("input", "pixels", out_sx=side, out_sy=side, out_depth=3)
    parts.conv("embeddings.patch_embeddings.projection", stride=patch, pad=0)
    parts.add("reshape", "patches", shape=[-1, config["hidden_size"]])
    parts.add("class_token", "cls_token", {"w": parts.take("embeddings.cls_token")[0]})
    places = _regridded(parts.take("embeddings.position_embeddings")[0], side // patch)
    parts.add("positions", "embeddings", {"w": places})
    for i in range(config["num_hidden_layers"]):
        block, source = f"encoder.layer.{i}", parts.last
        parts.norm("layernorm", f"{block}.norm1", eps=eps)
        _attention(parts, f"{block}.attention", "attention", config)
        _scale(parts, f"{block}.layer_scale1", "w_out", "b_out")
        middle = parts.sum(f"{block}.middle", source)
        parts.norm("layernorm", f"{block}.norm2", eps=eps)
        parts.dense(f"{block}.mlp.fc1", each=True, activation="gelu")
        parts.dense(f"{block}.mlp.fc2", each=True)
        _scale(parts, f"{block}.layer_scale2", "w", "b")
        parts.sum(block, middle)
    parts.add("first", "pooled")
    parts.norm("layernorm", "layernorm", eps=eps)
    share = crop / how["size"]["shortest_edge"]
    return parts.model(pictures(side, share, how["image_mean"], how["image_std"]))


def bert(files: Files, config: Any, size: int | None) -> Model:
    """Its outputs are sentence embeddings."""
    _check_plain(config)
    pool, normalizes = _pooling(files)
    how, tokenizer = files.json("sentence_bert_config.json"), files.json("tokenizer.json")
    _check_plain(how, {"do_lower_case": False})  # This one is besides the tokenizer's own.
    parts, eps = Parts(files.weights()), config["layer_norm_eps"]
    words = parts.take("embeddings.word_embeddings.weight")
    places = parts.take("embeddings.position_embeddings.weight")[: how["max_seq_length"]]
    first_sentence = parts.take("embeddings.token_type_embeddings.weight")[0]
    parts.add("input", "tokens", length=len(places), vocabulary=len(words))
    parts.add("embedding", "words", {"w": words}, num_neurons=words.shape[1])
    parts.add("positions", "positions", {"w": places + first_sentence})
    parts.norm("layernorm", "embeddings.LayerNorm", eps=eps)
    for i in range(config["num_hidden_layers"]):
        block, source = f"encoder.layer.{i}", parts.last
        _attention(parts, f"{block}.attention", "self", config)
        parts.sum(f"{block}.middle", source)
        middle = parts.norm("layernorm", f"{block}.attention.output.LayerNorm", eps=eps)
        parts.dense(f"{block}.intermediate.dense", each=True, activation="gelu")
        parts.dense(f"{block}.output.dense", each=True)
        parts.sum(block, middle)
        parts.norm("layernorm", f"{block}.output.LayerNorm", eps=eps)
    parts.add(pool, "pooled")
    if normalizes:
        parts.add("l2norm", "normalized")
    cut = {"max_length": len(places), "strategy": "LongestFirst", "stride": 0}
    tokenizer = json.dumps(tokenizer | {"truncation": cut, "padding": None})
    return parts.model(Text((len(places),), len(words), tokenizer=tokenizer))


def _check_plain(config: Any, plain: dict[str, Any] = PLAIN) -> None:
    for key, usual in plain.items():
        if config.get(key, usual) != usual:
            raise DefError(f"its {key} is {config[key]!r}, and only {usual!r} is supported.")


def _pooling(files: Files) -> tuple[str, bool]:
    """The layer that makes one vector of the tokens', and whether that gets length 1."""
    modules = [module["type"].rpartition(".")[2] for module in files.json("modules.json")]
    if modules not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        raise DefError(f"its modules are {modules}, but only pooling and normalizing may follow.")
    modes = [key for key, on in files.json("1_Pooling/config.json").items() if "mode" in key and on]
    if len(modes) != 1 or modes[0] not in POOLS:
        raise DefError(f"it pools by {modes}, and only one of {list(POOLS)} is supported.")
    return POOLS[modes[0]], "Normalize" in modules


def _attention(parts: Parts, name: str, inner: str, config: Any) -> None:
    three = [parts.dense_params(f"{name}.{inner}.{part}") for part in ("query", "key", "value")]
    params = {key: np.concatenate([own[key] for own in three], axis=-1) for key in "wb"}
    params |= {f"{k}_out": a for k, a in parts.dense_params(f"{name}.output.dense").items()}
    parts.add("attention", name, params, heads=config["num_attention_heads"])


def _scale(parts: Parts, name: str, *keys: str) -> None:
    """Folds a factor for each channel into the last layer's params."""
    factors, params = parts.take(f"{name}.lambda1"), parts.params[parts.last]
    params |= {key: params[key] * factors for key in keys}


def _regridded(places: np.ndarray, side: int) -> np.ndarray:
    """The class token's vector, and a square of the patches', brought to another `side`.

    This is PyTorch's bicubic interpolation, whose kernel is sharper than JAX's and Pillow's.
    """
    old, a = math.isqrt(len(places) - 1), -0.75
    centres = (np.arange(side)[:, None] + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    mix = np.einsum("nt,nto->no", np.where(d <= 1, near, far), np.eye(old)[taps.clip(0, old - 1)])
    grid = np.einsum("yi,xj,ijd->yxd", mix, mix, places[1:].reshape(old, old, -1), optimize=True)
    return np.concatenate([places[:1], grid.reshape(side**2, -1)])
