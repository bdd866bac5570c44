"""A result is bit-identical for any rank count, thread count and SIMD level."""

import re

import h5py
import numpy as np
import pytest

from support.determinism import write_refining_trajectory, write_stress_trajectory
from support.program import DATA_DIRECTORY, Result
from support.systems import Frame, generate_fluid, write_h5md


@pytest.fixture(scope="module")
def run_arguments(tmp_path_factory):
    return [*write_stress_trajectory(tmp_path_factory.mktemp("bits")), "--neurons=1600"]


@pytest.mark.mpi
def test_result_is_independent_of_rank_and_thread_counts(kohort, run_arguments):
    expected = kohort.run(*run_arguments, "--threads=1").get_bytes()
    for ranks in (1, 2, 3, 5):
        for threads in (1, 2):
            assert kohort.run(*run_arguments, "--threads", threads, ranks=ranks).get_bytes() == expected, (
                ranks,
                threads,
            )


def list_simd_levels(kohort):
    path = DATA_DIRECTORY / "flow2d.h5md"
    message = kohort.run_expecting_failure("run", path, "-o=none.h5md", env={"KOHORT_SIMD": "none"}, status=2)
    return re.search("this processor has (.*)", message)[1].split(", ")


def test_result_is_independent_of_simd_level(kohort, run_arguments):
    expected = kohort.run(*run_arguments).get_bytes()
    for simd_level in list_simd_levels(kohort):
        result = kohort.run(*run_arguments, env={"KOHORT_SIMD": simd_level})
        assert simd_level in result.output
        assert result.get_bytes() == expected


@pytest.mark.mpi
@pytest.mark.parametrize(("neuron_count", "shift"), [(27, 0), (100, 1e6)], ids=["sampled", "shifted"])
def test_refined_result_with_outliers_has_the_same_bits_everywhere(kohort, tmp_path, neuron_count, shift):
    arguments = [*write_refining_trajectory(tmp_path, shift), f"--neurons={neuron_count}"]
    expected = kohort.run(*arguments, "--threads=1")
    assert expected["generation"].any()
    assert (expected["outlier_count"] > expected["stored_outlier_count"]).all()
    assert (expected["site"].dtype == np.float64) == (shift > 0)
    assert kohort.run(*arguments, "--threads=2", ranks=3).get_bytes() == expected.get_bytes()
    for simd_level in list_simd_levels(kohort):
        assert kohort.run(*arguments, env={"KOHORT_SIMD": simd_level}).get_bytes() == expected.get_bytes()

    # The second job extends a finished result, and fails at its end. The third continues that job's journal.
    resume = ["run", *arguments, "-o=r.h5md", "--resume"]
    kohort(*resume, "--frames=:2")
    with h5py.File(arguments[0], "r+") as file:
        velocity = file["particles/all/velocity/value"][3, 0]
        file["particles/all/velocity/value"][3, 0] = np.nan
    kohort.run_expecting_failure(*resume)
    with h5py.File(arguments[0], "r+") as file:
        file["particles/all/velocity/value"][3, 0] = velocity
    kohort(*resume, ranks=2)
    assert Result(tmp_path / "r.h5md").get_bytes() == expected.get_bytes()


@pytest.mark.mpi
def test_statistics_computed_while_reading_match_separate_pass(kohort, tmp_path):
    frames = list(generate_fluid("uniform", 70_001, 5))
    frames[2].velocity *= 1000
    uncompressed_path = write_h5md(tmp_path / "a.h5md", frames)
    compressed_path = write_h5md(tmp_path / "b.h5md", frames, compression="lzf")
    for settings in (["--units=lj"], ["--set=input.dimension=2"], ["--set=input.region={min=[0,0],max=[50,90]}"]):
        assert (
            kohort.run(uncompressed_path, *settings, ranks=2).get_bytes()
            == kohort.run(compressed_path, *settings).get_bytes()
        )


@pytest.mark.mpi
def test_statistics_computed_while_converting_to_f32_match_separate_pass(kohort, tmp_path):
    frames = list(generate_fluid("uniform", 70_001, 4))
    float32_path = write_h5md(tmp_path / "a.h5md", frames)
    float64_path = write_h5md(tmp_path / "b.h5md", frames, dtype="f8")
    for path in (float32_path, float64_path):
        with h5py.File(path, "r+") as file:
            file["particles/all/species"] = 1 + (np.arange(70_001) > 60_000)
    settings = ["--units=lj", "--masses=1=1,2=4000"]
    assert kohort.run(float64_path, *settings, ranks=2).get_bytes() == kohort.run(float32_path, *settings).get_bytes()


@pytest.mark.mpi
def test_more_ranks_than_atoms_give_same_result(kohort, tmp_path):
    rng = np.random.default_rng(1)
    frames = [Frame(rng.random((3, 3)), rng.random((3, 3)), np.ones(3)) for _ in range(3)]
    arguments = [write_h5md(tmp_path / "in.h5md", frames), "--units=lj", "--neurons=2"]
    assert kohort.run(*arguments, ranks=5).get_bytes() == kohort.run(*arguments).get_bytes()


@pytest.mark.mpi
def test_selection_that_leaves_ranks_empty_gives_same_result(kohort, run_arguments):
    assert (
        kohort.run(*run_arguments, "--set=input.types=2", ranks=3).get_bytes()
        == kohort.run(*run_arguments, "--set=input.types=2").get_bytes()
    )


def test_result_is_determined_by_seed(kohort):
    first, repeated, other = (
        kohort.run(DATA_DIRECTORY / "flow2d.h5md", "--seed", seed)["position"] for seed in (5, 5, 6)
    )
    assert (first == repeated).all()
    assert (first != other).any()


@pytest.mark.mpi
def test_demo_equals_a_run_on_its_saved_atoms(kohort):
    kohort("demo", "--atoms=3000", "--frames=5", "--save-atoms=atoms.h5md", "-o", "demo.h5md", ranks=2)
    assert kohort.run("atoms.h5md").get_bytes() == Result(kohort.directory / "demo.h5md").get_bytes()
