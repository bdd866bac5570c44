"""Runs the program as a user does, and reads its results with h5py."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
DATA_DIRECTORY = ROOT / "tests/data"
PROGRAM = Path(os.environ.get("KOHORT", ROOT / "target/checked/kohort"))
TIMEOUT_SECONDS = 120

# Lets mpirun start more ranks than there are cores, quickly, and as root.
ENVIRONMENT = os.environ | {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def run_command(directory, *command, env=None):
    """Runs `command` in `directory`, asserts that it succeeds, and returns its stdout and stderr."""
    environment = ENVIRONMENT | (env or {})
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
    )
    assert process.returncode == 0, process.stderr
    return process.stdout + process.stderr


def run_make(*arguments):
    """Runs make on the build under test, ignoring the flags of the make that started the tests."""
    # Concurrent test processes must not generate the man pages in one build directory at the same time.
    with (ROOT / "Makefile").open() as makefile:
        fcntl.flock(makefile, fcntl.LOCK_EX)
        return run_command(ROOT, "make", *arguments, f"BUILT={PROGRAM.parent}", env={"MAKEFLAGS": "", "DESTDIR": ""})


class Kohort:
    """Runs `program` with `directory` as its working directory."""

    def __init__(self, directory, program=(PROGRAM,)):
        self.directory = directory
        self.program = program
        self.result_count = 0

    def build_command(self, *arguments, ranks=None):
        return [*(["mpirun", "-n", str(ranks)] if ranks else []), *map(str, [*self.program, *arguments])]

    def __call__(self, *arguments, ranks=None, status=0, env=None, **options):
        """Runs a subcommand, asserts that it exits with `status`, and returns the completed process."""
        process = subprocess.run(
            self.build_command(*arguments, ranks=ranks),
            cwd=self.directory,
            env=ENVIRONMENT | (env or {}),
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
            **options,
        )
        assert process.returncode == status, process.stderr
        return process

    def run(self, *arguments, **options):
        """Runs `kohort run` with a new output path, and returns the result."""
        self.result_count += 1
        path = self.directory / f"result{self.result_count}.h5md"
        process = self("run", *arguments, "-o", path, **options)
        return Result(path, process.stdout + process.stderr)

    def run_expecting_failure(self, *arguments, status=1, **options):
        """Runs a subcommand that must fail with exactly one error message, and returns that message."""
        stderr = self(*arguments, status=status, **options).stderr
        assert stderr.count("error: ") == 1, stderr
        assert "panicked" not in stderr
        return stderr[stderr.index("error: ") :]

    def read_info(self, *arguments):
        return json.loads(self("info", *arguments, "--json").stdout)


class Result:
    """Every dataset of a result. `result["count"]` is the value of that element."""

    def __init__(self, path, output=""):
        self.path = path
        self.output = output
        self.datasets = {}
        with h5py.File(path) as file:
            file.visit_links(lambda name: self._load_dataset(name, file[name]))
            self.format_version = file.get("parameters/kohort", file).attrs.get("format_version")
            self.periodic = np.array(file["particles/trajectory/box"].attrs["boundary"]) == b"periodic"
        self.steps = self.datasets["particles/trajectory/position/step"]

    def _load_dataset(self, name, member):
        if isinstance(member, h5py.Dataset):
            self.datasets[name] = member[()]

    def _find_value_path(self, name):
        paths = (f"{group}/{name}/value" for group in ("particles/trajectory", "observables"))
        return next((path for path in paths if path in self.datasets), None)

    def __contains__(self, name):
        return self._find_value_path(name) is not None

    def __getitem__(self, name):
        return self.datasets[self._find_value_path(name) or name]

    def get_unit(self, name):
        with h5py.File(self.path) as file:
            return file[self._find_value_path(name)].attrs.get("unit")

    def get_outliers(self, name, frame):
        """Returns the values of the element `outliers/NAME` in `frame`, without the padding."""
        return self[f"outliers/{name}/value"][frame, : self["stored_outlier_count"][frame]]

    def get_bytes(self):
        return {name: values.tobytes() for name, values in self.datasets.items()}
