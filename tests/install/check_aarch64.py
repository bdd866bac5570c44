"""The program gives the same bits with NEON as on this machine. `make test-aarch64` builds both and runs this."""

import pytest

from support.determinism import write_stress_trajectory
from support.program import DATA_DIRECTORY, ROOT, Kohort, Result

EMULATOR_COMMAND = [
    ROOT / "scripts/cargo-aarch64",
    "run",
    "--quiet",
    "--profile=checked",
    "--no-default-features",
    "--",
]


@pytest.fixture
def emulated_kohort(tmp_path):
    (tmp_path / "arm").mkdir()
    return Kohort(tmp_path / "arm", EMULATOR_COMMAND)


def assert_same_bits(emulated, native):
    assert "neon" in emulated.output
    assert len(native.steps) > 1
    differing_names = [
        name for name, native_bytes in native.get_bytes().items() if emulated.datasets[name].tobytes() != native_bytes
    ]
    assert emulated.datasets.keys() == native.datasets.keys()
    assert not differing_names


@pytest.mark.parametrize(
    "options", [["--neurons=600", "--threads=1"], ["--neurons=1500", "--threads=3"], ["--neurons=9"]]
)
def test_stress_trajectory_matches_native_result(emulated_kohort, kohort, tmp_path, options):
    arguments = [*write_stress_trajectory(tmp_path), *options]
    assert_same_bits(emulated_kohort.run(*arguments), kohort.run(*arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        [DATA_DIRECTORY / "flow2d.h5md", "--units=lj", "--set=train.init=random"],
        [DATA_DIRECTORY / "arxe_npt.h5md", "--units=metal", "--masses=1=39.948,2=131.29"],
        [DATA_DIRECTORY / "water.trr", "--topology", DATA_DIRECTORY / "water.tpr", "--dof=2"],
        [DATA_DIRECTORY / "water.xtc"],
        [DATA_DIRECTORY / "slab.gsd"],
        [DATA_DIRECTORY / "text/arxe_npt.dump.gz"],
    ],
    ids=lambda arguments: arguments[0].name,
)
def test_sample_matches_native_result(emulated_kohort, kohort, arguments):
    assert_same_bits(emulated_kohort.run(*arguments), kohort.run(*arguments))


@pytest.mark.parametrize("scene", ["impact", "burst"])
def test_demo_matches_native_result(emulated_kohort, kohort, scene):
    def run_demo(program):
        path = program.directory / "demo.h5md"
        return Result(path, program("demo", scene, "--atoms=3000", "--frames=5", "-o", path).stdout)

    assert_same_bits(run_demo(emulated_kohort), run_demo(kohort))
