"""Attention weights in which each position sees itself and the one before it."""

import numpy as np

import tilewright as tw

scores = np.zeros((4, 4), np.float32)
weights = np.exp(tw.band_part(scores, 1, 0, fill=-np.inf))
print(weights / weights.sum(axis=-1, keepdims=True))
