"""Writes published.json: what timm and transformers make of small random nets, and of real ones.

Run it from the project's root, as ``python -m tests.reference.record_published``.
"""

import json
import tempfile

import safetensors.numpy
import timm
import torch
import transformers
from timm.models import mobilenetv3, resnet

from jaxnet.pretrained import NAMES
from tests.support.published import RECORDED, TEXTS, pixels, weights

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SMALL = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 3}
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] the cat dog ##s sat on mat a naive . , !"
KEPT = 48
"""How many of each row's outputs are recorded."""


def scaled(side):
    x = (torch.tensor(pixels(side)) / 255 - torch.tensor(MEAN)) / torch.tensor(STD)
    return x.permute(0, 3, 1, 2)


def sentences(net, tokenizer, length):
    """Mean pooling and normalizing, as on the model's card."""
    batch = tokenizer(TEXTS, padding=True, truncation=True, max_length=length, return_tensors="pt")
    mask = batch["attention_mask"][..., None]
    return torch.nn.functional.normalize(
        (net(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
    )


def figures(outputs):
    return outputs[:, :KEPT].double().numpy().round(7).tolist()


def small(net, files, run):
    """Through its files, whose names for the weights are not those in memory."""
    with tempfile.TemporaryDirectory() as folder:
        net.save_pretrained(folder)
        arrays = safetensors.numpy.load_file(path := f"{folder}/model.safetensors")
        layout = {name: list(arrays[name].shape) for name in sorted(arrays)}
        safetensors.numpy.save_file(weights(layout), path, {"format": "pt"})
        outputs = run(type(net).from_pretrained(folder, use_kernels=False).eval())
    return {"files": files, "layout": layout, "outputs": figures(outputs)}


def small_timm(architecture, net):
    how = {"input_size": [3, 72, 72], "crop_pct": 0.9, "mean": MEAN, "std": STD}
    config = {"architecture": architecture, "pretrained_cfg": how}
    layout = {name: list(array.shape) for name, array in net.state_dict().items()}
    net.load_state_dict({name: torch.tensor(array) for name, array in weights(layout).items()})
    outputs = figures(net.eval()(scaled(72)))
    return {"files": {"config.json": config}, "layout": layout, "outputs": outputs}


def small_dinov2():
    config = transformers.Dinov2Config(**SMALL, image_size=98, patch_size=14)
    how = {"crop_size": {"height": 56}, "size": {"shortest_edge": 64}}
    files = {
        "config.json": config.to_dict(),
        "preprocessor_config.json": how | {"image_mean": MEAN, "image_std": STD},
    }
    return small(transformers.Dinov2Model(config), files, lambda net: net(scaled(56)).pooler_output)


def small_bert():
    vocabulary = {word: i for i, word in enumerate(WORDS.split())}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary)
    config = transformers.BertConfig(
        **SMALL, vocab_size=len(vocabulary), intermediate_size=20, max_position_embeddings=50
    )
    modules = ["Transformer", "Pooling", "Normalize"]
    files = {
        "config.json": config.to_dict(),
        "tokenizer.json": json.loads(tokenizer.backend_tokenizer.to_str()),
        "sentence_bert_config.json": {"max_seq_length": 40},
        "modules.json": [{"type": f"sentence_transformers.models.{name}"} for name in modules],
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
    }
    return small(transformers.BertModel(config), files, lambda net: sentences(net, tokenizer, 40))


def real(name):
    if name.startswith("timm/"):
        return timm.create_model(f"hf_hub:{name}", pretrained=True).eval()(scaled(224))
    net = transformers.AutoModel.from_pretrained(name, use_kernels=False).eval()
    if "dinov2" in name:
        return net(scaled(224)).pooler_output
    return sentences(net, transformers.AutoTokenizer.from_pretrained(name), 256)


def record():
    sizes = {"layers": (1, 2, 1, 1), "channels": (4, 6, 8, 10), "num_classes": 5}
    convnets = {
        "resnet18": resnet.ResNet(resnet.BasicBlock, **sizes),
        "resnet50": resnet.ResNet(resnet.Bottleneck, **sizes),
        "mobilenetv3_small_050": mobilenetv3.mobilenetv3_small_050(num_classes=5),
    }
    cases = {name: small_timm(name, net) for name, net in convnets.items()}
    return {
        "versions": {library.__name__: library.__version__ for library in (timm, transformers)},
        "small": cases | {"dinov2": small_dinov2(), "bert": small_bert()},
        "real": {name: figures(real(name)) for name in NAMES},
    }


if __name__ == "__main__":
    with torch.no_grad():
        RECORDED.write_text(json.dumps(record(), separators=(",", ":")) + "\n")
