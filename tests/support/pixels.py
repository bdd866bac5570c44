"""Measurements on screenshots of the viewer."""

import numpy as np


def find_coloured_pixels(pixels):
    """Returns the mask of the pixels that are neither background nor grey."""
    return np.ptp(pixels, axis=-1) > 45


def compute_changed_fraction(before, after):
    """Returns the fraction of the pixels that differ between `before` and `after`."""
    return (np.abs(before - after).max(axis=-1) > 24).mean()
