"""Several files as one trajectory."""

import gzip
from dataclasses import replace

import numpy as np
import pytest

from support.program import DATA_DIRECTORY, Result
from support.text_fixtures import (
    LJ_OPTIONS,
    assert_matches_frames,
    format_dump,
    format_xyz,
    generate_frames,
    write_file,
)

STEPS = (0, 9, 10, 100)
COLUMNS_WITHOUT_ID = "type x y z vx vy vz"


def assert_matches_input_frames(result, frames):
    """Like `assert_matches_frames`, but the steps may repeat."""
    assert result["input_step"].tolist() == [frame.step for frame in frames]
    assert result["atoms"].tolist() == [len(frame.ids) for frame in frames]
    np.testing.assert_allclose(
        result["system_temperature"], [frame.compute_temperature() for frame in frames], rtol=1e-5
    )


def write_rank_files(directory, frames, name, compress=bytes):
    """Writes one file per rank, as LAMMPS does on four ranks. Rank 0 has no atoms."""
    for rank, selection in enumerate([slice(0), slice(50), slice(50, 51), slice(51, None)]):
        write_file(
            directory,
            compress(format_dump(frame[selection] for frame in frames).encode()),
            name.replace("%", str(rank)),
        )


@pytest.mark.mpi
def test_file_for_each_step_is_read_in_natural_order(kohort):
    for frame in generate_frames(STEPS):
        write_file(kohort.directory, format_dump([frame]), f"dump.{frame.step}")
    write_file(kohort.directory, "", "dump.110")
    kohort("run", "dump.*", *LJ_OPTIONS)
    # The pattern now matches that run's result too.
    assert_matches_frames(kohort.run("dump.*", *LJ_OPTIONS), generate_frames(STEPS))
    assert_matches_frames(kohort.run(*sorted(kohort.directory.glob("dump.*")), *LJ_OPTIONS), generate_frames(STEPS))
    assert_matches_frames(kohort.run("dump.*", *LJ_OPTIONS, "--frames=-3::2", ranks=2), generate_frames(STEPS)[1::2])


def test_unrelated_file_names_keep_their_listed_order(kohort):
    files = (
        write_file(kohort.directory, format_dump(generate_frames([0])), "melt"),
        write_file(kohort.directory, format_xyz(generate_frames([10])), "anneal"),
    )
    assert_matches_frames(kohort.run(*files, *LJ_OPTIONS), generate_frames([0, 10]))


def test_pattern_is_relative_to_its_configuration(kohort):
    directory = kohort.directory / "run [1]"
    directory.mkdir()
    for frame in generate_frames():
        write_file(directory, format_dump([frame]), f"dump.{frame.step}")
    assert_matches_frames(
        kohort.run(write_file(directory, 'input.path = "dump.*"', "job.toml"), *LJ_OPTIONS), generate_frames()
    )
    assert "no file matches" in kohort.run_expecting_failure("run", directory / "trajectory.*")


@pytest.mark.mpi
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_restarts_that_overlap_give_each_step_once(kohort, compress):
    write_file(kohort.directory, compress(format_dump(generate_frames([0, 10, 20, 30]))[:-900].encode()), "run.1")
    write_file(kohort.directory, compress(format_dump(generate_frames([10, 20, 30, 40])).encode()), "run.2")
    write_file(kohort.directory, compress(format_dump(generate_frames([0, 10, 50])).encode()), "run.3")
    result = kohort.run("run.*", *LJ_OPTIONS, ranks=2)
    assert_matches_frames(result, generate_frames(range(0, 60, 10)))
    assert "run.2 repeats 2 of the earlier steps" in result.output


def test_restart_truncated_in_its_first_frame_is_not_a_stage(kohort):
    write_file(kohort.directory, format_dump(generate_frames([0, 10])), "run.1")
    write_file(kohort.directory, format_dump(generate_frames([0]))[:-900], "run.2")
    write_file(kohort.directory, format_dump(generate_frames([10, 20])), "run.3")
    assert_matches_frames(kohort.run("run.*", *LJ_OPTIONS), generate_frames([0, 10, 20]))


def test_one_file_keeps_every_frame(kohort):
    write_file(kohort.directory, format_dump(generate_frames([0, 10, 10, 0])), "run.1")
    write_file(kohort.directory, format_dump(generate_frames([10, 20, 0, 10])), "run.2")
    assert kohort.run("run.*", *LJ_OPTIONS)["input_step"].tolist() == [0, 10, 10, 0, 20, 0, 10]


def test_stages_that_start_at_step_0_are_not_restarts(kohort):
    for stage in range(3):
        write_file(kohort.directory, format_dump(generate_frames([0, 10], seed=stage)), f"stage.{stage}")
    assert kohort.run("stage.*", *LJ_OPTIONS)["input_step"].tolist() == [0, 10] * 3


def test_binary_file_named_twice_is_read_once(kohort):
    assert kohort.read_info(DATA_DIRECTORY / "flow2d.h5md", DATA_DIRECTORY / "flow2d.h5md")["frames"] == 5


def test_files_with_different_units_are_rejected(kohort):
    for step, units in enumerate(["metal", "real"]):
        write_file(kohort.directory, f"ITEM: UNITS\n{units}\n{format_dump(generate_frames([step]))}", f"run.{step}")
    assert "run.1, frame 1: its units are real" in kohort.run_expecting_failure("run", "run.*")


@pytest.mark.mpi
@pytest.mark.parametrize(("ranks", "compress"), [(None, bytes), (3, bytes), (5, gzip.compress)])
def test_per_rank_files_give_same_result_as_one_file(kohort, ranks, compress):
    write_rank_files(kohort.directory, generate_frames(), "dump.%", compress)
    merged_result = kohort.run("dump.*", *LJ_OPTIONS, ranks=ranks)
    single_file_result = kohort.run(write_file(kohort.directory, format_dump(generate_frames())), *LJ_OPTIONS)
    assert_matches_frames(merged_result, generate_frames())
    assert merged_result["site"].tobytes() == single_file_result["site"].tobytes()


@pytest.mark.parametrize("name", ["dump.%.{}", "dump.{}.%"])
def test_per_rank_and_step_files_are_merged(kohort, name):
    for frame in generate_frames(STEPS):
        write_rank_files(kohort.directory, [frame], name.format(frame.step))
    assert_matches_frames(kohort.run("dump.*", *LJ_OPTIONS), generate_frames(STEPS))


def test_parts_repeated_by_restart_are_not_merged(kohort):
    for restart, steps in enumerate([(0, 10), (10, 20)]):
        for frame in generate_frames(steps):
            write_rank_files(kohort.directory, [frame], f"dump.{restart}.{frame.step}.%")
    assert_matches_frames(kohort.run("dump.*", *LJ_OPTIONS), generate_frames())


@pytest.mark.mpi
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_frame_with_truncated_part_is_dropped(kohort, compress):
    write_rank_files(kohort.directory, generate_frames(), "dump.%", compress)
    write_file(kohort.directory, (kohort.directory / "dump.3").read_bytes()[:-300], "dump.3")
    result = kohort.run("dump.*", *LJ_OPTIONS, ranks=2)
    assert_matches_frames(result, generate_frames()[:2])
    assert "incomplete frame 2" in result.output


def test_step_with_empty_rank_file_is_dropped(kohort):
    for frame in generate_frames():
        write_rank_files(kohort.directory, [frame], f"dump.{frame.step}.%")
    write_file(kohort.directory, "", "dump.20.3")
    result = kohort.run("dump.*", *LJ_OPTIONS)
    assert_matches_frames(result, generate_frames()[:2])
    assert "left out" in result.output


def scale_velocities(frames, factor):
    return [replace(frame, velocities=(factor * frame.velocities).round(3)) for frame in frames]


def write_slab_files(directory, frames, name, columns):
    """Writes the parts of `frames` as two ranks do, which divide the cell along x."""
    for rank in (0, 1):
        slabs = [frame[(frame.positions[:, 0] > 4) == rank] for frame in frames]
        write_file(directory, format_dump(slabs, columns), name.replace("%", str(rank)))


def write_step_parts(directory, frame, rank_count):
    for rank in range(rank_count):
        write_file(directory, format_dump([frame[rank::rank_count]]), f"dump.{frame.step}.{rank}")


@pytest.mark.parametrize("steps", [(0,), (0, 10)])
def test_stages_without_ids_are_not_merged(kohort, steps):
    stages = [generate_frames(steps, seed=seed) for seed in range(3)]
    for index, frames in enumerate(stages):
        write_file(kohort.directory, format_dump(frames, COLUMNS_WITHOUT_ID), f"stage.{index}")
    assert_matches_input_frames(kohort.run("stage.*", *LJ_OPTIONS), [frame for frames in stages for frame in frames])


@pytest.mark.mpi
def test_parts_without_ids_are_known_by_their_subdomains(kohort):
    stages = [generate_frames(seed=seed) for seed in range(2)]
    for index, frames in enumerate(stages):
        write_slab_files(kohort.directory, frames, f"dump.{index}.%", COLUMNS_WITHOUT_ID)
    assert_matches_input_frames(kohort.run("dump.*", *LJ_OPTIONS, ranks=2), stages[0] + stages[1])


def test_overlapping_files_without_ids_need_a_setting(kohort):
    for index, selection in enumerate([slice(80), slice(80, None)]):
        write_file(
            kohort.directory,
            format_dump([frame[selection] for frame in generate_frames()], COLUMNS_WITHOUT_ID),
            f"dump.{index}",
        )
    assert "input.series" in kohort.run_expecting_failure("run", "dump.*")
    assert_matches_input_frames(kohort.run("dump.*", *LJ_OPTIONS, "--set=input.series=parts"), generate_frames())
    assert kohort.run("dump.*", *LJ_OPTIONS, "--set=input.series=stages")["atoms"].tolist() == [80] * 3 + [120] * 3


def test_stages_that_start_without_atoms_are_not_merged(kohort):
    for seed in range(2):
        first, second = generate_frames([0, 10], seed=seed)
        write_file(kohort.directory, format_dump([first[:0], second]), f"stage.{seed}")
    assert kohort.run("stage.*", *LJ_OPTIONS)["atoms"].tolist() == [0, 200, 0, 200]


@pytest.mark.mpi
def test_hotter_stage_that_starts_within_the_first_is_kept(kohort):
    stages = generate_frames([0, 10, 20]), scale_velocities(generate_frames([10, 20], seed=1), 2)
    paths = [
        write_file(kohort.directory, format_dump(frames), name)
        for frames, name in zip(stages, ["eq", "prod"], strict=True)
    ]
    assert_matches_input_frames(kohort.run(*paths, *LJ_OPTIONS, ranks=2), stages[0] + stages[1])


@pytest.mark.parametrize("columns", ["id type x y z vx vy vz", "id type x y z"])
def test_runs_from_one_lattice_are_stages(kohort, columns):
    lattice = generate_frames([0])[0].positions
    for seed in range(3):
        first, second = generate_frames([0, 10], seed=seed)
        write_file(kohort.directory, format_dump([replace(first, positions=lattice), second], columns), f"T{seed}")
    assert kohort.run("T*", *LJ_OPTIONS)["input_step"].tolist() == [0, 10] * 3


@pytest.mark.mpi
def test_restart_with_reordered_and_rewrapped_atoms_may_diverge(kohort):
    checkpoint = generate_frames([10])[0][::-1]
    checkpoint.positions[:20] += 10
    write_file(kohort.directory, format_dump(generate_frames([0, 10, 20])), "run.1")
    write_file(kohort.directory, format_dump([checkpoint, *generate_frames([20, 30], seed=1)]), "run.2")
    assert_matches_input_frames(
        kohort.run("run.*", *LJ_OPTIONS, ranks=2), generate_frames([0, 10, 20]) + generate_frames([30], seed=1)
    )


@pytest.mark.mpi
def test_shared_steps_with_other_atoms_need_a_setting(kohort):
    first = generate_frames([0, 10, 20])
    second = generate_frames([20, 30], seed=1)
    write_file(kohort.directory, format_dump(first), "run.1")
    write_file(kohort.directory, format_dump(second), "run.2")
    message = kohort.run_expecting_failure("run", "run.*", *LJ_OPTIONS, "-o", "result.h5md", ranks=2)
    assert "step 20 is also in run.1" in message
    assert "input.series" in message
    kohort("run", "run.*", *LJ_OPTIONS, "-o", "result.h5md", "--resume", "--set=input.series=stages")
    assert_matches_input_frames(Result(kohort.directory / "result.h5md"), first + second)
    assert_matches_input_frames(kohort.run("run.*", *LJ_OPTIONS, "--set=input.series=restarts"), first + second[1:])


@pytest.mark.parametrize(("name", "message"), [("md-vel-1.xyz", "holds velocities"), ("other.xyz", "another scale")])
def test_file_of_velocities_is_not_a_stage(kohort, name, message):
    [frame] = generate_frames([0])
    header = "200\n i = 0, time = 0.0, E = -17.2\n"
    positions = write_file(kohort.directory, header + frame.format_rows("element x y z"), "md-pos-1.xyz")
    velocities = write_file(
        kohort.directory, header + scale_velocities([frame], 0.01)[0].format_rows("element vx vy vz"), name
    )
    assert message in kohort.run_expecting_failure("run", positions, velocities)


@pytest.mark.parametrize("names", [["t0.25", "t0.5", "t0.75", "t1"], ["T300", "T200", "T100", "T50"]])
def test_numbered_files_are_read_in_the_order_of_their_steps(kohort, names):
    for name, frame in zip(names, generate_frames(STEPS), strict=True):
        write_file(kohort.directory, format_dump([frame]), name)
    assert_matches_input_frames(kohort.run(*names, *LJ_OPTIONS), generate_frames(STEPS))
    assert_matches_input_frames(kohort.run(f"{names[0][0]}*", *LJ_OPTIONS), generate_frames(STEPS))


@pytest.mark.parametrize("names", [["t0.25", "t0.5"], ["T300", "T200"]])
def test_ambiguous_file_order_needs_a_setting(kohort, names):
    frames = [generate_frames([0], seed=seed)[0] for seed in range(2)]
    for name, frame in zip(names, frames, strict=True):
        write_file(kohort.directory, format_dump([frame]), name)
    assert "input.order" in kohort.run_expecting_failure("run", *names)
    assert_matches_input_frames(kohort.run(*names, *LJ_OPTIONS, "--set=input.order=listed"), frames)
    assert_matches_input_frames(kohort.run(*names, *LJ_OPTIONS, "--set=input.order=natural"), frames[::-1])


def test_restart_on_fewer_ranks_that_lost_an_atom_keeps_its_frames(kohort):
    frames = generate_frames([0, 10]) + [frame[1:] for frame in generate_frames([20, 30])]
    for frame, rank_count in zip(frames, [4, 4, 2, 1], strict=True):
        write_step_parts(kohort.directory, frame, rank_count)
    assert_matches_input_frames(kohort.run("dump.*", *LJ_OPTIONS), frames)


@pytest.mark.parametrize("missing", [["0.3"], ["9.3", "10.3"], ["0.1", "100.0"], ["9.1", "9.2", "9.3"]], ids=str)
def test_every_frame_with_a_missing_part_is_dropped(kohort, missing):
    for frame in generate_frames(STEPS):
        write_step_parts(kohort.directory, frame, 4)
    for suffix in missing:
        (kohort.directory / f"dump.{suffix}").unlink()
    steps = {int(suffix.split(".")[0]) for suffix in missing}
    result = kohort.run("dump.*", *LJ_OPTIONS)
    assert_matches_input_frames(result, [frame for frame in generate_frames(STEPS) if frame.step not in steps])
    assert result.output.count("left out") == len(steps)


@pytest.mark.parametrize("rank", [0, 2])
def test_part_that_is_missing_throughout_is_an_error(kohort, rank):
    write_step_parts(kohort.directory, generate_frames([0])[0], 4)
    (kohort.directory / f"dump.0.{rank}").unlink()
    assert f"there is no part {rank}" in kohort.run_expecting_failure("run", "dump.*")
    assert kohort.run("dump.*", "--set=input.series=parts")["atoms"].tolist() == [150]
