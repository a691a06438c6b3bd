"""How far a net is through its training, by steps or by time, whichever is further along."""

import time


class Pace:
    """Runs `progress` from 0 to 1 in so many `steps`, or in fewer if `seconds` would run out.

    The learning rate follows it, so a net that is short of time still ends annealed.
    """

    def __init__(self, steps: int, seconds: float) -> None:
        self.steps, self.seconds, self.start = steps, seconds, time.perf_counter()
        self.progress, self.stride, self.done = 0.0, 1 / steps, 0

    def next(self, most: int) -> int:
        """How many steps of `stride` to take next, up to `most`. 0 once it is through."""
        if self.done:
            used = time.perf_counter() - self.start
            affordable = (self.seconds - used) * self.done / used
            if affordable <= 0:
                return 0
            self.stride = max(1 / self.steps, (1 - self.progress) / affordable)
        count = min(most, max(round((1 - self.progress) / self.stride), 0 if self.done else 1))
        self.progress, self.done = self.progress + self.stride * count, self.done + count
        return count
