"""The progress bar of `fit`."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Report = Callable[[int, int, Mapping[str, float]], None]
"""Takes the epoch, the number of rows just finished, and the latest figures."""


def is_wanted(show: bool | None) -> bool:
    """None means wherever a person is watching: in a terminal or a notebook."""
    if show is None:
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return show


@contextmanager
def progress_bar(show: bool | None, epochs: int, rows: int) -> Iterator[Report]:
    """One bar on standard error for the whole run."""
    if not is_wanted(show):
        yield lambda epoch, rows, figures: None
        return

    from tqdm import tqdm

    layout = "{desc} {bar} {elapsed}<{remaining}{postfix}"
    latest: dict[str, float] = {}
    with tqdm(total=epochs * rows, desc="compiling", bar_format=layout, dynamic_ncols=True) as bar:

        def report(epoch: int, rows: int, figures: Mapping[str, float]) -> None:
            latest.update(figures)
            words = [f"{name.replace('accuracy', 'acc')} {v:#.3g}" for name, v in latest.items()]
            bar.set_description_str(f"epoch {epoch}/{epochs}", refresh=False)
            bar.set_postfix_str(" ".join(words), refresh=False)
            bar.update(rows)

        yield report
