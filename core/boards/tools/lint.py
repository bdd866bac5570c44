"""Runs rustfmt and Clippy on the firmware, for the host and for every board."""

from boards import BOARDS, CORTEX_M4F, Board
from toolchain import run_cargo_build, run_tool


def run_clippy(board: Board | None, features: list[str]) -> None:
    # `cargo clippy` sets the same variables, but would check every dependency again for each target.
    run_cargo_build(board, features, RUSTC_WORKSPACE_WRAPPER="clippy-driver", CLIPPY_ARGS="-Dwarnings")


def main() -> None:
    print(run_tool("cargo", "fmt", "--check"), end="")
    run_clippy(board=None, features=[])
    run_clippy(CORTEX_M4F, features=["costs", "float", "large"])
    for board in BOARDS:
        run_clippy(board, features=[])


if __name__ == "__main__":
    main()
