"""A layer of Gaussian bumps with learned centres, checked and then trained."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from sklearn.datasets import make_circles

import jaxnet


@jaxnet.layers.register("bumps")
@dataclass(frozen=True)
class Bumps(jaxnet.layers.Layer):
    count: int
    width: float = 0.5

    def out_shape(self, in_shape):
        return (self.count,)

    def init(self, key, in_shape):
        return {"centres": jax.random.normal(key, (self.count, *in_shape)) / 2}

    def apply(self, params, x):
        return jnp.exp(-jnp.square((x[:, None] - params["centres"]) / self.width).sum(axis=-1))


x, y = make_circles(300, noise=0.1, factor=0.4, random_state=0)
net = jaxnet.Net([
    {"type": "input", "out_depth": 2},
    {"type": "bumps", "count": 6},
    {"type": "softmax", "num_classes": 2},
])  # fmt: skip
print(jaxnet.check_gradients(net, net.init(jax.random.key(0)), x[:4], y[:4]))

model, _ = jaxnet.fit(net, x, y, epochs=50, learning_rate=0.03)
accuracy = model.evaluate(x, y)["accuracy"]
print(f"Accuracy: {accuracy:.1%}")
jaxnet.plot.boundary(model, x, y).savefig("custom_layer.png")
