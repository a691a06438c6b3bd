"""The progress bar of `fit`."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Report = Callable[[int, int, Mapping[str, float]], None]
"""Takes the epoch, the number of its rows that are done, and the latest figures."""


def is_wanted(show: bool | None) -> bool:
    """None means wherever a person is watching: in a terminal or a notebook."""
    if show is None:
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return show


@contextmanager
def progress_bar(show: bool | None, epochs: int, rows: int | None) -> Iterator[Report]:
    """One bar on standard error for the whole run. Without `rows`, it moves once an epoch."""
    if not is_wanted(show):
        yield lambda epoch, rows, figures: None
        return

    from tqdm import tqdm

    layout = "{desc} {bar} {elapsed}<{remaining}{postfix}"
    latest: dict[str, float] = {}
    with tqdm(
        total=epochs, desc="compiling", bar_format=layout, dynamic_ncols=True, miniters=0
    ) as bar:

        def report(epoch: int, done: int, figures: Mapping[str, float]) -> None:
            latest.update(figures)
            words = [f"{name.replace('accuracy', 'acc')} {v:#.3g}" for name, v in latest.items()]
            bar.set_description_str(f"epoch {epoch}/{epochs}", refresh=False)
            bar.set_postfix_str(" ".join(words), refresh=False)
            bar.update(epoch - 1 + (done / rows if rows else 0) - bar.n)

        yield report
