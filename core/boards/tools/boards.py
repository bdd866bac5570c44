"""The supported boards."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    name: str
    cargo_feature: str
    rust_target: str
    toolchain_prefix: str
    # What follows `qemu-system-` in the emulator's command, or None for the soft core, which Verilator simulates.
    qemu_command: str | None
    # The instructions per tick of the board's first counter.
    instructions_per_tick: float = 1


# With `-icount shift=6`, each instruction advances QEMU's clocks by this much.
QEMU_NANOSECONDS_PER_INSTRUCTION = 64

CORTEX_M0 = Board(
    name="Cortex-M0",
    cargo_feature="microbit",
    rust_target="thumbv6m-none-eabi",
    toolchain_prefix="arm-none-eabi",
    qemu_command="arm -M microbit -icount shift=6",
    instructions_per_tick=62.5 / QEMU_NANOSECONDS_PER_INSTRUCTION,
)
CORTEX_M4F = Board(
    name="Cortex-M4F",
    cargo_feature="mps2",
    rust_target="thumbv7em-none-eabihf",
    toolchain_prefix="arm-none-eabi",
    qemu_command="arm -M mps2-an386 -icount shift=6",
    instructions_per_tick=40 / QEMU_NANOSECONDS_PER_INSTRUCTION,
)
RV32IMC = Board(
    name="RV32IMC",
    cargo_feature="virt",
    rust_target="riscv32imc-unknown-none-elf",
    toolchain_prefix="riscv64-unknown-elf",
    qemu_command="riscv32 -M virt -cpu rv32,f=false,d=false -bios none -icount shift=0",
)
PICORV32 = Board(
    name="PicoRV32",
    cargo_feature="picorv32",
    rust_target=RV32IMC.rust_target,
    toolchain_prefix=RV32IMC.toolchain_prefix,
    qemu_command=None,
)
BOARDS = [CORTEX_M0, CORTEX_M4F, RV32IMC, PICORV32]
