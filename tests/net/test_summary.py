from jaxnet import Net
from jaxnet.net import Table
from tests.support.nets import CONVNET, fc, inputs, softmax


def test_the_summary_lists_shapes_and_counts():
    assert repr(CONVNET.summary()).splitlines() == [
        "Layer     Output  Params  Details",
        "------------------------------------",
        "input1     6x5x1",
        "conv1      4x3x2      20  3x3 window",
        "relu1      4x3x2",
        "pool1      2x1x2          2x2 window",
        "fc1            3      15",
        "softmax1       3",
        "------------------------------------",
        "35 params",
    ]


def test_a_name_stays_text_in_a_notebook():
    markup = Net([inputs(2), fc(3, name="<b>&"), softmax(2)]).summary()._repr_html_()
    assert "&lt;b&gt;&amp;" in markup
    assert "<b>" not in markup


def test_wide_characters_line_up_in_a_terminal():
    lines = Table.of([["Name", "N"], ["所在城市", "1"]], set(), "").splitlines()
    assert lines[:3] == ["Name      N", "-----------", "所在城市  1"]
