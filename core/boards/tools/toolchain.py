"""Building and inspecting firmware images."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from boards import BOARDS, Board

FIRMWARE_DIRECTORY = Path(__file__).resolve().parent.parent
TARGET_DIRECTORY = FIRMWARE_DIRECTORY.parent.parent / "target"
BUILD_DIRECTORY = TARGET_DIRECTORY / "boards"
IMAGE_DIRECTORY = BUILD_DIRECTORY / "images"


def run_tool(*command: str | Path) -> str:
    """Runs `command` in the firmware's directory, and returns its stdout. Raises if it fails."""
    return subprocess.run(command, cwd=FIRMWARE_DIRECTORY, stdout=subprocess.PIPE, text=True, check=True).stdout


def try_install_targets(targets: list[str]) -> bool:
    """Returns whether rustup has installed `targets`."""
    if not shutil.which("rustup"):
        return False
    return subprocess.run(["rustup", "target", "add", *targets], check=False).returncode == 0


@cache
def prepare_core_library() -> Path | None:
    """Makes Rust's `core` available for every board.

    Returns None if the precompiled targets are installed, and otherwise the source directory to build `core` from.
    """
    targets = sorted({board.rust_target for board in BOARDS})
    rustlib_directory = Path(run_tool("rustc", "--print", "sysroot").strip()) / "lib/rustlib"
    if all((rustlib_directory / target).is_dir() for target in targets):
        return None

    version = run_tool("rustc", "--version").split()[1]
    prefix = BUILD_DIRECTORY / f"rust-src-{version}"
    if not prefix.is_dir():
        if try_install_targets(targets):
            return None
        if not shutil.which("micromamba"):
            raise SystemExit(f"The boards need Rust for {', '.join(targets)}: install rustup or micromamba.")
        run_tool("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "--no-deps", f"rust-src={version}")
    return prefix / "lib/rustlib/src/rust/library"


def run_cargo_build(board: Board | None, features: list[str], **environment_overrides: str) -> None:
    """Builds the firmware for `board`, or for the host if that is None."""
    command = ["cargo", "build", "--quiet", "--locked", "--target-dir", str(BUILD_DIRECTORY)]
    command += ["--features", ",".join(features)]
    environment = os.environ | environment_overrides
    # Flags that are meant for the host would replace those of .cargo/config.toml.
    environment.pop("RUSTFLAGS", None)
    if board:
        command += ["--release", "--target", board.rust_target, "--features", board.cargo_feature]
        environment["TARGET_CC"] = f"{board.toolchain_prefix}-gcc"
        core_source = prepare_core_library()
        if core_source:
            command.append("-Zbuild-std=core")
            environment |= {"RUSTC_BOOTSTRAP": "1", "__CARGO_TESTS_ONLY_SRC_ROOT": str(core_source)}
    subprocess.run(command, cwd=FIRMWARE_DIRECTORY, env=environment, check=True)


def build_image(board: Board | None, features: list[str]) -> Path:
    """Builds the firmware for `board`, or for the host, and returns a copy that is named after its configuration."""
    run_cargo_build(board, features)
    profile_directory = f"{board.rust_target}/release" if board else "debug"
    image_path = IMAGE_DIRECTORY / "-".join([board.cargo_feature if board else "host", *features])
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    shutil.copy(BUILD_DIRECTORY / profile_directory / "firmware", image_path)
    return image_path


def extract_flash_contents(board: Board, image_path: Path) -> bytes:
    binary_path = image_path.with_suffix(".bin")
    run_tool(f"{board.toolchain_prefix}-objcopy", "-O", "binary", image_path, binary_path)
    return binary_path.read_bytes()


def list_symbols(board: Board, image_path: Path) -> list[str]:
    return run_tool(f"{board.toolchain_prefix}-nm", "--demangle", "--format=just-symbols", image_path).splitlines()
