"""ConvNetJS's layer types, and the options that it stores under the same names as ours."""

DECAYS = ("l1_decay_mul", "l2_decay_mul")
WINDOW = ("sx", "sy", "stride")

FIELDS: dict[str, tuple[str, ...]] = {
    "input": ("out_sx", "out_sy", "out_depth"),
    "fc": DECAYS,
    "conv": WINDOW + DECAYS,
    "pool": WINDOW,
    "lrn": ("k", "n", "alpha", "beta"),
    "dropout": ("drop_prob",),
    "maxout": ("group_size",),
    "relu": (),
    "sigmoid": (),
    "tanh": (),
    "softmax": (),
    "svm": (),
    "regression": (),
}
