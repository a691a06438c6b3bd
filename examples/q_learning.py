"""Deep Q-learning: an agent finds its way past pits to a goal, from rewards alone."""

from collections import deque

import numpy as np
from matplotlib import pyplot

import jaxnet

SIDE, GOAL, PITS = 5, (4, 4), [(1, 1), (2, 3), (3, 1)]
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
STARTS = [place for place in np.ndindex(SIDE, SIDE) if place not in [GOAL, *PITS]]
rng = np.random.default_rng(0)


def seen(place):
    return np.eye(SIDE)[list(place)].ravel()


def episode(policy):
    """Yields (place, action, reward, next place, whether it is over) for up to 20 moves."""
    place = STARTS[rng.integers(len(STARTS))]
    for _ in range(20):
        action = policy(place)
        after = tuple(np.clip(place + MOVES[action], 0, SIDE - 1).tolist())
        reward = 1 if after == GOAL else -1 if after in PITS else 0
        yield place, action, reward, after, reward != 0
        if reward:
            return
        place = after


def values(places):
    return trainer.model.outputs([seen(place) for place in places])


def epsilon_greedy(epsilon):
    return lambda place: rng.integers(4) if rng.random() < epsilon else values([place]).argmax()


def mean_reward(policy):
    return np.mean([sum(move[2] for move in episode(policy)) for _ in range(100)])


net = jaxnet.Net([
    {"type": "input", "out_depth": 2 * SIDE},
    {"type": "fc", "num_neurons": 64, "activation": "relu"},
    {"type": "regression", "num_neurons": len(MOVES)},
])  # fmt: skip
trainer = jaxnet.Trainer(net, method="adam", learning_rate=0.005, batch_size=16)
replay = deque(maxlen=5000)
for epsilon in np.linspace(1, 0.2, 250):
    replay.extend(episode(epsilon_greedy(epsilon)))
    memories = [replay[i] for i in rng.integers(len(replay), size=64)]
    futures = values([memory[3] for memory in memories]).max(axis=1)
    for (place, action, reward, _, over), future in zip(memories, futures, strict=True):
        trainer.train(seen(place), {"dim": action, "val": reward if over else 0.9 * future})

learned, random = mean_reward(epsilon_greedy(0)), mean_reward(epsilon_greedy(1))
print(f"Mean reward: {learned:.2f}, against {random:.2f} for random moves.")

figure, ax = pyplot.subplots(layout="constrained")
ax.quiver(*np.array(STARTS).T, *MOVES[values(STARTS).argmax(axis=1)].T, pivot="middle")
ax.scatter(*np.array([GOAL, *PITS]).T, s=900, c=["green"] + ["red"] * len(PITS), marker="s")
ax.set(title="The learned way to the goal", aspect=1, xlim=(-0.5, 4.5), ylim=(-0.5, 4.5))
figure.savefig("q_learning.png")
