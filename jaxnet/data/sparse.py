"""A SciPy sparse matrix as rows of numbers, of which only a block at a time is made dense."""

from typing import Any

import numpy as np


class SparseRows:
    """Has as much of an array's interface as checked rows need."""

    ndim = 2

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix.tocsr().astype(np.result_type(matrix.dtype, np.float32), copy=False)
        self.shape, self.dtype = self.matrix.shape, self.matrix.dtype
        self.size, self.itemsize = self.shape[0] * self.shape[1], self.dtype.itemsize

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, index: Any) -> np.ndarray:
        if isinstance(index, tuple):  # One whole column.
            return np.asarray(self.matrix[:, [index[1]]].toarray()[:, 0])
        if isinstance(index, int | np.integer):
            return self[np.array([index])].ravel()
        return np.asarray(self.matrix[index].toarray())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self[:]
