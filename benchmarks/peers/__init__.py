"""One module per library. Each function here takes a workload and returns `train(x, y)`.

`train` runs one shuffled epoch, from NumPy arrays to finished weights.
"""

from collections.abc import Callable

import numpy as np

Train = Callable[[np.ndarray, np.ndarray], object]
