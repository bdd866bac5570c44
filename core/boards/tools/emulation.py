"""Running firmware images under QEMU or Verilator."""

import os
import subprocess
import sysconfig
import threading
from functools import cache
from pathlib import Path

import pythondata_cpu_picorv32

from boards import Board
from toolchain import BUILD_DIRECTORY, FIRMWARE_DIRECTORY, TARGET_DIRECTORY, extract_flash_contents, run_tool

TIMEOUT_SECONDS = 600
WORD_BYTES = 4
END_LINE = "@end\n"
FAILURE_PREFIX = "#failed"
# The number of an image's last lines that an error message quotes.
QUOTED_LINE_COUNT = 9

# scripts/packages unpacks a package here if it cannot install it.
UNPACKED_PACKAGE_PREFIX = TARGET_DIRECTORY / "packages/usr"


@cache
def build_picorv32_simulator() -> Path:
    """Builds the simulator of the soft core from its Verilog, and returns the executable's path."""
    source_directory = FIRMWARE_DIRECTORY / "picorv32"
    output_directory = BUILD_DIRECTORY / "verilator"
    sources = [
        source_directory / "lint.vlt",
        source_directory / "system.v",
        pythondata_cpu_picorv32.data_file("picorv32.v"),
        source_directory / "main.cpp",
    ]
    options = "--cc --exe --build -O3 --x-assign fast --timescale 1ns/1ps --top-module system -MAKEFLAGS OPT_FAST=-O2"
    run_tool("verilator", *options.split(), "--Mdir", output_directory, *sources)
    return output_directory / "Vsystem"


def write_hex_words(board: Board, image_path: Path) -> Path:
    """Writes the flash contents as one little-endian word per line, in hexadecimal, and returns the file's path."""
    contents = extract_flash_contents(board, image_path)
    words = [contents[offset : offset + WORD_BYTES] for offset in range(0, len(contents), WORD_BYTES)]
    words_path = image_path.with_suffix(".words")
    words_path.write_text("".join(word[::-1].hex() + "\n" for word in words))
    return words_path


def prepare_emulator_command(board: Board, image_path: Path) -> list[str]:
    if board.qemu_command:
        # `sleep=off` extends the `-icount` option that ends `qemu_command`.
        command = f"qemu-system-{board.qemu_command},sleep=off -display none -monitor none -net none -serial stdio"
        return [*command.split(), "-kernel", str(image_path)]
    words_path = write_hex_words(board, image_path)
    return [str(build_picorv32_simulator()), f"+image={words_path}"]


def create_environment() -> dict[str, str]:
    environment = dict(os.environ)
    if UNPACKED_PACKAGE_PREFIX.is_dir():
        environment["PATH"] += f":{UNPACKED_PACKAGE_PREFIX}/bin"
        environment["LD_LIBRARY_PATH"] = f"{UNPACKED_PACKAGE_PREFIX}/lib/{sysconfig.get_config_var('MULTIARCH')}"
    return environment


def capture_output(command: list[str]) -> list[str]:
    """Returns the lines that `command` prints until its end line, its failure line, or the timeout."""
    lines = []
    with subprocess.Popen(
        command,
        env=create_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        assert process.stdout
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            for line in process.stdout:
                lines.append(line)
                if line == END_LINE or line.startswith(FAILURE_PREFIX):
                    break
        finally:
            watchdog.cancel()
            # Firmware never exits.
            process.kill()
    return lines


def run_image(command: list[str], image_path: Path) -> list[str]:
    """Runs an image with `command`, logs its lines beside it, and returns them. Exits if the end line is missing."""
    lines = capture_output(command)
    image_path.with_suffix(".log").write_text("".join(lines))
    if lines[-1:] != [END_LINE]:
        last_lines = "".join(lines[-QUOTED_LINE_COUNT:])
        raise SystemExit(f"{image_path.name} did not finish. Its last lines were:\n{last_lines}")
    return lines
