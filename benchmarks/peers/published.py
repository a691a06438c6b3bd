"""Published nets, from uint8 pictures or strings to a NumPy array of features."""

import functools
import itertools
from typing import Any

import numpy as np

from benchmarks.peers import Job

WORDS = "why has my new card still not come and how can I move money to another account today"
PICTURES_A_CALL, TEXTS_A_CALL = 8, 32


def examples(name: str, rows: int) -> Any:
    rng = np.random.default_rng(0)
    if name.startswith("sentence-transformers"):
        return [" ".join(rng.choice(WORDS.split(), size)) for size in rng.integers(4, 40, rows)]
    return rng.integers(256, size=(rows, 224, 224, 3), dtype=np.uint8)


def ours(name: str, rows: int) -> Job:
    import jaxnet

    return functools.partial(jaxnet.pretrained.load(name).features, examples(name, rows))


def folded(net: Any) -> Any:
    """Some of timm's batchnorms hold their activation, which stays."""
    from torch import nn

    for parent in list(net.modules()):
        for (first, conv), (second, norm) in itertools.pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, getattr(norm, "act", nn.Identity()))
    return net


def theirs(name: str, rows: int) -> Job:
    """Channels last, with batchnorm folded into the convolutions, and texts sorted by length."""
    import timm
    import torch
    import transformers

    x = examples(name, rows)
    if name.startswith("timm/"):
        net = timm.create_model(f"hf_hub:{name}", pretrained=True, num_classes=0).eval()
        net = folded(net).to(memory_format=torch.channels_last)
    else:
        net = transformers.AutoModel.from_pretrained(name, use_kernels=False).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name) if isinstance(x, list) else None

    def of_pictures(pixels: np.ndarray) -> torch.Tensor:
        outputs = net((torch.from_numpy(pixels).permute(0, 3, 1, 2) - 115.0) / 58)
        return getattr(outputs, "pooler_output", outputs)

    def of_texts(texts: list[str]) -> torch.Tensor:
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        tokens = net(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(tokens.sum(1))

    @torch.inference_mode()
    def job() -> np.ndarray:
        of, size = (of_texts, TEXTS_A_CALL) if tokenizer else (of_pictures, PICTURES_A_CALL)
        given = sorted(x, key=len) if tokenizer else x
        return torch.cat([of(given[i : i + size]) for i in range(0, rows, size)]).numpy()

    return job
