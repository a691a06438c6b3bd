"""The kernels. Images are ``(batch, y, x, depth)``, and vectors lie along the depth.

In a contraction, ``n`` is the image, ``y x`` an output's place, ``i j`` a place in the window,
``g`` the group, ``c`` an input channel and ``f`` a filter.
"""
