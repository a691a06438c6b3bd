"""Made-up reviews, whose mood is told by one word among several that say nothing."""

import numpy as np
import pandas as pd

FILLERS = ["the", "soup", "was", "and", "our", "waiter", "today", "very", "bread", "terrace"]
MOODS = {"good": ["lovely", "superb", "delightful"], "bad": ["awful", "dreadful", "ghastly"]}


def reviews(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    moods = rng.choice(list(MOODS), rows)
    words = (rng.permutation([*rng.choice(FILLERS, 5), rng.choice(MOODS[m])]) for m in moods)
    return pd.DataFrame({"review": list(map(" ".join, words)), "mood": moods})
