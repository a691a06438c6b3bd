"""How time and memory grow with the length of a sequence: `python -m benchmarks.lengths`."""

from dataclasses import replace

from benchmarks.race import print_header, print_row, race
from benchmarks.workloads import SEQUENCES_AND_MASKS

LENGTHS = 1_000, 4_000, 16_000


def main() -> None:
    """Each length has a process of its own. A short run shows the memory that any run needs."""
    print_header("Net", "Length", "Seconds", "Microseconds a time step", "Peak MB", "Added MB")
    for name in "gru", "conv1d":
        usual, least = replace(SEQUENCES_AND_MASKS[name], batch_size=8, rows=64), None
        for length in 16, *LENGTHS:
            work = replace(usual, shape=(length, usual.shape[1]))
            result = race({"jaxnet": "with_jaxnet:fit"}, (work,), calls=3)["jaxnet"]
            least = least or result.megabytes
            print_row(
                name,
                f"{length:,}",
                f"{result.seconds:.3g}",
                f"{1e6 * result.seconds / (work.rows * length):.3g}",
                f"{result.megabytes:.0f}",
                f"{result.megabytes - least:.0f}",
            )


if __name__ == "__main__":
    main()
