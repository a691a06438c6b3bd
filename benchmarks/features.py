"""Times `features` beside each net in its own library: `python -m benchmarks.features [NAME]`."""

import argparse
from importlib.metadata import version

from benchmarks.race import print_header, print_row, race

MAKERS = {"jaxnet": "published:ours", "PyTorch": "published:theirs"}
ROWS = {
    "timm/resnet18.a1_in1k": 64,
    "timm/resnet50.a1_in1k": 32,
    "timm/mobilenetv3_small_100.lamb_in1k": 256,
    "timm/mobilenetv3_large_100.ra_in1k": 128,
    "facebook/dinov2-small": 32,
    "sentence-transformers/all-MiniLM-L6-v2": 1024,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="parts of the nets' names")
    parser.add_argument("--calls", type=int, default=3, help="timed calls for each library")
    args = parser.parse_args()

    print(f"jax {version('jax')}. Pictures or sentences a second (and seconds to compile).\n")
    print_header("Net", *MAKERS, "Over PyTorch", "Our peak MB")
    for name, rows in ROWS.items():
        if any(part in name for part in args.names):
            ours, theirs = race(MAKERS, (name, rows), args.calls).values()
            cells = [f"{rows / r.seconds:.0f} ({r.warm_up:.1f})" for r in (ours, theirs)]
            print_row(name, *cells, f"{theirs.seconds / ours.seconds:.2f}", f"{ours.megabytes:.0f}")


if __name__ == "__main__":
    main()
