"""Inputs that are strings, which a published tokenizer turns into ids."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from jaxnet.data import Sequences
from jaxnet.errors import DataError
from jaxnet.layers import Padded
from jaxnet.storage import Saved


@dataclass(frozen=True, eq=False)
class Text(Sequences):
    """A list, an array or a Series of strings. Checked rows are `Padded` ids.

    Attributes:
        tokenizer: The JSON of the library `tokenizers`. It cuts long texts to the net's length.
    """

    kind = "text"

    tokenizer: str = field(default="", repr=False)

    @functools.cached_property
    def _encoder(self) -> Any:
        import tokenizers

        encoder: Any = tokenizers.Tokenizer.from_str(self.tokenizer)
        return encoder.compile() if hasattr(encoder, "compile") else encoder  # From version 1 on.

    def check(self, given: Any) -> Any:
        if isinstance(given, Padded):
            return super().check(given)
        is_listed = isinstance(given, list | tuple) or getattr(given, "ndim", None) == 1
        if not (is_listed and len(given)):
            hint = " For one, pass [x]." * isinstance(given, str)
            raise DataError(f"x must be a list of strings, got {given!r:.40}.{hint}")
        for row, text in enumerate(given):
            if not isinstance(text, str):
                raise DataError(f"x must be text, but row {row} is {text!r:.40}.")
        texts = [text.encode(errors="replace").decode() for text in given]  # Lone surrogates.
        return Padded.of(
            [np.asarray(one.ids, np.int32) for one in self._encoder.encode_batch(texts)]
        )

    def is_source(self, given: Any) -> bool:
        return callable(given) or isinstance(given, Iterator)

    def examples_in(self, batch: Any) -> Any:
        return batch[0] if isinstance(batch, tuple) and not isinstance(batch[0], str) else batch

    def to_saved(self) -> Saved:
        description = {"shape": self.shape, "vocabulary": self.vocabulary}
        return description, {"tokenizer": np.frombuffer(self.tokenizer.encode(), np.uint8)}

    @classmethod
    def from_saved(cls, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        tokenizer = arrays["tokenizer"].tobytes().decode()
        return cls(tuple(description["shape"]), description["vocabulary"], tokenizer=tokenizer)
