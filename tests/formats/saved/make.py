"""Wrote the files beside it. Run it only to add a new format version; never replace a file."""

import json
import pickle
import tempfile
from pathlib import Path

import numpy as np

import jaxnet
from jaxnet.storage import FORMAT_VERSION
from tests.formats.test_saved import RUN, carried_on, rows_for
from tests.support.nets import CLASSIFIER, blobs, conv, inputs, pool, regression, softmax
from tests.support.sequences import layer, sentences, tokens
from tests.support.tables import shop

folder = Path(__file__).parent / f"v{FORMAT_VERSION}"
folder.mkdir()
x, y = blobs()
pixels = np.random.default_rng(0).integers(256, size=(64, 8, 8, 1), dtype=np.uint8)
net = jaxnet.Net([inputs(6, 6, 1), conv(3, 2), {"type": "batchnorm"}, pool(2), regression(1)])
options = {"augment": {"crop": 6}, "standardize": True, "epochs": 30, "learning_rate": 0.01}
trainer = jaxnet.Trainer(CLASSIFIER, method="adam", batch_size=3)
for row in range(4):
    trainer.train(x[row], y[row])
small = {"candidates": 2, "folds": 2, "space": {"depth": 1, "neurons": 4}}
logged = small["space"] | {"link": "log"}
amounts = shop().assign(paid=lambda table: table.pop("verdict").str.len() + table["id"] % 7 / 4)
mixers = [layer("gru", num_neurons=2, bidirectional=True), layer("transformer", heads=2)]
embedded = [tokens(12, 5), layer("embedding", num_neurons=3), layer("positions")]
tagger = jaxnet.Net([*embedded, *mixers, softmax(2, each=True)])
remarks = [
    {"remark": f"{thing} was {mood} on {day}", "mood": mood}
    for thing in ("it", "the soup", "a film")
    for mood in ("good", "bad")
    for day in ("monday", "friday", "sunday", "that day")
]
saved = {
    "checkpoint": jaxnet.fit(**RUN, epochs=2, checkpoint=folder / "checkpoint.jaxnet")[0],
    "model": jaxnet.fit(net, pixels, pixels.mean(axis=(1, 2)), **options)[0],
    "trainer": trainer,
    "ensemble": jaxnet.Ensemble([jaxnet.fit(**RUN, seed=s)[0] for s in (0, 1)], [1, 3]),
    "table": jaxnet.tables.fit([], shop(), "verdict", learning_rate=0.05)[0],
    "magicnet": jaxnet.MagicNet(**small).fit(shop(), "verdict"),
    "amounts": jaxnet.MagicNet(**small | {"space": logged}).fit(amounts, "paid"),
    "tagger": jaxnet.fit(tagger, *sentences(), epochs=1, learning_rate=0.03)[0],
    "text": jaxnet.tables.fit([], remarks, "mood", learning_rate=0.05)[0],
}
outputs = {}
for kind, thing in saved.items():
    if kind != "checkpoint":
        thing.save(folder / f"{kind}.jaxnet")
    outputs[kind] = (
        getattr(thing, "model", getattr(thing, "model_", thing)).outputs(rows_for(kind)).tolist()
    )
outputs["intervals"] = saved["amounts"].predict_interval(rows_for("amounts")).tolist()
(folder / "outputs.json").write_text(json.dumps(outputs) + "\n")
estimator = jaxnet.NetClassifier(4, epochs=30, learning_rate=0.05).fit(x, y.astype(str))
(folder / "estimator.pickle").write_bytes(pickle.dumps(estimator))
with tempfile.TemporaryDirectory() as scratch:
    (folder / "later.json").write_text(json.dumps(carried_on(folder, scratch)) + "\n")
