import jax
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from jaxnet.layers import Columns, Exp, Prototypes
from tests.support.nets import assert_close

X = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


def test_prototypes_share_three_among_the_nearest_points():
    centres = np.random.default_rng(1).normal(size=(3, 5)).astype(np.float32)
    expected = 3 * softmax(-4 * np.sqrt(cdist(X, centres.T) ** 2 + 1e-3), axis=1)
    assert_close(Prototypes(5).apply({"centres": centres}, X), expected, 1e-5)


def test_steps_start_spread_over_the_ranks_and_each_rises_once():
    layer = Columns(embedded=1, frequency=2, curves=4, steps=True)
    params = layer.init(jax.random.key(0), (1,)) | {"mix": np.eye(4, dtype=np.float32)[..., None]}
    x = np.linspace(-3, 3, 601, dtype=np.float32)[:, None]
    steps = np.asarray(layer.apply(params, x))[:, 1:]
    assert (np.diff(steps, axis=0) >= 0).all()
    assert steps[[0, -1]].tolist() == [[-1] * 4, [1] * 4]
    middles = x[np.abs(steps).argmin(axis=0), 0]
    np.testing.assert_allclose(middles, [-1.31, -0.44, 0.44, 1.31], atol=0.6)


def test_exp_stops_growing():
    assert_close(Exp(1.0).apply({}, X), np.exp(X).clip(max=np.e), 1e-6)
