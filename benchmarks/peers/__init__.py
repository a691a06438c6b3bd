"""One module for each library. A function here takes a workload and returns the job to time.

A training job is one shuffled epoch, from NumPy arrays to finished weights.
"""

from collections.abc import Callable

Job = Callable[[], object]
