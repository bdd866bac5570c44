"""The working directory of the rows, and the cached inputs that they share."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness import run_kohort
from speed.formats import H5MD, Format
from speed.scenes import Scene
from speed.timing import sync_file
from support.systems import Array, Frame

# The time of a peer's search is proportional to the atom count, so it is extrapolated from a sample of this size.
MAX_PEER_SAMPLE_SIZE = 10**6

# The size of the result that the export and viewer rows read.
LONG_RESULT_ATOM_COUNT = 40_000
LONG_RESULT_FRAME_COUNT = 1000
LONG_RESULT_GRID_SIDE = 16
LONG_RESULT_NEURON_COUNT = LONG_RESULT_GRID_SIDE**3
LONG_RESULT_DESCRIPTION = f"a result of {LONG_RESULT_FRAME_COUNT:,} frames"


@dataclass(frozen=True)
class Trajectory:
    scene: Scene
    file_format: Format
    path: Path
    # The positions of the first MAX_PEER_SAMPLE_SIZE atoms in the last frame.
    sample_positions: Array

    def __str__(self) -> str:
        return f"{self.file_format.name}, {self.scene}"


class Workspace:
    """Caches only the most recent trajectory, so rows that share one should be adjacent."""

    def __init__(self, directory: Path, seed: int) -> None:
        self.directory = directory
        self.seed = seed
        self.result_path = directory / "result.h5md"
        self._cached_trajectory: Trajectory | None = None

    def get_trajectory(self, scene: Scene, file_format: Format = H5MD) -> Trajectory:
        trajectory = self._cached_trajectory
        if trajectory is None or trajectory.scene != scene or trajectory.file_format != file_format:
            trajectory = self._write_trajectory(scene, file_format)
            self._cached_trajectory = trajectory
        return trajectory

    def _write_trajectory(self, scene: Scene, file_format: Format) -> Trajectory:
        # The entire directory is replaced, because peers leave index files beside a trajectory.
        path = self.directory / "trajectory" / f"atoms.{file_format.extension}"
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir()
        sample_positions: Array | None = None

        def generate_and_sample_frames() -> Iterator[Frame]:
            nonlocal sample_positions
            for frame in scene.generate_frames(self.seed):
                sample_positions = frame.position[:MAX_PEER_SAMPLE_SIZE].copy()
                yield frame

        file_format.write_frames(path, generate_and_sample_frames())
        assert sample_positions is not None
        # Otherwise the kernel's write-back would overlap with a measurement.
        sync_file(path)
        return Trajectory(scene, file_format, path, sample_positions)

    @cached_property
    def long_result_path(self) -> Path:
        path = self.directory / "long.h5md"
        side = LONG_RESULT_GRID_SIDE
        size_options = [
            f"--atoms={LONG_RESULT_ATOM_COUNT}",
            f"--frames={LONG_RESULT_FRAME_COUNT}",
            f"--set=map.grid=[{side},{side},{side}]",
        ]
        run_kohort("demo", "uniform", "--default-method", *size_options, f"--seed={self.seed}", "-o", path)
        return path
