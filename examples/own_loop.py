"""A training loop written by hand, over the net's pure functions."""

import jax
import numpy as np
import optax
from sklearn.datasets import load_digits

import jaxnet

x, y = load_digits(return_X_y=True)
x = x / 16
net = jaxnet.Net([
    {"type": "input", "out_depth": 64},
    {"type": "fc", "num_neurons": 64},
    {"type": "batchnorm", "activation": "relu", "drop_prob": 0.1},
    {"type": "softmax", "num_classes": 10},
])  # fmt: skip
optimizer = optax.adamw(0.003)


@jax.jit
def step(params, state, opt_state, x, y, key):
    gradient = jax.value_and_grad(net.train_loss, has_aux=True)
    (loss, state), grads = gradient(params, state, x, y, key)
    updates, opt_state = optimizer.update(grads, opt_state, params)
    return optax.apply_updates(params, updates), state, opt_state, loss


key, rng = jax.random.key(0), np.random.default_rng(0)
params, state = net.init(key), net.init_state()
opt_state, history = optimizer.init(params), {"loss": []}
for _ in range(20):
    losses = []
    for rows in rng.permutation(1500).reshape(-1, 50):
        key, now = jax.random.split(key)
        params, state, opt_state, loss = step(params, state, opt_state, x[rows], y[rows], now)
        losses.append(loss)
    history["loss"].append(np.mean(losses))

accuracy = jaxnet.Model(net, params, state).evaluate(x[1500:], y[1500:])["accuracy"]
print(f"Test accuracy: {accuracy:.1%}")
jaxnet.plot.curves(history).savefig("own_loop.png")
