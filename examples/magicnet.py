"""Lets MagicNet loose on a table. `magicnet.py [TABLE TARGET]`"""

import sys

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import jaxnet

source, target = sys.argv[1:] or (load_breast_cancer(as_frame=True).frame, "target")
train, test = train_test_split(jaxnet.tables.read(source), random_state=0)

magic = jaxnet.MagicNet(time_limit=15).fit(train, target)
score = magic.score(test)
print(magic.verdict())
print(f"Accuracy or R² on the test rows: {score:.3f}")

figure, axes = pyplot.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
jaxnet.plot.search(magic, ax=axes[0])
jaxnet.plot.importances(magic.importance(test), ax=axes[1])
figure.savefig("magicnet.png")
