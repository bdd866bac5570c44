"""The rows of the table, ordered so that each input is generated only once."""

from collections.abc import Callable
from functools import partial

from speed import export, follow, formats, lammps, library, run, surface, viewer
from speed.machine import SUPPORTED_SIMD_LEVELS
from speed.measurement import Measurement
from speed.scenes import Scene
from speed.workspace import Workspace

DEFAULT_NEURON_COUNT = 1000

UNIFORM_1E7 = Scene("uniform", 10**7, frame_count=8)
CLUSTERED_1E7 = Scene("clustered", 10**7, frame_count=8)
CLUSTERED_1E6 = Scene("clustered", 10**6, frame_count=20)
SORTED_UNIFORM_1E6 = Scene("uniform", 10**6, frame_count=20, is_spatially_sorted=True)
# For formats that are slow to write.
SHORT_UNIFORM_1E6 = Scene("uniform", 10**6, frame_count=5)

RowBenchmark = Callable[[Workspace], Measurement]


def create_frame_row(
    scene: Scene,
    neuron_count: int = DEFAULT_NEURON_COUNT,
    file_format: formats.Format = formats.H5MD,
    simd_level: str = run.DEFAULT_SIMD_LEVEL,
) -> RowBenchmark:
    return partial(
        run.measure_later_frame, scene=scene, neuron_count=neuron_count, file_format=file_format, simd_level=simd_level
    )


ROWS: dict[str, RowBenchmark] = {
    "start-up": partial(run.measure_process, scene=Scene("uniform", 10**3, frame_count=1), neuron_count=64),
    "small": create_frame_row(Scene("clustered", 50_000, frame_count=200), neuron_count=343),
    "uniform-216": create_frame_row(UNIFORM_1E7, neuron_count=216),
    "uniform-4096": create_frame_row(UNIFORM_1E7, neuron_count=4096),
    "zoom": partial(viewer.measure_zoom, scene=UNIFORM_1E7, neuron_count=DEFAULT_NEURON_COUNT),
    "droplet": create_frame_row(Scene("droplet", 10**7, frame_count=8), neuron_count=32_768),
    "fine": create_frame_row(Scene("uniform", 10**7, frame_count=3, is_spatially_sorted=True), neuron_count=262_144),
    "first-frame": partial(run.measure_first_frame, scene=CLUSTERED_1E7, neuron_count=DEFAULT_NEURON_COUNT),
    "clustered-1e7": create_frame_row(CLUSTERED_1E7),
    "clustered-1e8": create_frame_row(Scene("clustered", 10**8, frame_count=3)),
    "clustered-1e6": create_frame_row(CLUSTERED_1E6),
    # The previous row uses the widest SIMD level.
    **{level: create_frame_row(CLUSTERED_1E6, simd_level=level) for level in SUPPORTED_SIMD_LEVELS[1:]},
    "trr-exploding": create_frame_row(Scene("exploding", 10**6, frame_count=10), file_format=formats.TRR),
    "gsd-drifting": create_frame_row(Scene("drifting", 10**6, frame_count=10), file_format=formats.GSD),
    "dcd-thin": create_frame_row(
        Scene("thin", 10**6, frame_count=10, is_spatially_sorted=True), file_format=formats.DCD
    ),
    "xtc": create_frame_row(Scene("in molecules", 10**6, frame_count=10), file_format=formats.XTC),
    "mdtraj": create_frame_row(SHORT_UNIFORM_1E6, file_format=formats.MDTRAJ),
    "xyz": create_frame_row(SHORT_UNIFORM_1E6, file_format=formats.XYZ),
    "gro": create_frame_row(SHORT_UNIFORM_1E6, file_format=formats.GRO),
    "csv": create_frame_row(SHORT_UNIFORM_1E6, file_format=formats.CSV),
    "dump": create_frame_row(SHORT_UNIFORM_1E6, file_format=formats.DUMP),
    "follow": partial(follow.measure_follow, scene=SHORT_UNIFORM_1E6, neuron_count=DEFAULT_NEURON_COUNT),
    "lammps": lammps.measure_melt,
    "c-library": partial(library.measure_library_call, scene=SORTED_UNIFORM_1E6, neuron_count=DEFAULT_NEURON_COUNT),
    "export-csv": partial(export.measure_export, export_format=export.CSV),
    "export-gsd": partial(export.measure_export, export_format=export.GSD),
    "viewer-load": viewer.measure_page_load,
    "surface": surface.measure_surface,
}
