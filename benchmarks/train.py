"""Times one epoch of training beside the peers: `python -m benchmarks.train [WORKLOAD ...]`."""

import argparse
from importlib.metadata import version

from benchmarks.race import print_header, print_row, race
from benchmarks.workloads import FRESH, OTHERS, SEQUENCES_AND_MASKS, WORKLOADS

OURS = {"jaxnet": "with_jaxnet:fit"}
PEERS = {
    "PyTorch": "with_torch:eager",
    "compiled": "with_torch:compiled",
    "Keras": "with_keras:fit",
    "JAX": "with_jax:fastest",
}
NETS = WORKLOADS | OTHERS | FRESH | SEQUENCES_AND_MASKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(NETS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--calls", type=int, default=5, help="timed calls for each library")
    args = parser.parse_args()

    makers = OURS | {peer: PEERS[peer] for peer in args.peers}
    print(f"jax {version('jax')}. Thousands of examples a second (and seconds to compile).\n")
    print_header("Workload", *makers, "Over the fastest peer", "Our peak MB")
    for name in args.workloads:
        work = NETS[name]
        results = race(makers, (work,), args.calls)
        cells = [f"{work.rows / r.seconds / 1000:.3g} ({r.warm_up:.1f})" for r in results.values()]
        ratio = min(results[peer].seconds for peer in args.peers) / results["jaxnet"].seconds
        print_row(name, *cells, f"{ratio:.2f}", f"{results['jaxnet'].megabytes:.0f}")


if __name__ == "__main__":
    main()
