import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from matplotlib.figure import Figure

import jaxnet
from jaxnet import Model, Net, plot
from jaxnet.data import Classes
from jaxnet.layers import Softmax
from tests.support.nets import (
    assert_close,
    inputs,
    regression,
    softmax,
)

HOSTILE = ("<script>alert(1)</script>", r"$\oops$")


@pytest.fixture
def ax():
    return Figure().subplots()


def signs():
    """Says class 1 wherever the first input is above 0."""
    params = {"fc1": {"w": np.array([[-1, 1], [0, 0]]), "b": np.zeros(2)}}
    return Model(Net([inputs(2), softmax(2)]), params, task=Classes(Softmax(2), HOSTILE))


X, Y = np.array([[-1, 0], [3, 1], [1, 2], [2, 0]]), np.array(HOSTILE)[[0, 0, 0, 1]]


def test_curves_show_both_series(ax):
    assert plot.curves({"loss": [3, 2], "val_loss": [4, 5]}, ax=ax) is ax.figure
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 3], [2, 2]], [[1, 4], [2, 5]]]


def test_the_confusion_matrix_has_true_classes_as_rows(ax):
    plot.confusion(signs(), X, Y, ax=ax)
    assert {text.get_position(): text.get_text() for text in ax.texts} == {
        (0, 0): "1",
        (1, 0): "2",
        (1, 1): "1",
    }


def test_mistakes_come_worst_first(ax):
    plot.mistakes(signs(), X, Y, ax=ax)
    assert [label.get_text()[:5] for label in ax.get_yticklabels()] == ["row 1", "row 2"]


def test_gradients_are_those_of_the_loss(ax):
    model = Model(Net([inputs(2), regression(1)]), {"fc1": {"w": np.array([[2], [-3]]), "b": [0]}})
    plot.gradients(model, [1, 1], 4, "input1", ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [-10, 15]


def test_a_sequence_is_drawn_without_its_padding(ax):
    signal = {"type": "input", "length": 20, "out_depth": 2}
    net = Net([signal, {"type": "global_avgpool"}, regression(1)])
    model = Model(net, {"fc1": {"w": np.array([[2], [-3]]), "b": [0]}})
    plot.activations(model, x := np.array([[0, 1], [2, 1], [1, 1]]), "input1", ax=ax)
    plot.gradients(model, x, 5, "input1", ax=ax)
    assert_close(np.asarray(ax.images[0].get_array()), x.T)
    assert_close(np.asarray(ax.images[1].get_array()), np.array([[-4] * 3, [6] * 3]), 1e-6)


def test_each_real_step_is_a_point(ax):
    net = Net([{"type": "input", "length": 4, "out_depth": 1}, regression(1, each=True)])
    model = Model(net, {"fc1": {"w": np.array([[2]]), "b": [1]}})
    plot.predictions(model, x := [[1, 2], [3]], y := [[4, 5], [6]], ax=ax)
    assert sorted(ax.collections[0].get_offsets().tolist()) == [[4, 3], [5, 5], [6, 7]]
    with pytest.raises(jaxnet.errors.DefError, match="one target a row"):
        plot.mistakes(model, x, y)
    with pytest.raises(jaxnet.errors.DefError, match="needs a classifier"):
        plot.confusion(model, x, y)


def test_live_curves_end_up_to_date():
    shell = InteractiveShell.instance()
    shell.user_ns["plot"] = plot
    with capture_output() as captured:
        shell.run_cell(
            "c = plot.live()\nc(None, {'loss': [2]})\nc(None, {'loss': [2, 1]})"
        ).raise_error()
    InteractiveShell.clear_instance()
    assert len({str(output.data["image/png"]) for output in captured.outputs[1:]}) == 2
