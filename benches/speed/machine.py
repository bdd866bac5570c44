"""The properties of the machine that runs the benchmarks."""

import os
import platform
import re
from pathlib import Path

CORE_COUNT = len(os.sched_getaffinity(0))
CPU_INFO = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
# Each value of KOHORT_SIMD, widest first, with the most recently introduced of the CPU flags that it requires.
CPU_FLAG_BY_SIMD_LEVEL = {"avx512": "avx512_vbmi2", "avx2": "avx2", "sse4.2": "sse4_2", "sse2": "sse2"}
SUPPORTED_SIMD_LEVELS = [
    level for level, flag in CPU_FLAG_BY_SIMD_LEVEL.items() if flag in CPU_INFO.get("flags", "").split()
]


def describe_machine() -> str:
    memory_gibibytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    processor = ", ".join([CPU_INFO.get("model name", platform.machine()), *SUPPORTED_SIMD_LEVELS[:1]])
    operating_system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{processor}, {CORE_COUNT} cores, {memory_gibibytes:.0f} GiB, {operating_system}"
