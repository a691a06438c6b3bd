import itertools
import time

import numpy as np
import pandas as pd
import pytest

import jaxnet
from jaxnet import tables
from jaxnet.errors import DataError, DefError, JaxnetWarning
from jaxnet.tables import Encoding, ngrams
from jaxnet.tables.kinds import SHORT, guess
from tests.support import published
from tests.support.tables import shop
from tests.support.texts import reviews

SENTENCES = reviews(60)["review"].tolist()
NAMES = list(itertools.product(["Ada", "Bo", "Cy", "Di", "Ed", "Flo"], ["Lee", "Ng", "Ott", "Poe"]))


@pytest.fixture(scope="module")
def model():
    table = reviews()
    table.loc[:1, "review"] += " zyxwvq"
    return tables.fit([], table, "mood", epochs=30, learning_rate=0.02)[0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (SENTENCES, ("text", "")),
        ([s.upper() for s in SENTENCES], ("text", "")),
        (SENTENCES + ["no comment"] * 200 + [None] * 500, ("text", "")),
        (["".join(c) for c in itertools.permutations("今天的汤很好喝")][:50], ("text", "")),
        ([f"2024-01-02 {s * 5}" for s in SENTENCES], ("text", "")),
        (SENTENCES[:8] * 10, ("category", "")),
        ([f"{last}, Mrs. {first} Jo" for first, last in NAMES], ("ignored", SHORT)),
        ([f"{first}@{last}.example" for first, last in NAMES], ("ignored", "an id")),
    ],
)
def test_sentences_are_text_and_names_and_ids_are_not(cells, expected):
    assert guess(pd.Series(cells)) == expected


def test_short_phrases_are_text_if_asked_for_or_alone():
    names = pd.DataFrame({"who": list(map(" ".join, NAMES))})
    assert list(Encoding.of(names).texts) == ["who"]
    beside = names.assign(age=np.arange(24) / 2)
    assert list(Encoding.of(beside, kinds={"who": "text"}).texts) == ["who"]
    with pytest.warns(JaxnetWarning, match="'who' is ignored: too few of its texts"):
        Encoding.of(beside.assign(who=["ab", "cd"] * 12), kinds={"who": "text"})


def test_the_directions_are_those_of_an_exact_decomposition():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(30, 4)), rng.normal(size=(4, 9))
    expected = np.linalg.svd(left @ right)[2][:4]
    overlaps = expected @ ngrams._directions(left, right, 6)
    np.testing.assert_allclose(np.abs(overlaps), np.eye(4), atol=1e-6)


def test_text_is_learned_and_new_forms_of_its_words_count(model):
    assert model.evaluate(reviews(seed=1))["accuracy"] > 0.97
    new = pd.DataFrame({"review": ["the soup was DREADFULLY!", "the soup was Superbly…"]})
    assert model.predict(new).tolist() == ["bad", "good"]


def test_a_row_is_encoded_alike_in_any_company(model, monkeypatch):
    table = reviews(20, seed=2)
    alone = np.concatenate([model.check_inputs(table[i : i + 1]) for i in range(20)])
    np.testing.assert_allclose(model.check_inputs(table), alone, atol=1e-6)
    monkeypatch.setattr(ngrams, "BLOCK_CHARACTERS", 100)
    np.testing.assert_allclose(model.check_inputs(table), alone, atol=1e-6)


def test_empty_and_unknown_texts_get_a_prediction(model):
    with pytest.warns(JaxnetWarning, match="'review' had no gaps"):
        found = model.predict_proba(pd.DataFrame({"review": [None, "שלום", 7], "other": 1}))
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-5)


def test_a_file_holds_the_vocabulary_and_no_rare_word_or_sentence(model, tmp_path):
    model.save(path := tmp_path / "m.jaxnet")
    content = path.read_bytes()
    assert b"dreadful" in content
    assert not any(text.encode() in content for text in ["zyxw", *reviews()["review"]])
    np.testing.assert_array_equal(jaxnet.load(path).outputs(reviews()), model.outputs(reviews()))


def test_text_needs_its_header_or_a_plain_list(model, tmp_path):
    (name,), texts = model.inputs.texts, ["Well, it was fine", "Quite awful"]
    assert (model.outputs(texts) == model.outputs(pd.DataFrame({name: texts}))).all()
    for lines in texts, ["question", "Quite awful"]:
        (tmp_path / "new.csv").write_text("\n".join(lines))
        with pytest.raises(DataError, match=repr(name)):
            model.predict(tmp_path / "new.csv")


def test_onnx_is_refused_with_the_reason(model):
    with pytest.raises(DefError, match="'review' is text, and ONNX has no"):
        jaxnet.onnx.to_onnx(model)


def test_the_report_shows_mistakes_as_inert_sentences(model, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxnet.plot.charts._image", lambda *_: "")
    table = reviews(8, seed=3)
    table.loc[0, "mood"], table.loc[5] = None, ["<script>the soup was ghastly, awful", "good"]
    with pytest.warns(JaxnetWarning, match="no target"):
        jaxnet.report(model, table, path=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<td><div>5</div></td><td><div><bdi>good" in page
    assert "<bdi>&lt;script&gt;the soup was ghastly, awful</bdi>" in page
    assert "<script>" not in page


def test_long_documents_are_read_to_their_end_and_soon():
    padding = "In 1984 the soup was served on the terrace. " * 400
    table, start = reviews(12).assign(review=lambda t: t["review"] + padding), time.process_time()
    encoding = Encoding.of(table, "mood")
    endings = encoding.encode(pd.DataFrame({"review": [padding, padding + "lovely awful"]}))
    assert time.process_time() - start < 10
    assert np.abs(endings[0] - endings[1]).max() > 0.01


def test_an_encoder_must_be_one_and_have_text_to_read(model):
    with pytest.raises(DataError, match="encoder needs a column of the kind 'text'"):
        tables.fit([], shop(), "verdict", encoder="never/fetched")
    with pytest.raises(DefError, match="encoder must be a published net for text"):
        tables.fit([], reviews(), "mood", encoder=model)


@pytest.mark.slow
def test_an_encoder_adds_its_embeddings_and_is_saved_once(tmp_path):
    folder = published.write(tmp_path / "net", published.recorded("small")["bert"])
    table = reviews().assign(reply=reviews(seed=1)["review"].mask(lambda s: s.index == 3))
    magic = jaxnet.MagicNet(candidates=1, folds=2, encoder=folder).fit(table, "mood")
    embeddings = jaxnet.pretrained.load(folder).features(table["review"])
    places = magic.model_.inputs.texts["review"][-embeddings.shape[1] :]
    expected = 4 * embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    np.testing.assert_allclose(magic.model_.check_inputs(table)[:, places], expected, atol=1e-4)

    magic.save(path := tmp_path / "m.jaxnet")
    folder.rename(tmp_path / "gone")
    assert sum(key.endswith("tokenizer") for key in jaxnet.storage.read(path)[1]) == 1
    np.testing.assert_array_equal(
        jaxnet.load(path).predict_proba(table), magic.predict_proba(table)
    )
