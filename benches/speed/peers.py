"""The times that other programs take to read a frame, to find winners, and to train neurons."""

from itertools import cycle
from pathlib import Path

import faiss
import h5py
import numpy as np
from pykdtree.kdtree import KDTree

from harness import ROOT, run_command
from speed.formats import ReaderFactory
from speed.measurement import PeerTimes
from speed.timing import measure_minimum, time_fastest_call
from speed.workspace import Trajectory, Workspace
from support.systems import Array

KIDDO_PROGRAM = ROOT / "target/release/kiddo-peer"
# faiss computes every distance. This many are enough for its fast path, and take about a second at most.
MAX_FAISS_DISTANCE_COUNT = 4 * 10**9


def read_last_sites(result_path: Path) -> Array:
    """Returns the neurons' sites in the last frame. A periodic cell is shifted to the origin, as in the scenes."""
    with h5py.File(result_path) as file:
        group = file["particles/trajectory"]
        is_periodic = group["box"].attrs["boundary"] == b"periodic"
        return np.asarray(group["site/value"][-1] - is_periodic * group["box/origin/value"][-1], np.float32)


def prepare_kiddo_command(workspace: Workspace, sample_positions: Array) -> list[Path]:
    """Writes the latest result's sites and `sample_positions` to files, and returns the command that reads them."""
    sites_path = workspace.directory / "sites"
    sample_path = workspace.directory / "sample"
    read_last_sites(workspace.result_path).tofile(sites_path)
    sample_positions.tofile(sample_path)
    return [KIDDO_PROGRAM, sites_path, sample_path]


def time_search(workspace: Workspace, sample_positions: Array, atom_count: int) -> PeerTimes:
    """Times finding the nearest site of the latest result, ignoring periodicity, extrapolated to `atom_count` atoms."""
    sites = read_last_sites(workspace.result_path)
    kiddo_command = prepare_kiddo_command(workspace, sample_positions)
    faiss_index = faiss.IndexFlatL2(3)
    faiss_index.add(sites)
    faiss_positions = sample_positions[: MAX_FAISS_DISTANCE_COUNT // len(sites)]
    kd_tree = KDTree(sites)

    kiddo_seconds = measure_minimum(lambda: float(run_command(*kiddo_command)))
    faiss_seconds = time_fastest_call(lambda: faiss_index.search(faiss_positions, 1))
    pykdtree_seconds = time_fastest_call(lambda: kd_tree.query(sample_positions, k=1, sqr_dists=True))
    return {
        "kiddo": atom_count * kiddo_seconds / len(sample_positions),
        "faiss": atom_count * faiss_seconds / len(faiss_positions),
        "pykdtree": atom_count * pykdtree_seconds / len(sample_positions),
    }


def time_training(sample_positions: Array, neuron_count: int) -> PeerTimes:
    """Times k-means with the defaults of faiss: 25 iterations over 256 atoms per neuron."""
    return {"faiss k-means": time_fastest_call(lambda: faiss.Kmeans(3, neuron_count).train(sample_positions))}


def time_reading(trajectory: Trajectory) -> PeerTimes:
    """Times reading a frame after the first, from a file that is already open and indexed."""

    def time_reader(open_reader: ReaderFactory) -> float:
        read_frame = open_reader(trajectory.path)
        read_frame(0)
        frame_indices = cycle(range(1, trajectory.scene.frame_count))
        return time_fastest_call(lambda: read_frame(next(frame_indices)))

    return {peer: time_reader(open_reader) for peer, open_reader in trajectory.file_format.peer_readers.items()}


def time_mapping(workspace: Workspace, trajectory: Trajectory) -> list[PeerTimes]:
    """Times the stages of mapping a frame: reading, if the format has peer readers, and searching."""
    stages = []
    if trajectory.file_format.peer_readers:
        stages.append(time_reading(trajectory))
    stages.append(time_search(workspace, trajectory.sample_positions, trajectory.scene.atom_count))
    return stages
