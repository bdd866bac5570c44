"""`kohort receive`, on the output of the firmware's host build."""

import subprocess

import numpy as np
import pytest

from support.program import ROOT, Result

pytestmark = pytest.mark.slow

FRAME_COUNT = 21
NEURON_COUNT = 64


def run_firmware(*features):
    command = ["cargo", "run", "--quiet", "--locked", "--features", ",".join(features)]
    # This reuses the build of `make boards`, whatever CARGO_TARGET_DIR says.
    command += ["--target-dir", ROOT / "target/boards"]
    return subprocess.run(command, cwd=ROOT / "core/boards", stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def firmware_output():
    return run_firmware()


def generate_scene(frame):
    """Returns the positions, velocities and masses of the firmware's atoms in the frame with index `frame`."""
    state = 0x2545F491
    draws = []
    for _ in range(3 * 2000):
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
        draws.append(state)
    bits = np.reshape(draws, (2000, 3))
    is_light = np.arange(2000) < 800
    start = (bits >> 16) * 64
    speed = bits.astype(np.int16) * np.where(is_light, 128, 24)[:, None] >> 7
    start[:, 0] = start[:, 0] // 2 + np.where(is_light, 0, 32 << 16)
    speed[:, 0] += np.where(is_light, 1 << 14, -1 << 13)
    unfolded = (start + speed * frame) / 65536 % 128
    is_reflected = unfolded >= 64
    return (
        np.where(is_reflected, 128 - unfolded, unfolded),
        np.where(is_reflected, -speed, speed) / 65536,
        4.0 - 3 * is_light,
    )


def receive_log(kohort, text, name="board"):
    (kohort.directory / f"{name}.log").write_text(text, newline="")
    process = kohort("receive", f"{name}.log")
    return Result(kohort.directory / f"{name}.kohort.h5md", process.stderr)


@pytest.mark.parametrize("features", [[], ["float"]])
def test_result_agrees_with_the_atoms(kohort, features):
    result = receive_log(kohort, run_firmware(*features))
    assert list(result.steps) == list(range(FRAME_COUNT))
    for frame in (0, FRAME_COUNT - 1):
        positions, velocities, masses = generate_scene(frame)
        winners = ((positions[:, None] - result["site"][frame]) ** 2).sum(axis=2).argmin(axis=1)
        assert list(result["count"][frame]) == list(np.bincount(winners, minlength=NEURON_COUNT))
        for neuron in range(NEURON_COUNT):
            is_member = winners == neuron
            flow = np.average(velocities[is_member], axis=0, weights=masses[is_member])
            temperature = (masses[is_member] @ (velocities[is_member] - flow) ** 2).sum() / (3 * is_member.sum() - 3)
            assert result["position"][frame, neuron] == pytest.approx(positions[is_member].mean(axis=0), abs=2e-5)
            assert result["velocity"][frame, neuron] == pytest.approx(flow, abs=1e-5)
            assert result["temperature"][frame, neuron] == pytest.approx(temperature, rel=1e-6)
    kohort("export", result.path, "board.html")


def test_terminal_log_gives_the_same_result(kohort, firmware_output):
    noisy = "\0\xff boot\n" + firmware_output.replace("\n", "\r\n") + "@q after the end\n"
    assert receive_log(kohort, noisy, "noisy").get_bytes() == receive_log(kohort, firmware_output).get_bytes()


def test_standard_input_is_read(kohort, firmware_output):
    kohort("receive", "-", input=firmware_output)
    assert Result(kohort.directory / "board.kohort.h5md")["count"].shape == (FRAME_COUNT, NEURON_COUNT)


def test_stream_may_begin_and_end_anywhere(kohort, firmware_output):
    result = receive_log(kohort, firmware_output[1000:-1000])
    assert list(result.steps) == list(range(1, FRAME_COUNT - 1))
    assert "ends in the middle of a frame" in result.output


@pytest.mark.parametrize("corruption", ["digit", "lost neuron", "lost header"])
def test_corrupted_line_is_named_and_earlier_frames_are_kept(kohort, firmware_output, corruption):
    lines = firmware_output.splitlines(keepends=True)
    line_index = [index for index, line in enumerate(lines) if line.startswith("@q")][3] + 5 * (
        corruption != "lost header"
    )
    lines[line_index] = lines[line_index].replace(" ", " 1", 1) if corruption == "digit" else ""
    (kohort.directory / "board.log").write_text("".join(lines))
    assert f"board.log: line {line_index + 1}: " in kohort.run_expecting_failure("receive", "board.log")
    assert kohort.read_info("board.kohort.h5md.partial")["frames"] == 3


def test_other_files_are_rejected_and_nothing_is_overwritten(kohort, firmware_output):
    (kohort.directory / "other.log").write_bytes(bytes(range(256)) * 100)
    assert "no whole frame" in kohort.run_expecting_failure("receive", "other.log")
    assert sorted(path.name for path in kohort.directory.iterdir()) == ["other.log"]
    receive_log(kohort, firmware_output)
    assert "--force" in kohort.run_expecting_failure("receive", "board.log")
    kohort("receive", "board.log", "--force")
    assert "is the input" in kohort.run_expecting_failure("receive", "board.log", "-o", "board.log", "--force")
