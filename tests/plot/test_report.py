import html
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from scipy.special import expit

import jaxnet
from jaxnet import Model, Net, plot, tables
from jaxnet.data import Classes, Values
from jaxnet.errors import DefError, JaxnetWarning
from jaxnet.layers import Regression, Softmax
from jaxnet.model.scores import number
from jaxnet.plot import chances, charts, outcome
from jaxnet.plot.dependence import Dependence
from jaxnet.plot.judged import Judged
from jaxnet.plot.targets import outcomes_of
from jaxnet.plot.words import amount, hundredths
from tests.support.nets import (
    CONVNET,
    assert_close,
    inputs,
    random_batch,
    random_model,
    regression,
    softmax,
)
from tests.support.tables import shop

TOWNS = ("<script>alert(1)</script>", r"$\oops$ {0}", "القاهرة " + "x" * 70)
TOWN = "the <i>town</i> of the_customer's_registered_head_office_as_given_on_the_form"


def orders(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    town, weight = rng.integers(3, size=rows), rng.uniform(1, 9, rows).round(2)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D")
    return pd.DataFrame(
        {
            TOWN: np.array(TOWNS)[town],
            "weight": [f"{w} kg" for w in weight],
            "day": days.strftime("%d/%m/%Y"),
            "price": [f"${v:.2f}" for v in 100 * town + 30 * weight],
        }
    )


@pytest.fixture(scope="module")
def prices():
    return tables.fit([], orders(), "price", epochs=150, learning_rate=0.03)[0]


@pytest.fixture
def words(tmp_path, monkeypatch):
    """Writes a report without drawing its pictures, and returns its text."""
    monkeypatch.setattr(charts, "_image", lambda *_: "")

    def write(*given, **options):
        jaxnet.report(*given, path=tmp_path / "r.html", **options)
        page = (tmp_path / "r.html").read_text().partition("</style>")[2]
        assert "<script>" not in page
        return html.unescape(re.sub("<.*?>", "", re.sub("</t[dh]>", "|", page)))

    return write


def alarm(threshold=0.5):
    """The probability of "ill" is the sigmoid of the input."""
    task = Classes(Softmax(2), ("well", "ill"), (threshold, 1 - threshold))
    return Model(Net([inputs(1), softmax(2)]), {"fc1": {"w": [[0, 1]], "b": [0, 0]}}, task=task)


def patients(found, missed, false_alarms, cleared):
    counts = [found, missed, false_alarms, cleared]
    x = np.repeat([2.0, -1.0, 1.0, -2.0], counts)[:, None]
    return x, np.repeat(["ill", "ill", "well", "well"], counts)


def test_the_verdict_counts_out_of_100(words):
    text = words(alarm(), *patients(60, 20, 10, 110), held_out=True)
    assert "The model is clearly better than guessing." in text
    assert "it gets 85 right. Always guessing “well” gets 60 right." in text
    assert "really are “ill”, it finds 75. Of 100 that it calls “ill”, 86 really are." in text
    assert "between 79 and 89 of 100 right" in text  # Wilson's interval for 170 of 200.
    assert "from 200 rows. The model was not trained on them." in text
    assert re.search(r"roc_auc.*?\|0\.9792\|0\.5000", text)  # 1 - 20 * 10 / (80 * 120)


@pytest.mark.parametrize(
    ("x", "y", "standing"),
    [
        ([1, 1, -1, -1] * 25, ["ill", "well"] * 50, "is no better than guessing"),
        ([1, 1, -1, -1] * 25 + [1, -1], ["ill", "well"] * 51, "its lead could be luck"),
        ([-1] * 10 + [-2] * 90, ["ill"] * 10 + ["well"] * 90, "tells the classes apart, but"),
        ([1, -1] * 5, ["ill", "well"] * 5, "too few to judge"),
        ([1] * 40, ["ill"] * 40, "is no better than guessing"),
    ],
)
def test_a_weak_case_is_not_called_better(words, x, y, standing):
    text = words(alarm(), np.array(x)[:, None], y)
    assert standing in text
    assert "is clearly better" not in text


def test_a_threshold_that_gives_up_accuracy_for_recall_is_not_held_against_the_model(words):
    text = words(alarm(0.3), *patients(18, 2, 40, 940), held_out=True)
    assert "it gets 95.8 right. Always guessing “well” gets 98.0 right." in text
    assert "The model is clearly better than guessing." in text
    assert "That was set to miss fewer" in text


@pytest.mark.slow
@pytest.mark.parametrize(("low", "size"), [(0, 1), (0, 9e4), (3e8, 1.4e9), (1e9, 900), (-2e6, 4e6)])
def test_no_tick_is_written_over_another(low, size):
    ax = charts.axes()
    ax.plot(*[[low, low + size]] * 2)
    charts.chart(ax, "", "", "", "")
    start, end = ax.get_xlim()
    labels = [label for label in ax.get_xticklabels() if start <= label.get_position()[0] <= end]
    boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) >= 2
    assert labels[0].get_rotation() or not any(map(Bbox.overlaps, boxes, boxes[1:], strict=False))


def test_a_constant_at_the_median_is_no_better_for_beating_the_mean(words):
    y = np.random.default_rng(0).lognormal(0, 1.5, 2001)
    params = {"fc1": {"w": [[0]], "b": [np.median(y) + 1e-3]}}
    model = Model(Net([inputs(1), regression(1)]), params, task=Values(Regression(1)))
    assert "is no better than guessing" in words(model, np.zeros((len(y), 1)), y)


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "y"), [("svm", [0, 1]), ("multilabel", [[1, 0], [0, 1]])])
def test_other_losses_get_a_verdict(words, loss, y):
    net = Net([inputs(1), {"type": loss, "num_classes": 2}])
    model = Model(net, {"fc1": {"w": [[-1, 1]], "b": [0, 0]}})
    text = words(model, np.array([[-1], [1], [1], [1]] * 10), np.array(y * 20))
    assert text.count("it gets 75 right") == np.ndim(y)
    assert ("ROC curve" in text) == (loss == "multilabel")


def test_the_curves_mark_the_threshold(monkeypatch):
    drawn = []
    monkeypatch.setattr(chances, "chart", lambda ax, *_: drawn.append(ax) or "")
    outcomes_of(Judged.of(alarm(0.2), *patients(60, 20, 30, 90)))[0].pictures()
    roc, pr, calibration = drawn
    assert_close(roc.lines[-1].get_xydata(), np.array([[30 / 120, 1]]))
    assert_close(pr.lines[-1].get_xydata(), np.array([[1, 80 / 110]]))
    points = np.array([expit([-2, -1, 1, 2]), [0, 1, 0, 1]]).T
    assert_close(calibration.lines[1].get_xydata(), points, 1e-6)
    assert calibration.lines[2].get_xdata() == [0.2, 0.2]


def test_the_training_rows_are_recognized_in_any_order(words, prices):
    text = words(prices, orders().sample(frac=1, random_state=0))
    assert "it was trained on these rows" in text
    assert "better than guessing" not in text
    with pytest.raises(DefError, match="held_out must be"):
        words(prices, orders(), held_out="yes")


def test_mistakes_keep_their_row_numbers_and_their_cells(words, prices):
    table = orders(50, seed=1)
    table.loc[0, "price"], table.loc[7] = None, [TOWNS[0], "2.50 kg", "03/04/2021", "$9000"]
    with pytest.warns(JaxnetWarning, match="no target"):
        text = words(prices, table)
    assert "from 49 rows. If the model was trained on any" in text
    first = text.partition("Main reasons|")[2].split("|")[3:10]
    assert first[:2] == ["7", "$9,000"]
    assert float(first[2][1:]) == pytest.approx(75, abs=10)
    assert "weight = 2.50 kg (-$" in first[3]
    assert {TOWNS[0], "2.50 kg", "03/04/2021"} <= set(first)
    assert all(name in text for name in (*TOWNS, TOWN, "weight (kg)", "Predicted price ($)"))


@pytest.mark.slow
@pytest.mark.parametrize("index", [range(150, 100, -1), [f"<b>{i % 9}" for i in range(50)]])
def test_a_dataframes_mistakes_go_by_its_index(words, prices, index):
    table = orders(50, seed=1)
    table.loc[7, "price"] = "$9000"
    first = words(prices, table.set_axis(index)).partition("Main reasons|")[2].split("|")[3:5]
    assert first == [str(index[7]), "$9,000"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "table",
    [orders(1, seed=1), orders(40, seed=1).assign(price="$5"), orders(40, seed=1).assign(day="")],
    ids=["one row", "one price", "an empty column"],
)
@pytest.mark.filterwarnings("ignore:Column 'day' is empty")
def test_degenerate_rows_still_get_a_page(prices, table, tmp_path):
    jaxnet.report(prices, table, path=tmp_path / "r.html")
    assert "The worst mistakes" in (tmp_path / "r.html").read_text()


def test_dependence_recovers_each_term(prices):
    judged = Judged.of(prices, orders(seed=1), None)
    weight, town, day = (Dependence.of(judged, name) for name in ("weight", TOWN, "day"))
    at = [weight.values[group[0]] for group in weight.groups]
    assert np.polyfit(at, weight.outputs[:, 0], 1)[0] == pytest.approx(30, rel=0.05)
    places = [TOWNS.index(judged.cells(TOWN).iloc[group[0]]) for group in town.groups]
    assert np.polyfit(places, town.outputs[:, 0], 1)[0] == pytest.approx(100, rel=0.05)
    assert np.ptp(day.outputs) < 5


def test_coverage_is_counted_on_a_sample_of_a_long_table(prices, monkeypatch):
    class Ranges:
        """They reach as far up the prices as was asked for."""

        model_ = prices

        def predict_interval(self, table, coverage):
            return np.tile([0, 500 * coverage], (len(table), 1))

    monkeypatch.setattr("jaxnet.plot.judged.MOST_ROWS", 100)
    judged = Judged.of(Ranges(), table := orders(), None)
    paid = table["price"].str[1:].astype(float)[judged.table.index]
    assert (judged.total, len(paid)) == (300, 100)
    assert outcomes_of(judged)[0].coverage[0.5] == (paid <= 250).mean()


def test_numbers_are_exact():
    assert [hundredths(s) for s in (0, 0.0004, 0.5, 0.9996, 1)] == [
        "0",
        "0.04",
        "50",
        "99.96",
        "100",
    ]
    assert [number(1234567.8), number(-1e-9, 1), number(0.01234)] == ["1,234,568", "0.00", "0.0123"]
    assert [amount("-5", "$"), amount("5", "kg"), amount("5", "")] == ["-$5", "5 kg", "5"]
    assert outcome.margin(np.array([1.0, 2, 3])) == pytest.approx(4.303 / 3**0.5, rel=1e-3)


def test_axes_have_no_offset():
    model = Model(Net([inputs(1), regression(1)]), {"fc1": {"w": [[1]], "b": [0]}})
    x, ax = np.array([[5_000_000], [5_000_004]]), Figure().subplots()
    plot.predictions(model, x, x, ax=ax)
    assert "5,000,002.0" in [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.slow
def test_a_searchs_estimate_leads_on_its_own_rows(words, magic):
    text, score = words(magic, shop()), magic.estimate_["score"]
    assert 0 < text.index(f"on new rows to be {score:.3f}") < text.index("flatter")
    assert "on new rows" in words(magic)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["values", "labels"])
def test_each_of_several_targets_has_its_verdict(words, kind):
    def table(seed):
        rows = orders(seed=seed)
        weight, noise = rows["weight"].str[:-3].astype(float), np.random.default_rng(seed + 9)
        if kind == "values":
            return rows.assign(a=weight * 2, b=noise.normal(size=300))
        return rows.assign(a=np.where(weight > 5, "yes", "no"), b=noise.choice([*"pqr"], 300))

    few = table(0).drop(columns="price")
    with warnings.catch_warnings(action="ignore", category=JaxnetWarning):  # Of a leak.
        model = tables.fit([], few, ["a", "b"], epochs=60, learning_rate=0.03)[0]
    text = words(model, table(1), held_out=True)
    assert "a: The model is clearly better" in text
    assert re.search("b: The model is (no|not clearly) better", text)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classes", "values", "images", "plane"])
def test_a_report_fits_any_screen_and_keeps_text_as_text(kind, magic, prices, page, tmp_path):
    plane = Net([inputs(2), softmax(2)])
    arguments, pictures = {
        "classes": ((magic, shop(seed=1)), {"Calibration", "price", "The search"}),
        "values": ((prices, orders(seed=1)), {"Residuals", "weight", "Loss by epoch"}),
        "images": (
            (random_model(CONVNET), *random_batch(CONVNET, rows=30)),
            {"The worst mistakes"},
        ),
        "plane": ((random_model(plane), *random_batch(plane)), {"Decision boundary"}),
    }[kind]
    jaxnet.report(*arguments, path=tmp_path / "report.html", title=TOWNS[0])
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("document.querySelector('details').open = true")

    assert page.inner_text("h1") == TOWNS[0]
    loaded = "document.scripts.length + performance.getEntriesByType('resource').length"
    assert page.evaluate(loaded) == 0
    assert pictures <= {*page.evaluate("[...document.images].map(i => i.naturalWidth && i.alt)")}
    for width in 1280, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
