"""Text as a few hundred numbers, by latent semantic analysis of its words and their parts.

A text's terms are its words and pairs of words. A word's n-grams are itself and its runs of
characters. So ``texts x n-grams`` is ``(texts x terms) @ (terms x n-grams)``, and both factors
are far smaller than their product. No target is used, so folds may share the result.
"""

import functools
import unicodedata
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from jaxnet.tables import cells

RUNS, RUN_WEIGHT, LONGEST_WORD = range(2, 6), 0.4, 40
RUN_MARK = "\t"
"""It tells a run of characters from the word that is spelt alike."""

FEWEST_TEXTS, MOST_NGRAMS = 3, 20_000
"""An n-gram is kept if so many different texts have it, and it is among so many commonest."""

MEASURED_ROWS, MEASURED_LENGTH, MEASURED_CHARACTERS = 20_000, 4_000, 6_000_000
BLOCK_CHARACTERS = 2_000_000
ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Ngrams:
    """A `vocabulary`, and a row of `vectors` for each of its n-grams.

    The vectors' columns are the main directions of the training texts' TF-IDF, strongest first.
    """

    vocabulary: list[str]
    vectors: np.ndarray

    @classmethod
    def of(cls, texts: pd.Series, size: int) -> Self:
        """Finds at most `size` directions; and none, if no n-gram recurs."""
        some = texts.str[:MEASURED_LENGTH].drop_duplicates().sample(frac=1, random_state=0)
        some = some[:MEASURED_ROWS]
        has_term, terms = _terms_in(some[some.str.len().cumsum() <= MEASURED_CHARACTERS])
        is_read = (has_term.getnnz(axis=0) >= FEWEST_TEXTS) | _are_words(terms)
        has_term, terms = has_term[:, is_read], terms[is_read]
        counter = _counter()
        has_ngram, names = counter.fit_transform(terms.tolist()), counter.get_feature_names_out()
        counts = (has_term @ has_ngram).getnnz(axis=0)
        kept = np.argsort(-counts, kind="stable")[:MOST_NGRAMS]
        kept = kept[counts[kept] >= FEWEST_TEXTS]
        if not len(kept):
            return cls([], np.empty((0, 0), np.float16))
        weights = np.float32([RUN_WEIGHT if name[0] == RUN_MARK else 1 for name in names[kept]])
        weights *= 1 + np.log(has_term.shape[0] / counts[kept])
        weighted = has_ngram[:, kept].multiply(weights).tocsr()
        is_known = weighted.getnnz(axis=1) > 0
        has_term, weighted = has_term[:, is_known], weighted[is_known]
        lengths = np.sqrt(np.asarray((has_term @ weighted).power(2).sum(axis=1)))
        directions = _directions(has_term.multiply(1 / lengths.clip(1)).tocsr(), weighted, size)
        return cls(names[kept].tolist(), (weights[:, None] * directions).astype(np.float16))

    def __call__(self, texts: pd.Series) -> np.ndarray:
        """``(rows, size)``: the sum of each text's vectors."""
        counter, pairs, vectors = self._ready
        blocks = []
        for _, some in texts.groupby(texts.str.len().cumsum().to_numpy(int) // BLOCK_CHARACTERS):
            has_term, terms = _terms_in(some)
            is_read = (pairs.get_indexer(pd.Index(terms)) >= 0) | _are_words(terms)
            has_ngram = counter.transform(terms[is_read].tolist())
            blocks.append(has_term[:, is_read] @ (has_ngram @ vectors))
        return np.concatenate(blocks)

    @functools.cached_property
    def _ready(self) -> tuple[Any, pd.Index, np.ndarray]:
        pairs = pd.Index([name for name in self.vocabulary if name[0] != RUN_MARK and " " in name])
        return _counter(self.vocabulary).fit([]), pairs, self.vectors.astype(np.float32)


def _counter(vocabulary: list[str] | None = None) -> Any:
    """It tells which n-grams each term has."""
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(analyzer=_ngrams, vocabulary=vocabulary, binary=True, dtype=np.float32)


def _terms_in(texts: pd.Series) -> tuple[Any, pd.Series]:
    """Which terms each text has, and the terms. A mark or an ideograph is a word by itself.

    An empty word stands at each end of a text, so that even an empty text has a pair.
    """
    from scipy.sparse import csr_matrix

    folded = [f" {unicodedata.normalize('NFKC', text).casefold()} " for text in texts.tolist()]
    spaced = pyarrow.compute.replace_substring_regex(
        pa.array(folded, pa.large_string()), rf"[\pP\pS{cells.IDEOGRAPHS}]", r" \0 "
    )
    split = pyarrow.compute.utf8_split_whitespace(spaced)
    words = pd.Series(pd.arrays.ArrowStringArray(split.flatten()), split.value_parent_indices())
    pairs = (words + " " + words.shift(-1))[words.index.duplicated(keep="last")]
    found = pd.concat([words[words != ""], pairs])
    codes, terms = found.factorize()
    has_term = csr_matrix((np.ones(len(codes), bool), (found.index, codes)))
    return has_term.astype(np.float32), pd.Series(terms)


def _are_words(terms: pd.Series) -> np.ndarray:
    return ~terms.str.contains(" ").to_numpy(bool)


def _ngrams(term: str) -> list[str]:
    if " " in term:
        return [term]
    word = f" {term} "
    runs = [RUN_MARK + word[i : i + n] for n in RUNS for i in range(len(word) - n + 1)]
    return [term, *runs] if len(term) <= LONGEST_WORD else runs


def _directions(left: Any, right: Any, size: int) -> np.ndarray:
    """The first right singular vectors of ``left @ right``, by subspace iteration."""
    from scipy.linalg import qr

    shape = left.shape[0], min(size, left.shape[0], right.shape[1])
    places = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(ROUNDS):
        basis = qr(right.T @ (left.T @ places), mode="economic")[0]
        places = left @ (right @ basis)
    strengths, turn = np.linalg.eigh(places.T @ places)
    return np.asarray(basis @ turn[:, strengths > 1e-5 * strengths[-1]][:, ::-1])
