"""Dumps, XYZ, GRO and tables: their variants, their partitioning among ranks, and truncated or corrupted files."""

import bz2
import gzip
import re
from dataclasses import replace

import numpy as np
import pytest
import zstandard

from support.text_fixtures import (
    FORMATTERS,
    LJ_OPTIONS,
    assert_centroids_match,
    assert_matches_frames,
    format_dump,
    format_gro,
    format_table,
    format_xyz,
    generate_frames,
    write_file,
)

COMPRESSORS = {"gzip": gzip.compress, "bzip2": bz2.compress, "zstd": zstandard.compress}
NON_PERIODIC_OPTIONS = [*LJ_OPTIONS, "--set", "input.periodic=false"]
on_every_format = pytest.mark.parametrize("format_frames", FORMATTERS.values(), ids=FORMATTERS)


def replace_line(text, line_number, transform):
    lines = text.splitlines(keepends=True)
    lines[line_number - 1] = transform(lines[line_number - 1])
    return "".join(lines)


@on_every_format
def test_format_is_detected_from_content(kohort, format_frames):
    result = kohort.run(
        write_file(kohort.directory, format_frames(generate_frames()), "misnamed.h5"), *NON_PERIODIC_OPTIONS
    )
    assert_matches_frames(result, generate_frames())
    assert_centroids_match(result, generate_frames())


@pytest.mark.mpi
@on_every_format
def test_result_is_independent_of_ranks_threads_and_compression(kohort, format_frames):
    # Rows of two lengths and some blank lines, so that every estimate of a frame's end is incorrect.
    frames = [
        frame[:atom_count]
        for frame, atom_count in zip(generate_frames(range(4), 6000), (6000, 2, 5999, 3000), strict=True)
    ]
    frames[0].positions[:2000] = frames[0].positions[:2000].round()
    text = re.sub(r"(7\n)(?=.{40})", r"\1\n", format_frames(frames)).rstrip("\n")
    path = write_file(kohort.directory, text)
    single_rank_result = kohort.run(path, *LJ_OPTIONS, "--threads", 1)
    assert_matches_frames(single_rank_result, frames)
    assert kohort.run(path, *LJ_OPTIONS, "--threads", 3).get_bytes() == single_rank_result.get_bytes()
    assert kohort.run(path, *LJ_OPTIONS, ranks=3).get_bytes() == single_rank_result.get_bytes()
    write_file(kohort.directory, gzip.compress(text.encode(), 1))
    assert kohort.run(path, *LJ_OPTIONS, ranks=2).get_bytes() == single_rank_result.get_bytes()


@pytest.mark.mpi
@pytest.mark.parametrize("format_frames", [format_dump, format_xyz])
def test_partitioning_is_correct_for_any_frame_length_estimate(kohort, format_frames):
    # Each frame's length is estimated from the previous one: exactly, nearly, far too low and far too high.
    paddings = [0, 0, 1, 0, 90, 0, 30, 30]
    frames = generate_frames(range(len(paddings)), 9000)
    texts = [
        re.sub(r"(?m)(?<=\.\d{3})$", "0" * padding, format_frames([frame]))
        for frame, padding in zip(frames, paddings, strict=True)
    ]
    path = write_file(kohort.directory, "".join(texts))
    single_rank_result = kohort.run(path, *NON_PERIODIC_OPTIONS, "--threads", 1)
    assert_matches_frames(single_rank_result, frames)
    assert_centroids_match(single_rank_result, frames)
    for ranks, threads in [(2, 2), (5, 1)]:
        assert (
            kohort.run(path, *NON_PERIODIC_OPTIONS, "--threads", threads, ranks=ranks).get_bytes()
            == single_rank_result.get_bytes()
        )


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("header_atom_count", "message"),
    [(2999, "frame 2: line 6018: expected `ITEM:`"), (3001, "frame 1: line 6019: expected 8 columns")],
)
def test_speculative_read_detects_incorrect_atom_count(kohort, header_atom_count, message):
    text = replace_line(format_dump(generate_frames(atom_count=3000)), 3013, lambda _: f"{header_atom_count}\n")
    assert message in kohort.run_expecting_failure("run", write_file(kohort.directory, text), *LJ_OPTIONS, ranks=3)


def test_excessive_atom_count_in_skipped_frame_is_not_truncation(kohort):
    text = replace_line(format_dump(generate_frames()), 213, lambda _: "9000\n")
    assert "line 419: expected 8 columns" in kohort.run_expecting_failure("info", write_file(kohort.directory, text))


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_concatenated_compressed_streams_are_read_as_one(kohort, compress):
    path = write_file(
        kohort.directory, b"".join(compress(format_dump([frame]).encode()) for frame in generate_frames())
    )
    assert_matches_frames(kohort.run(path, *LJ_OPTIONS), generate_frames())
    write_file(kohort.directory, path.read_bytes()[:-500])
    result = kohort.run(path, *LJ_OPTIONS)
    assert_matches_frames(result, generate_frames()[:2])
    assert " truncated" in result.output
    assert kohort.read_info(path)["frames"] == 2
    assert_matches_frames(kohort.run(path, *LJ_OPTIONS, "--frames=-1:"), generate_frames()[1:2])


TEXT_VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: "\n" + re.sub(r"(.{40}\n)", r"\1\n \n", text) + "\n\n",
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "no last newline": lambda text: text[:-1],
    "capitals": str.upper,
    "small letters": str.lower,
}


@on_every_format
@pytest.mark.parametrize("transform", TEXT_VARIANTS.values(), ids=TEXT_VARIANTS)
def test_text_variants_match_frames(kohort, format_frames, transform):
    result = kohort.run(
        write_file(kohort.directory, transform(format_frames(generate_frames()))), *NON_PERIODIC_OPTIONS
    )
    assert_matches_frames(result, generate_frames())
    assert_centroids_match(result, generate_frames())


TABLE_VARIANTS = {
    "tabs": lambda text: text.replace(",", "\t"),
    "aligned": lambda text: re.sub(r"([^,\n]+),?", lambda field: f"{field[1]:>9}", text),
    "padded": lambda text: text.replace(",", ", "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "title": lambda text: "Spray 7: x and y from camera 2\nExported 2024-03-01,,\n,,,\n" + text,
    "commented names": lambda text: "# by savetxt\n# " + text.replace(",", " "),
    "units": lambda text: text.replace("x,y,z", "Pos X [mm],Pos Y [mm],Pos Z [mm]", 1),
    "row of units": lambda text: text.replace("\n", "\n-,-,m,m,m,m/s,m/s,m/s\n", 1),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "types as floats": lambda text: re.sub(r"(?m)^(\d+),(\d)", r"\1.0,\2.000e+00", text),
}


@pytest.mark.parametrize("transform", TABLE_VARIANTS.values(), ids=TABLE_VARIANTS)
def test_table_variants_match_frames(kohort, transform):
    result = kohort.run(write_file(kohort.directory, transform(format_table(generate_frames()))), *LJ_OPTIONS)
    assert_matches_frames(result, generate_frames())
    assert_centroids_match(result, generate_frames())


@pytest.mark.parametrize("preamble", ["", "200\n", "# x y z in metres, from the scanner\n"])
def test_table_without_names_starts_with_its_coordinates(kohort, preamble):
    [frame] = generate_frames([0])
    assert_centroids_match(
        kohort.run(write_file(kohort.directory, preamble + frame.format_rows("x y z type c_pe"))), [frame]
    )


@pytest.mark.parametrize(
    "columns",
    [
        "vz z c_pe vy y type vx x",
        "id type xs ys zs vx vy vz",
        "id type xsu ysu zsu vx vy vz",
        "type x y zu vx vy vz",
        "type xs y zs vx vy vz",
    ],
)
def test_dump_has_its_columns_in_any_order_and_style(kohort, columns):
    result = kohort.run(write_file(kohort.directory, format_dump(generate_frames(), columns, "ff fs mm")), *LJ_OPTIONS)
    assert not result.periodic.any()
    assert_matches_frames(result, generate_frames())
    assert_centroids_match(result, generate_frames())


def test_columns_may_change_between_frames(kohort):
    first, second, third = generate_frames()
    text = format_dump([first]) + format_dump([second], "vx vy vz type xs ys zs") + format_dump([third], "type x y z")
    result = kohort.run(write_file(kohort.directory, text), *LJ_OPTIONS)
    np.testing.assert_allclose(
        result["system_temperature"], [first.compute_temperature(), second.compute_temperature(), np.nan], 1e-5
    )


def test_dump_with_masses_needs_no_types(kohort):
    assert_matches_frames(
        kohort.run(
            write_file(kohort.directory, format_dump(generate_frames(), "mass x y z vx vy vz")), "--units", "lj"
        ),
        generate_frames(),
    )


@pytest.mark.mpi
def test_all_carbon_element_column_gives_no_mass(kohort):
    text = (
        format_dump(generate_frames(atom_count=2000), "type element x y z vx vy vz")
        .replace("Ar", "C")
        .replace("Xe", "C")
    )
    result = kohort.run(write_file(kohort.directory, text), "--units", "metal")
    assert "temperature" not in result
    assert "input.masses = { 1 = …, 2 = … }" in result.output
    # The second rank has only carbon, but must also treat the column as elements.
    text_with_silicon = re.sub(r"(vz\n\d) C", r"\1 Si", text)
    result = kohort.run(write_file(kohort.directory, text_with_silicon), "--units", "metal", ranks=2)
    np.testing.assert_allclose(result["mass"].sum(axis=1), 1999 * 12.011 + 28.085, rtol=1e-6)


def test_two_components_of_velocity_make_a_temperature_only_in_a_plane(kohort):
    columns = "type x y z vx vy"
    result = kohort.run(write_file(kohort.directory, format_dump(generate_frames(), columns)), *LJ_OPTIONS)
    assert "temperature" not in result
    assert "some components of velocity" in result.output
    planar_frames = [replace(frame, positions=frame.positions * [1, 1, 0]) for frame in generate_frames()]
    text = format_dump(planar_frames, columns).replace("0 10.0\nITEM", "-0.5 0.5\nITEM")
    result = kohort.run(write_file(kohort.directory, text), *LJ_OPTIONS)
    np.testing.assert_allclose(
        result["system_temperature"], [frame.compute_temperature(2) for frame in planar_frames], rtol=1e-5
    )


def test_xyz_states_no_units_and_plain_columns_are_no_velocities(kohort):
    assert "input.units" in kohort.run(write_file(kohort.directory, format_xyz(generate_frames()))).output
    plain_xyz = "".join(
        f"200\nAtoms. Timestep: {frame.step}\n{frame.format_rows('element x y z vx vy vz')}"
        for frame in generate_frames()
    )
    result = kohort.run(write_file(kohort.directory, plain_xyz), "--units", "metal")
    assert result.steps.tolist() == [0, 10, 20]
    assert "velocity" not in result
    assert_centroids_match(result, generate_frames())
    np.testing.assert_allclose(result["mass"].sum(axis=1), 100 * (39.948 + 131.293), rtol=1e-6)


def test_gro_is_read_with_any_precision_tilted_box_and_empty_title(kohort):
    box = "  10.00000" * 3
    text = format_gro(generate_frames([0]), decimals=6).replace(box, f"{box} 0 0 1 0 2 3").replace("A gas step= 0", "")
    path = write_file(kohort.directory, text)
    assert_centroids_match(kohort.run(path, *NON_PERIODIC_OPTIONS), generate_frames([0]))
    assert kohort.read_info(path)["cell"]["edges"] == [[10, 0, 0], [1, 10, 0], [2, 3, 10]]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_neuron_count_follows_last_frame_if_first_is_empty(kohort, compress):
    frames = [
        frame[:atom_count] for frame, atom_count in zip(generate_frames(atom_count=5000), (0, 3, 5000), strict=True)
    ]
    result = kohort.run(write_file(kohort.directory, compress(format_dump(frames).encode())))
    assert result["atoms"].tolist() == [0, 3, 5000]
    assert (
        result["count"].shape[1]
        > kohort.run(write_file(kohort.directory, format_dump(frames[2:])))["count"].shape[1] / 2
    )


@on_every_format
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_file_truncated_within_line_yields_its_complete_frames(kohort, format_frames, compress):
    path = write_file(kohort.directory, compress(format_frames(generate_frames()).encode()[:-17]))
    result = kohort.run(path, *LJ_OPTIONS)
    assert_matches_frames(result, generate_frames()[:2])
    assert result.output.count("incomplete frame 2") == 1


@pytest.mark.mpi
def test_all_ranks_drop_same_truncated_frame(kohort):
    frames = generate_frames(atom_count=4000)
    result = kohort.run(write_file(kohort.directory, format_dump(frames)[:-50_000]), *LJ_OPTIONS, ranks=3)
    assert_matches_frames(result, frames[:2])
    assert result.output.count(" truncated") == 1


@pytest.mark.mpi
@on_every_format
@pytest.mark.parametrize(("ranks", "compress"), [(None, bytes), (3, bytes), (None, gzip.compress)])
def test_parse_error_names_frame_and_line(kohort, format_frames, ranks, compress):
    text = replace_line(format_frames(generate_frames(atom_count=3000)), 5500, lambda line: line[:-3] + "x?\n")
    message = kohort.run_expecting_failure(
        "run", write_file(kohort.directory, compress(text.encode())), *LJ_OPTIONS, ranks=ranks
    )
    assert re.search(r"input, frame 1: line 5500: expected a finite number for `(vz|velo\[2\])`", message)


@on_every_format
def test_skipped_frames_are_not_parsed(kohort, format_frames):
    text = replace_line(format_frames(generate_frames()), 300, lambda line: line[:-3] + "x?\n")
    assert_matches_frames(
        kohort.run(write_file(kohort.directory, text), *LJ_OPTIONS, "--frames", "::2"), generate_frames()[::2]
    )


VALID_DUMP = format_dump(generate_frames())
INVALID_TEXTS = {
    "absurd count": (VALID_DUMP.replace("\n200\n", f"\n{10**15}\n", 1), "line 4: it claims 1000000000000000 atoms"),
    "absurd count in xyz": (format_xyz(generate_frames()).replace("200", f"{10**15}", 1), "line 1: it claims"),
    "absurd count in gro": (format_gro(generate_frames()).replace("  200\n", f"{10**15}\n", 1), "line 2: it claims"),
    "count beyond the end": (VALID_DUMP.replace("\n200\n", f"\n{10**10}\n", 1), "line 210: expected 8 columns"),
    "count too small": (VALID_DUMP.replace("\n200\n", "\n199\n", 1), "frame 1: line 209: expected `ITEM:`"),
    "negative count": (VALID_DUMP.replace("\n200\n", "\n-200\n", 1), "line 4: expected the number of atoms"),
    "appended after a kill": (
        VALID_DUMP[:-3000] + format_dump(generate_frames([30], atom_count=5)),
        "frame 2: line 55",
    ),
    "extra column": (replace_line(VALID_DUMP, 12, lambda line: "7 " + line), "line 12: expected 8 columns, found 9"),
    "not a number": (
        replace_line(VALID_DUMP, 12, lambda _: "3 1 nan 0 0 0 0 0\n"),
        "line 12: expected a finite number",
    ),
    "no positions": (format_dump(generate_frames(), "id type vx vy vz"), "line 9: there are no positions"),
    "bonds": (VALID_DUMP.replace("OF ATOMS", "OF ENTRIES"), "lists no atoms"),
    "changed units": (
        f"ITEM: UNITS\nlj\n{VALID_DUMP}ITEM: UNITS\nreal\n{VALID_DUMP}",
        "frame 3: line 631: expected the units lj",
    ),
    "absurd columns": (
        format_xyz(generate_frames()).replace("velo:R:3", f"velo:R:{10**12}"),
        "line 2: expected name:type:columns",
    ),
    "short lattice": (format_xyz(generate_frames()).replace('="10.0 ', '="'), "expected 9 values for `Lattice`"),
    "endless line": (VALID_DUMP + "x" * 5_000_000, "line 628 does not end"),
    "carriage returns": (VALID_DUMP.replace("\n", "\r"), "CR alone"),
    "unsorted table": (format_table(generate_frames([10, 0])), "line 202: `step` falls from 10 to 0"),
    "unknown names": ("lat,lon,height\n1.5,2.5,3.5\n", "line 1: there are no columns x and y"),
    "id or x": (generate_frames()[0].format_rows("id x y z"), "could be x, or an id"),
    "thousands": ("x;y\n1,5;2,5\n1.234,5;3,5\n", "thousands separator"),
    "short last row": ("x,y,z\n1,2,3\n4,5", "line 3: expected 3 columns"),
    "empty first cell": (",2.5,3.5\n4.5,5.5,6.5\n", "line 1: expected a finite number for `x`, found nothing"),
    "spreadsheet error": ("x,y\n1,2\n#DIV/0!,3\n", "line 3: expected a finite number for `x`"),
    "z after none": (format_dump(generate_frames([0]), "type x y") + VALID_DUMP, "frame 1: the first frame was 2D"),
    "empty": ("\n\n", "it is empty"),
    "prose": ("Dear reader,\nthere are no atoms here.\n", "no trajectory that Kohort reads"),
    "compressed binary": (gzip.compress(bytes(1000)), "Only text may be compressed"),
}


@pytest.mark.parametrize(("text", "message"), INVALID_TEXTS.values(), ids=INVALID_TEXTS)
def test_invalid_text_is_rejected_with_its_cause(kohort, text, message):
    assert message in kohort.run_expecting_failure("run", write_file(kohort.directory, text))
