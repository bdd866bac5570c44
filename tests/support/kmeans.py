"""Compares the mapping error of a result with that of k-means."""

from pathlib import Path

import h5py
import numpy as np
from sklearn.cluster import KMeans

from support.systems import Array


def compute_error_ratios(trajectory_path: Path, result_path: Path, frame_stride: int = 1) -> Array:
    """Returns the result's RMS error divided by that of k-means, for every `frame_stride`-th frame of the result."""
    with h5py.File(trajectory_path) as trajectory, h5py.File(result_path) as result:
        particles = next(iter(trajectory["particles"].values()))
        frame_index_by_step = {step: index for index, step in enumerate(particles["position/step"])}
        neuron_count = result["particles/trajectory/count/value"].shape[1]
        steps = result["observables/error/step"][::frame_stride]
        errors = result["observables/error/value"][::frame_stride]
        ratios = []
        for step, error in zip(steps, errors, strict=True):
            positions = particles["position/value"][frame_index_by_step[step]]
            inertia = KMeans(neuron_count, n_init=1, random_state=0).fit(positions).inertia_
            ratios.append(error / np.sqrt(inertia / len(positions)))
    return np.array(ratios)
