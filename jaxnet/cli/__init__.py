"""The `jaxnet` command. It imports the library only once it has a job, so help comes at once."""

import atexit
import functools
import gc
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable
from typing import Any

import click

from jaxnet.cli import cache, importing
from jaxnet.errors import JaxnetError, JaxnetWarning

model_argument = click.argument("model", type=click.Path())
target_option = click.option(
    "--target", multiple=True, metavar="COLUMN", help="If not the one of training. Repeatable."
)
pixels_option = click.option(
    "--pixels",
    nargs=2,
    type=float,
    metavar="SCALE OFFSET",
    help="How an imported model reads pixels.",
)
import_option = click.option(
    "--import",
    "modules",
    multiple=True,
    metavar="MODULE",
    help="A module or .py file that defines your own layers. Repeatable.",
)


def table_options[F: Callable[..., Any]](command: F) -> F:
    header = click.option(
        "--header/--no-header", default=None, help="Whether row 1 names the columns."
    )
    separator = click.option("--separator", metavar="CHAR", help="What stands between the cells.")
    decimal = click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
    encoding = click.option("--encoding", metavar="NAME", help="A text file's, such as gbk.")
    sheet = click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read.")
    return header(separator(decimal(encoding(sheet(command)))))


def threshold_options[F: Callable[..., Any]](command: F) -> F:
    for name, count, metavar, text in [
        ("--cost", 2, "ALARM MISS", "Or choose it by what a false alarm and a miss cost."),
        ("--precision", 1, "SHARE", "Or choose it so that this share of the alarms is right."),
        ("--recall", 1, "SHARE", "Or choose it to find this share of the positive class."),
        ("--threshold", 1, "P", "Predict the positive class above this probability."),
    ]:
        command = click.option(name, type=float, nargs=count, metavar=metavar, help=text)(command)
    return command


def runs(module: str) -> Callable[[Callable[[], None]], Callable[..., None]]:
    """Hands a command to the function of its name in `module`, which is imported only then."""

    def decorate(stub: Callable[[], None]) -> Callable[..., None]:
        @import_option
        @functools.wraps(stub)
        def run(modules: tuple[str, ...], **arguments: Any) -> None:
            cache.enable()
            for own in modules:
                importing.import_module(own)
            pkgutil.resolve_name(f"jaxnet.cli.{module}:{stub.__name__}")(**arguments)

        return run

    return decorate


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="jaxnet-nn")
def command() -> None:
    """Trains neural networks on tables and images, and puts them to use."""


@command.command()
@click.argument("data", type=click.Path())
@click.option("-o", "--output", required=True, metavar="MODEL", help="Where to save the model.")
@click.option(
    "--target",
    multiple=True,
    metavar="COLUMN",
    help="A table's column to predict: a name, or a number from 0. Repeatable.",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression", "multilabel"]),
    help="Found unless given. multilabel is for pictures.",
)
@click.option(
    "--ignore", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable."
)
@click.option(
    "--kind", multiple=True, nargs=2, metavar="COLUMN KIND", help="Such as: zip category."
)
@click.option("--encoder", metavar="NAME", help="A published net to embed a table's text with.")
@click.option("--balanced", is_flag=True, help="Give every class the same total weight.")
@click.option(
    "--time-limit", type=float, metavar="SECONDS", help="For a search (60), or for photos (90)."
)
@click.option(
    "--candidates", type=int, help="Try this many nets, and get the same model each time."
)
@click.option(
    "--metric",
    help="loss, accuracy, balanced_accuracy, f1, roc_auc, average_precision; rmse, mae, r2.",
)
@click.option("--positive", metavar="LABEL", help="Which of two classes is the one to find.")
@threshold_options
@click.option("--folds", type=int, help="For cross-validation: 5, or fewer on large tables.")
@click.option("--groups", metavar="COLUMN", help="Rows that share a value are held out together.")
@click.option("--time", metavar="COLUMN", help="Each fold is judged on later rows.")
@click.option(
    "--net", type=click.Path(), metavar="DEFS.json", help="Train these defs, with no search."
)
@click.option("--epochs", type=int)
@click.option("--batch-size", type=int)
@click.option("--learning-rate", type=float)
@click.option("--method", help="Such as adam, sgd or adadelta.")
@click.option("--validation", type=float, help="The share of rows to hold out.  [default: 0.1]")
@click.option(
    "--checkpoint", type=click.Path(), help="Save the run here as it goes, and resume from it."
)
@click.option(
    "--backbone",
    metavar="NET",
    help="Start from a published net, a folder of one, a saved model, or none.",
)
@click.option("--size", type=int, help="Scale pictures to this many pixels square.")
@click.option("--flip", is_flag=True, help="Also train on pictures mirrored from left to right.")
@click.option("--seed", type=int)
@table_options
@runs("training")
def train() -> None:
    """Train a model on a table or on images.

    On a table, it searches for the best nets unless given --net. Images are a folder with a
    subfolder for each class, or an npz or IDX file. Photos start from a published net.
    """


@command.command()
@model_argument
@click.argument("data", nargs=-1, required=True, type=click.Path())
@click.option("-o", "--output", metavar="CSV", help="Where to write, if not to standard output.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy an input column. Repeatable.")
@click.option(
    "--interval",
    type=float,
    is_flag=False,
    flag_value=0.9,
    metavar="[SHARE]",
    help="Add a range that holds the true value in this share of rows (0.9).",
)
@click.option(
    "--explain",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=3,
    metavar="[COUNT]",
    help="Add each row's main reasons (3).",
)
@threshold_options
@pixels_option
@table_options
@runs("predicting")
def predict() -> None:
    """Write a CSV prediction for each row, picture or sequence."""


@command.command()
@model_argument
@click.argument("data", type=click.Path())
@target_option
@click.option("--json", "as_json", is_flag=True, help="Print every score as JSON.")
@threshold_options
@pixels_option
@table_options
@runs("inspecting")
def evaluate() -> None:
    """Score a model on labelled data."""


@command.command()
@model_argument
@runs("inspecting")
def summary() -> None:
    """Show a model's layers or columns."""


@command.command()
@model_argument
@click.argument("data", required=False, type=click.Path())
@click.option("-o", "--output", required=True, metavar="HTML", help="Where to write the page.")
@click.option("--held-out", is_flag=True, help="Say that the model was not trained on DATA.")
@target_option
@threshold_options
@pixels_option
@table_options
@runs("inspecting")
def report() -> None:
    """Write a page about a model, with its scores on DATA."""


@command.command()
@model_argument
@click.argument("output", type=click.Path())
@threshold_options
@pixels_option
@runs("inspecting")
def convert() -> None:
    """Convert a model to .jaxnet, ConvNetJS's .json, or .onnx."""


def main() -> None:
    """Runs the command, and words each of a user's mistakes as one line."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    warnings.simplefilter("default", JaxnetWarning)
    warnings.showwarning = _show
    gc.set_threshold(100_000)  # Or much of a short command goes to searching imports for cycles.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack some of a label's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(command(standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except (JaxnetError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("there is not enough memory for this job.", 1)


def _show(message: object, *_: object, **__: object) -> None:
    if cache.DAMAGE in str(message):
        cache.trim(0)
    else:
        click.echo(f"Warning: {message}", err=True)


def _fail(message: str, status: int) -> None:
    click.echo(f"Error: {' '.join(message.split())}", err=True)
    sys.exit(status)
