"""Pictures with their labels, which pass wherever `x` and `y` do."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from jaxnet.data.labels import Label


@dataclass(frozen=True, repr=False)
class Images:
    """What `images.load` found.

    Attributes:
        x: ``(rows, sy, sx, depth)``. Pictures are uint8, or float32 if some have 16 bits.
        y: Each one's label, or None if they have none.
        paths: Each one's file, if they came from separate files.
        skipped: The files that could not be used, and why.
    """

    x: np.ndarray
    y: np.ndarray | None
    paths: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)

    @property
    def classes(self) -> list[Label]:
        """The different labels, sorted."""
        return [] if self.y is None else list(np.unique(self.y).tolist())

    def __repr__(self) -> str:
        size = "x".join(map(str, self.x.shape[1:]))
        return f"<{len(self.x):,} images of {size}, in {len(self.classes)} classes>"
