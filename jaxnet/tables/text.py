"""A column of sentences or documents."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxnet import pretrained
from jaxnet.errors import DefError
from jaxnet.model import Model
from jaxnet.net import surgery
from jaxnet.storage import Saved
from jaxnet.tables import cells, stand_ins
from jaxnet.tables.columns import Column
from jaxnet.tables.ngrams import Ngrams

MOST_INPUTS, FEWEST_INPUTS = 512, 16
"""What a table's texts share for their n-grams, and the least that is asked for one."""

USUAL = "sentence-transformers/all-MiniLM-L6-v2"

LENGTH = 4.0
"""Of a text's vector of n-grams, and of its embedding."""


@dataclass(frozen=True, kw_only=True)
class Text(Column):
    """Its inputs come from its `ngrams`, and then from the `encoder`, if there is one.

    Its stand-ins are too many for a description, so they are the array `made_up`.
    """

    ngrams: Ngrams
    encoder: Model | None
    made_up: np.ndarray | None = field(default=None, compare=False, repr=False)

    @classmethod
    def measured(cls, values: pd.Series, count: int, encoder: Model | None) -> Column:
        """One of a table's `count` texts. It is ignored if it has no n-grams."""
        name, texts = str(values.name), cells.text(values)
        if texts.nunique(dropna=False) == 1:
            return Column(name, "ignored", "constant")
        size = max(FEWEST_INPUTS, min(MOST_INPUTS, len(texts) // 2) // count)
        ngrams = Ngrams.of(texts.fillna(""), size)
        if not ngrams.vocabulary:
            return Column(name, "ignored", "too few of its texts have anything in common")
        notes = [f"{len(ngrams.vocabulary):,} n-grams as {ngrams.vectors.shape[1]} numbers"]
        notes += [f"{_width(encoder)} from the encoder"] * (encoder is not None)
        notes += [f"{texts.isna().mean():.1%} missing"] * texts.hasnans
        gaps = [""] * texts.hasnans
        column = cls(name, "text", ", ".join(notes), gaps=gaps, ngrams=ngrams, encoder=encoder)
        mixing = stand_ins.mixing(len(texts))
        made_up = [mixing.stand_ins(s, s) for s in column._vectors(texts.iloc[mixing.rows])]
        return replace(column, made_up=np.array(made_up, np.float16))

    def raw(self, values: pd.Series, table: pd.DataFrame) -> list[np.ndarray]:
        texts = cells.text(values)
        self._notice(texts[texts.isna()], values)
        return self._vectors(texts)

    def _vectors(self, texts: pd.Series) -> list[np.ndarray]:
        codes, distinct = texts.fillna("").factorize()
        parts = [self.ngrams(pd.Series(distinct))]
        if self.encoder:
            parts.append(self.encoder.features(distinct.tolist()))
        for part in parts:
            part *= LENGTH / np.linalg.norm(part, axis=1, keepdims=True).clip(1e-9)
        return [series for part in parts for series in part[codes].T]

    def inputs(self, raw: list[np.ndarray]) -> tuple[list[np.ndarray], ...]:
        return [], raw, []

    def stand_in_inputs(self) -> list[np.ndarray]:
        zeros = np.zeros((self.widths[1], stand_ins.MOST))
        return list(zeros if self.made_up is None else self.made_up)

    @property
    def widths(self) -> tuple[int, int, int]:
        return 0, self.ngrams.vectors.shape[1] + _width(self.encoder), 0

    def to_saved(self) -> Saved:
        """Without the encoder, which a table's texts share."""
        vectors = self.ngrams.vectors
        own = {name: getattr(self, name) for name in ("name", "kind", "note", "gaps")}
        # Descriptions are compared to tell whether two models take the same inputs.
        own |= {"vocabulary": self.ngrams.vocabulary, "digest": zlib.crc32(vectors.tobytes())}
        made_up = {} if self.made_up is None else {"made_up": self.made_up}
        return own, {"vectors": vectors} | made_up

    @classmethod
    def restored(
        cls, saved: Mapping[str, Any], arrays: Mapping[str, Any], encoder: Model | None
    ) -> Self:
        own = {name: saved[name] for name in ("name", "kind", "note", "gaps")}
        ngrams = Ngrams(saved["vocabulary"], arrays["vectors"])
        return cls(**own, ngrams=ngrams, encoder=encoder, made_up=arrays.get("made_up"))


def encoder_of(given: Any) -> Model:
    """The model that `given` names, or is."""
    encoder = pretrained.load(given) if isinstance(given, str | os.PathLike) else given
    if not (isinstance(encoder, Model) and isinstance(encoder.inputs, pretrained.Text)):
        raise DefError(
            f"encoder must be a published net for text, such as {USUAL!r}, got {given!r}."
        )
    return encoder


def _width(encoder: Model | None) -> int:
    return 0 if encoder is None else surgery.up_to(encoder.net, None).out_shape[-1]
