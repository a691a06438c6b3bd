import jax
import numpy as np

from jaxnet.layers import Columns


def test_steps_start_spread_over_the_ranks_and_each_rises_once():
    layer = Columns(embedded=1, frequency=2, curves=4, steps=True)
    params = layer.init(jax.random.key(0), (1,)) | {"mix": np.eye(4, dtype=np.float32)[..., None]}
    x = np.linspace(-3, 3, 601, dtype=np.float32)[:, None]
    steps = np.asarray(layer.apply(params, x))[:, 1:]
    assert (np.diff(steps, axis=0) >= 0).all()
    assert steps[[0, -1]].tolist() == [[-1] * 4, [1] * 4]
    middles = x[np.abs(steps).argmin(axis=0), 0]
    np.testing.assert_allclose(middles, [-1.31, -0.44, 0.44, 1.31], atol=0.6)


def test_scaled_levels_follow_the_numbers():
    layer, x = Columns(levels=(2, 3), scale_levels=True), np.float32([[7, 1, 0]])
    params = {"scale": np.float32([1]), "level_scale": np.float32(range(2, 7))}
    assert layer.apply(params, x).tolist() == [[7, 0, 3, 4, 0, 0]]
    assert layer.sources(3).tolist() == [0, 1, 1, 2, 2, 2]
