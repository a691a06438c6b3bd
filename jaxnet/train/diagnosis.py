"""Notices a fit that learned nothing, and names the likely cause."""

import math
from dataclasses import replace

import numpy as np

from jaxnet.backend import block_rows, take
from jaxnet.data import Dataset, Values
from jaxnet.errors import warn
from jaxnet.layers import unpadded
from jaxnet.train.checkpoint import Run
from jaxnet.train.chunks import Runner, means

FEWEST_ROWS, MOST_ROWS = 128, 1024
MARGIN = 0.995
"""A loss must be below this share of a constant guess's to count as better."""


def warn_if_no_better(runner: Runner, run: Run, train: Dataset, batch_size: int) -> None:
    """Compares the fit with a constant guess, on a sample of the training rows."""
    task, unscaled = runner.task, replace(runner.task, standard=None)
    last_loss = run.history["loss"][np.argmin(run.history["val_loss"]) if run.best else -1]
    # A short run gets a small sample, so that the check never slows it much.
    fewest = FEWEST_ROWS // 8 if runner.net.out_shape[1:] else FEWEST_ROWS
    affordable = max(fewest, int(run.current.step) * batch_size // 16)
    size = min(MOST_ROWS, affordable, block_rows(math.prod(runner.net.out_shape)), len(train.rows))
    rows = np.random.default_rng(0).choice(train.rows, size, replace=False)
    y, weights = task.flat(task.cast(take(train.y, rows)), train.weights[rows])
    guess = task.constant_guess(y, weights).repeat(len(weights), axis=0)
    baseline = np.average(unscaled.assess(guess, y)[0], weights=weights)
    # The epoch's mean lags behind the final weights, and includes dropout. It settles clear cases.
    if last_loss < 0.9 * baseline or baseline < 1e-12:
        return
    arrays = run.best or runner.devices.local(run.latest)
    ours = means(runner.score(train.only(rows), batch_size, *arrays))["loss"]
    if ours < MARGIN * baseline:
        return

    x = runner.inputs.apply(train.x[rows[: block_rows(train.x[0].size)]])
    largest = np.abs(unpadded(x)[0]).max()
    if (largest > 20 or largest < 0.01) and not runner.net.input_layer.vocabulary:
        cause = f"The inputs are unscaled, reaching {largest:.3g}: pass standardize=True."
    elif isinstance(task, Values) and not task.standard and max(baseline, np.abs(guess).max()) > 20:
        cause = "The targets are unscaled: pass standardize=True."
    elif int(run.current.step) < 200:
        cause = f"It took only {int(run.current.step)} steps: raise epochs."
    else:
        cause = "Try another learning_rate, and check that the rows of x and y belong together."
    warn(
        f"The model is no better than a constant guess: its final loss on training rows is "
        f"{ours:.4g}, against {baseline:.4g}. {cause}"
    )
