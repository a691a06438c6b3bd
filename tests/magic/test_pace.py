import math
from types import SimpleNamespace

import numpy as np
import pytest

from jaxnet.magic import pace


@pytest.mark.parametrize(("seconds", "steps"), [(math.inf, 1000), (2000, 1000), (200, 200)])
def test_progress_ends_near_one_when_the_steps_or_the_time_run_out(seconds, steps, monkeypatch):
    marks = []  # Each step takes one second.
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=lambda: len(marks)))
    timer = pace.Pace(1000, seconds)
    while count := timer.next(16):
        marks += (timer.progress - timer.stride * np.arange(count)[::-1]).tolist()
    assert len(marks) == steps
    assert (np.diff(marks) > 0).all()
    assert marks[-1] > 0.99
