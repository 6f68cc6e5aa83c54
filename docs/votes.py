"""Writes the generated votes that `docs/votes.png` shows, into the current folder.

rotvote direction --axes axes.npy --angles angles.npy --top 3 --plot votes.png
"""

import numpy as np

rng = np.random.default_rng(1)
axes = rng.random((10_000, 3)) - rng.random((10_000, 3))
axes /= np.linalg.norm(axes, axis=1, keepdims=True)
# 10% of the votes go to one direction and 6% to another, with 1.5 degrees of noise. The rest are random.
share = rng.random(len(axes))
hidden = np.where(share[:, None] < 0.1, [0.36, 0.48, 0.8], [-0.6, -0.48, -0.64])
exact = np.arccos((axes * hidden).sum(axis=1))
noisy = exact + np.radians(1.5) * rng.normal(size=len(axes))
np.save("axes.npy", axes)
np.save("angles.npy", np.where(share < 0.16, noisy, rng.uniform(0, np.pi, len(axes))))
