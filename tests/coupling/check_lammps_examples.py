"""LAMMPS's own examples under `lmp` and under `kohort lammps`, with shortened runs.

`make test-lammps-examples` runs this with the `lmp` on PATH. A deck that this `lmp` cannot run is skipped.
"""

import collections
import re
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.lammps_decks import PERTURBED_ALLOCATIONS
from support.program import ENVIRONMENT, PROGRAM, Result

pytestmark = pytest.mark.lammps

EXAMPLE_DIRECTORY = Path("/usr/share/lammps/examples")
POTENTIAL_DIRECTORY = EXAMPLE_DIRECTORY.parent / "potentials"
DECKS = sorted(str(path.relative_to(EXAMPLE_DIRECTORY)) for path in EXAMPLE_DIRECTORY.rglob("in.*") if path.is_file())
STEPS_PER_FRAME = 5
STEP_COUNT = 20
LMP_CPU_SECONDS = 6
TIMEOUT_SECONDS = 300
# Debian's build runs more decks than this, so fewer means that the check itself is broken.
MIN_DECK_COUNT = 80

PROBE_TEMPLATE = f"""compute check all temp/com
compute_modify check dynamic/dof yes
fix check all print {STEPS_PER_FRAME} "$(step) $(atoms) $(c_check:%.17g)" append check.txt screen no title "# run"
{{run}}
unfix check
uncompute check"""
INTEGRATOR_PATTERN = re.compile(r"(nv[et]|np[th]|nphug|msst|rigid|gld|gle|ffl|nvk|gjf)(/(?!.*noforce).*)?")
NETWORK_COMMAND = re.compile(r"(?m)^\s*(fix\s+\S+\s+\S+\s+(imd|ipi)|message|mdi|kim[\s_]+query|geturl)\b")
HOLDING_STYLES = {"setforce", "aveforce", "freeze", "move", "lineforce", "planeforce"}


def shorten_runs(text, with_probe):
    """Shortens each run and minimization. The probe records `compute temp/com`, but cannot precede `pre no`."""

    def shorten_run(match):
        run = f"run {0 if match[1] == '0' else STEP_COUNT} {re.sub(r'upto|(start|stop) +[^ ]+', '', match[2])}"
        return PROBE_TEMPLATE.format(run=run) if with_probe and not run.rstrip().endswith("&") else run

    with_probe = with_probe and not re.search(r"\bpre +no\b", text)
    text = re.sub(r"(?m)^[ \t]*run[ \t]+(\$\(.*\)|\S+)([^#\n]*).*", shorten_run, text)
    return re.sub(r"(?m)^([ \t]*minimize[ \t]+\S+[ \t]+\S+)[ \t].*", r"\1 10 100", text)


def run_deck(root, deck, command, with_probe, environment=None, cpu_seconds=TIMEOUT_SECONDS):
    """Runs a shortened copy of an example, and returns the completed process and its directory."""
    shutil.rmtree(root, ignore_errors=True)
    directory = (root / "examples" / deck).parent
    shutil.copytree(
        (EXAMPLE_DIRECTORY / deck).parent,
        directory,
        ignore=shutil.ignore_patterns("log.*"),
        ignore_dangling_symlinks=True,
    )
    (root / "potentials").symlink_to(POTENTIAL_DIRECTORY)
    for path in [*directory.glob("in.*"), *directory.glob("*.mod")]:
        path.write_text(shorten_runs(path.read_text("latin-1"), with_probe), "latin-1")
    process = subprocess.run(
        command,
        cwd=directory,
        env=ENVIRONMENT | {"LAMMPS_POTENTIALS": str(POTENTIAL_DIRECTORY), "OMP_NUM_THREADS": "1"} | (environment or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="latin-1",
        timeout=TIMEOUT_SECONDS,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds)),
    )
    return process, directory


def read_output(process, directory):
    """Returns the thermodynamic output without its columns of CPU time, and the probe's file."""
    rows = []
    for block in re.findall(r"(?s)\nPer MPI rank memory[^\n]*\n(.*?)\nLoop time", process.stdout):
        header, *lines = [line.split() for line in re.sub(r"CPU = +\S+", "", block).splitlines()] or [[]]
        timing_indices = {index for index, name in enumerate(header) if "CPU" in name}
        rows += [[word for index, word in enumerate(line) if index not in timing_indices] for line in [header, *lines]]
    probe = directory / "check.txt"
    return rows, probe.read_text() if probe.exists() else ""


def list_fully_integrated_runs(log):
    """Returns for each probed run whether an integrator has the group `all`, and no fix holds atoms."""
    fixes = {}
    flags = []
    for words in (line.split("#")[0].split() for line in log.splitlines()):
        if words == ["clear"]:
            fixes.clear()
        elif words[:1] == ["unfix"]:
            fixes.pop(words[1], None)
        elif words[:2] == ["fix", "check"]:
            is_integrated = any(
                group == "all" and INTEGRATOR_PATTERN.fullmatch(style) and options[:1] not in (["group"], ["custom"])
                for group, style, *options in fixes.values()
            )
            is_held = any(
                style in HOLDING_STYLES or (style.startswith("rigid") and "off" in options)
                for _, style, *options in fixes.values()
            )
            flags.append(is_integrated and not is_held)
        elif words[:1] == ["fix"] and len(words) > 3:
            fixes[words[1]] = words[2:]
    return flags


def check_temperatures(result, probe, log):
    """Compares the frames inside each fully integrated run with the probe, and returns how many there are."""
    frames = list(zip(result["input_step"], result["atoms"], result["system_temperature"], strict=True))
    checked_count = 0
    for text, is_integrated in zip(probe.split("# run\n")[1:], list_fully_integrated_runs(log), strict=True):
        # The first row may repeat the previous run's last step, which is not mapped again.
        for step, atom_count, expected in [map(float, line.split()) for line in text.splitlines()][1:]:
            temperatures = [frame[2] for frame in frames if frame[:2] == (step, atom_count)]
            assert temperatures, f"step {step} with {atom_count} atoms is not a frame"
            if is_integrated and atom_count > 1:
                assert np.isclose(temperatures, expected, rtol=1e-5, atol=1e-30).any(), (step, temperatures, expected)
                checked_count += 1
    return checked_count


@pytest.fixture(scope="module")
def counts(request):
    counts = collections.Counter()
    yield counts
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\n{shutil.which('lmp')}: {dict(counts)}")
    assert request.config.option.keyword or counts["identical"] >= MIN_DECK_COUNT


def test_examples_are_installed():
    assert len(DECKS) > MIN_DECK_COUNT


@pytest.mark.parametrize("deck", DECKS)
def test_example_has_the_output_of_lmp_and_its_temperature(tmp_path_factory, counts, deck):
    if NETWORK_COMMAND.search((EXAMPLE_DIRECTORY / deck).read_text("latin-1")):
        pytest.skip("the deck needs a network peer")
    root = tmp_path_factory.getbasetemp() / "example"
    lmp = ["lmp", "-in", Path(deck).name]
    kohort = [
        PROGRAM,
        "lammps",
        Path(deck).name,
        f"--every={STEPS_PER_FRAME}",
        "--neurons=27",
        "--threads=1",
        "--output=result.h5md",
    ]

    with_probe = True
    process, directory = run_deck(root, deck, lmp, with_probe, cpu_seconds=LMP_CPU_SECONDS)
    if process.returncode > 0 and (directory / "check.txt").exists():
        with_probe = False
        process, directory = run_deck(root, deck, lmp, with_probe, cpu_seconds=LMP_CPU_SECONDS)
    if process.returncode != 0:
        pytest.skip("lmp rejects the deck" if process.returncode > 0 else "lmp crashes or exceeds the CPU time limit")
    expected = read_output(process, directory)

    def compare_with_lmp(environment):
        """Runs kohort. Returns its directory, or None if it differs and lmp fails or differs from itself too."""
        process, directory = run_deck(root, deck, kohort, with_probe, environment)
        actual = read_output(process, directory)
        expected_status = 1 if "there was no frame to map" in process.stderr else 0
        if (actual, process.returncode) != (expected, expected_status):
            repeated, repeated_directory = run_deck(root / "repeated", deck, lmp, with_probe, environment)
            if (read_output(repeated, repeated_directory), repeated.returncode) != (expected, 0):
                return None
        assert process.returncode == expected_status, process.stderr
        assert actual == expected, process.stderr
        return directory

    is_stable = compare_with_lmp(PERTURBED_ALLOCATIONS) is not None
    directory = compare_with_lmp({})
    if directory is None:
        pytest.skip("lmp does not reproduce its own output")
    counts["identical"] += 1
    counts["also with perturbed allocations" if is_stable else "lmp itself changes with perturbed allocations"] += 1

    probe = expected[1]
    if not (directory / "result.h5md").exists():
        assert not re.search(r"(?m)^\d", probe)
        counts["without a mapped step"] += 1
    elif probe and (directory / "log.lammps").read_text("latin-1").count("\nfix check ") == probe.count("# run"):
        result = Result(directory / "result.h5md")
        log = (directory / "log.lammps").read_text("latin-1")
        counts["equal to temp/com"] += check_temperatures(result, probe, log) > 0
