"""A transformer learns the next character, and then writes. `characters.py [TEXT_FILE [STEPS]]`"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import optax

import jaxnet

text = Path(sys.argv[1]).read_text("utf-8") if sys.argv[1:] else " ".join(topics.values())
steps, length, batch = int(sys.argv[2]) if sys.argv[2:] else 2000, 64, 12
letters, ids = np.unique(list(text), return_inverse=True)
train, test = np.split(ids, [len(ids) * 9 // 10])
rng = np.random.default_rng(0)


def windows(ids, starts):
    """Runs of characters, and for each character the next."""
    places = starts[:, None] + np.arange(length)
    return ids[places], ids[places + 1]


net = jaxnet.Net([
    {"type": "input", "length": length, "vocabulary": len(letters)},
    {"type": "embedding", "num_neurons": 128},
    {"type": "positions"},
    *[{"type": "transformer", "heads": 4, "causal": True}] * 4,
    {"type": "layernorm"},
    {"type": "softmax", "num_classes": len(letters), "each": True},
])  # fmt: skip
x, y = windows(train, rng.integers(len(train) - length, size=steps * batch))
rate = optax.warmup_cosine_decay_schedule(0, 0.001, steps // 20, steps, 0.0001)
options = {"learning_rate": rate, "beta2": 0.99, "weight_decay": 0.1, "clip_norm": 1}
model, _ = jaxnet.fit(net, x, y, method="adamw", batch_size=batch, epochs=1, **options)
loss = model.evaluate(*windows(test, np.arange(0, len(test) - length, length)))["loss"]
print(f"Loss on the last tenth: {loss:.3f}")

written = list(test[:8])
for _ in range(400):
    chances = model.predict_proba([written[-length:]])[0, -1].astype(float) ** 1.5
    written.append(rng.choice(len(letters), p=chances / chances.sum()))
print("".join(letters[written]))
