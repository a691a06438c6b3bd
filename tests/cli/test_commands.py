import io
import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import jaxnet
from jaxnet import cli
from jaxnet.data import Classes
from tests.support import published
from tests.support.nets import CLASSIFIER, assert_close, blobs, random_model, random_params
from tests.support.tables import shop
from tests.support.texts import reviews


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder with a table, and returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    shop().to_csv("shop.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["jaxnet", *line.split()])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code or 0, *capfd.readouterr()

    return run


def test_predictions_are_csv_in_which_no_label_is_a_formula(run, magic):
    magic.save("m.jaxnet")
    status, output, messages = run("predict m.jaxnet shop.csv --proba --keep ID --keep verdict")
    table = pd.read_csv(io.StringIO(output))

    assert (status, messages) == (0, "")
    assert list(table) == ["id", "verdict", "prediction", "p_=1+1", "p_no, thanks"]
    assert set(table["verdict"]) == {"'=1+1", "no, thanks"}
    assert table["prediction"].str.lstrip("'").tolist() == magic.predict(shop()).tolist()
    assert_close(table.iloc[:, 3:].to_numpy(), magic.predict_proba(shop()), 1e-6)
    assert json.loads(run("evaluate m.jaxnet shop.csv --json")[1])["accuracy"] == magic.score(
        shop()
    )
    assert "town     category  3 values" in run("summary m.jaxnet")[1]


def test_a_threshold_applies_to_each_command_and_convert_keeps_it(run, magic):
    magic.save("m.jaxnet")
    table = pd.read_csv(io.StringIO(run("predict m.jaxnet shop.csv --proba --threshold 0.9")[1]))
    assert (table["prediction"] == "no, thanks").equals(table["p_no, thanks"] > 0.9)  # The rarer.
    assert run("convert m.jaxnet wary.jaxnet --cost 1 20")[0] == 0
    wary = jaxnet.load("wary.jaxnet")
    assert wary.threshold_ == magic.model_.with_threshold(cost=(1, 20)).task.threshold != 0.5
    scores = json.loads(run("evaluate m.jaxnet shop.csv --json --cost 1 20")[1])
    assert scores["accuracy"] == wary.score(shop())
    assert "For classes, use --proba" in run("predict m.jaxnet shop.csv --interval")[2]


@pytest.mark.slow
def test_several_values_get_intervals_and_reasons(run):
    table = shop().dropna().assign(tax=lambda t: 7 * t["member"] + t["id"] % 3 / 10)
    table.to_csv("two.csv", index=False)
    line = "train two.csv --target price --target tax -o m --candidates 1 --folds 2 --epochs 60"
    assert "Expected r2" in run(line)[1]
    found = pd.read_csv(io.StringIO(run("predict m two.csv --interval 0.8 --explain 1")[1]))
    parts = ["prediction_price", "prediction_tax", "lower_price", "upper_price", "lower_tax"]
    assert list(found) == [*parts, "upper_tax", "reason_1_price", "reason_1_tax"]
    ends = jaxnet.load("m").predict_interval(table, 0.8)
    assert_close(found[["lower_tax", "upper_tax"]].to_numpy(), ends[:, 1], 1e-5)
    assert found["reason_1_tax"].str.startswith("member = ").all()


@pytest.mark.slow
def test_a_model_is_kept_even_if_its_threshold_cannot_be_had(run):
    line = "train shop.csv --target verdict -o m --candidates 1 --folds 2 --recall 0.9999"
    status, _, messages = run(line)
    assert (status, jaxnet.load("m").threshold_) == (1, 0.5)
    assert "too few to promise a recall" in messages


def test_a_model_of_arrays_converts_both_ways_and_takes_a_table_of_numbers(run):
    (x, y), model = blobs(), random_model(CLASSIFIER)
    model.save("a.jaxnet")
    np.savetxt("x.csv", x, delimiter=",")
    np.savetxt("xy.csv", np.column_stack([y, x]), delimiter=",")
    assert run("convert a.jaxnet b.json")[0] == run("convert b.json c.jaxnet")[0] == 0
    assert run("convert c.jaxnet d.onnx")[0] == 0
    assert run("predict c.jaxnet x.csv")[1].split() == ["prediction", *map(str, model.predict(x))]
    scores = json.loads(run("evaluate c.jaxnet xy.csv --target 0 --json")[1])
    assert scores["accuracy"] == model.evaluate(x, y)["accuracy"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train shop.csv --target verdict -o nowhere/m", "cannot write nowhere/m"),
        ("train shop.csv --target verdict -o shop.csv", "both an input and the output"),
        ("train shop.csv --target verdikt -o m", "no column 'verdikt'"),
        ("train shop.csv -o m", "--target: id, price"),
        ("train gone.csv --target a -o m", "cannot read gone.csv"),
        ("train shop.csv --target verdict -o m --checkpoint c", "--checkpoint does not apply"),
        ("train shop.csv --target verdict -o m --time-limit soon", "not a valid float"),
        ("report m -o shop.csv", "End it in .html"),
        ("predict shop.csv shop.csv", "not a jaxnet file"),
    ],
)
def test_a_mistake_gets_one_line(run, line, message):
    status, output, messages = run(line)
    assert (status > 0, output, messages.count("\n")) == (True, "", 1)
    assert message in messages


def test_help_does_not_load_jax():
    code = "import sys, jaxnet.cli; sys.exit('jax' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_from_a_real_table_to_predictions_and_a_report(run, data, tmp_path):
    (tmp_path / "p.csv").write_bytes((data / "tables" / "penguins_raw.csv").read_bytes())
    assert "Expected loss" in run("train p.csv --target species -o m.jaxnet --candidates 2")[1]
    assert (
        run("predict m.jaxnet p.csv -o out.csv")[0]
        == run("report m.jaxnet p.csv -o r.html")[0]
        == 0
    )
    assert (pd.read_csv("out.csv")["prediction"] == pd.read_csv("p.csv")["Species"]).mean() > 0.98
    assert "Confusion matrix" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_defs_train_on_a_table_and_resume(run, tmp_path):
    (tmp_path / "defs.json").write_text('[{"type": "fc", "num_neurons": 8, "activation": "tanh"}]')
    line = (
        "train shop.csv --target verdict --net defs.json -o m --checkpoint c --learning-rate 0.02"
    )
    assert "After 20 epochs" in run(f"{line} --epochs 20")[1]
    assert "Resuming from c after 20 epochs" in run(f"{line} --epochs 30")[2]
    assert jaxnet.load("m").evaluate(shop())["accuracy"] > 0.9


@pytest.mark.slow
def test_a_folder_of_pictures_trains_and_a_test_folder_is_matched_by_name(run, tmp_path):
    rng = np.random.default_rng(0)
    for folder, channel in ("train/red", 0), ("train/green", 1), ("train/blue", 2), ("test/RED", 0):
        (tmp_path / folder).mkdir(parents=True)
        for i in range(20):
            pixels = (
                rng.integers(100, size=(*rng.integers(16, 30, 2), 3)) + 100 * np.eye(3)[channel]
            )
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / folder / f"{i}.png")
    assert run("train train -o m.jaxnet")[0] == run("report m.jaxnet test -o r.html")[0] == 0
    assert json.loads(run("evaluate m.jaxnet test --json")[1])["accuracy"] == 1
    assert run("predict m.jaxnet test/RED/3.png")[1] == "file,prediction\ntest/RED/3.png,red\n"


def test_a_console_that_lacks_a_labels_letters_still_shows_the_summary(tmp_path):
    task = Classes(CLASSIFIER.loss_layer, ("合格", "b", "c"))
    jaxnet.Model(CLASSIFIER, random_params(CLASSIFIER), task=task).save(tmp_path / "m")
    command = [sys.executable, "-m", "jaxnet", "summary", tmp_path / "m"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"'\u5408\u683c', 'b'" in printed


@pytest.mark.slow
def test_a_table_of_text_goes_through_every_command(run, tmp_path):
    published.write(tmp_path / "bert", published.recorded("small")["bert"])
    reviews().to_csv("reviews.csv", index=False)
    reviews(20, seed=1)[["review"]].to_csv("new.csv", index=False)
    train = "train reviews.csv --target mood --encoder bert --candidates 1 --folds 2 -o m.jaxnet"
    assert "from the encoder" in run(train)[2]
    assert run("predict m.jaxnet new.csv")[1].split()[1:] == reviews(20, seed=1)["mood"].tolist()

    reviews(20).assign(mood="good").to_csv("wrong.csv", index=False)
    assert run("report m.jaxnet wrong.csv -o r.html")[0] == 0
    assert reviews(20).query("mood == 'bad'")["review"].iloc[0] in (tmp_path / "r.html").read_text()
    assert "'review' is text" in run("convert m.jaxnet m.onnx")[2]
