"""One `fit` on every device there is. As it stands, it splits a laptop's CPU into two.

On one machine with several GPUs, delete the line that sets jax_num_cpu_devices.

On a cluster, start it once on each machine, as `many_devices.py HOST:PORT COUNT INDEX`, where HOST
is machine 0. Each machine needs the same data, and a checkpoint path on a shared file system.
"""

import sys

import jax
from sklearn.datasets import load_digits

import jaxnet

jax.config.update("jax_num_cpu_devices", 2)  # Before JAX does any work.
if len(sys.argv) > 1:
    address, count, index = sys.argv[1:]
    jax.distributed.initialize(
        address,
        int(count),
        int(index),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
mesh = jax.sharding.Mesh(jax.devices(), "batch")

digits = load_digits()
net = jaxnet.Net([
    {"type": "input", "out_sx": 8, "out_sy": 8, "out_depth": 1},
    {"type": "conv", "sx": 3, "filters": 32, "pad": 1},
    {"type": "batchnorm", "activation": "relu"},
    {"type": "softmax", "num_classes": 10},
])  # fmt: skip
x, y = digits.images / 16, digits.target
model, history = jaxnet.fit(net, x, y, validation=0.2, mesh=mesh, checkpoint="digits.jaxnet")

if jax.process_index() == 0:
    print(f"Validation accuracy on {mesh.size} devices: {history['val_accuracy'][-1]:.1%}")
    jaxnet.plot.curves(history).savefig("many_devices.png")
