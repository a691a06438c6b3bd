"""ConvNetJS, pandas and Pillow."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from benchmarks.peers import Job
from benchmarks.workloads import Workload

SCRIPT = """
const convnetjs = require("convnetjs"), work = JSON.parse(process.argv[1]);
const net = new convnetjs.Net();
net.makeLayers(work.defs);
const trainer = new convnetjs.Trainer(net, {method: work.method}), first = net.layers[0];
const x = Array.from({length: work.rows},
  () => new convnetjs.Vol(first.out_sx, first.out_sy, first.out_depth));
process.stdin.on("data", () => {
  x.forEach((vol, i) => trainer.train(vol, i % 10));
  console.log();
});
"""


def convnetjs(work: Workload) -> Job:
    """Version 0.3.0 on node, found through NODE_PATH. It has no adam, and runs sgd in its place."""
    job = json.dumps({"defs": work.defs, "method": work.method, "rows": work.rows})
    node = subprocess.Popen(
        ["node", "-e", SCRIPT, job], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )

    def run() -> None:
        node.stdin.write(b"\n")
        if not node.stdout.readline():
            raise RuntimeError("node stopped.")

    return run


def read_table(path: str) -> Job:
    return lambda: pd.read_csv(path)


def read_images(folder: str) -> Job:
    paths = sorted(Path(folder).glob("*/*"))

    def small(path: Path) -> Image.Image:
        image = Image.open(path)
        image.draft(None, (64, 64))
        return ImageOps.contain(image, (64, 64))

    return lambda: np.stack([small(path) for path in paths])
