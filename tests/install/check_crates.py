"""Kohort as `cargo install` gives it, outside the checkout. `make test-crates` runs this, on what is committed."""

import re
import subprocess
from urllib.request import urlopen

import pytest

from support.program import DATA_DIRECTORY, ROOT, Kohort, run_command

# Installs share their dependencies' builds.
BUILD_DIRECTORY = ROOT / "target/crates"


def run_cargo(directory, *arguments):
    subprocess.run(["cargo", *arguments, "--locked", "--target-dir", BUILD_DIRECTORY], cwd=directory, check=True)


@pytest.fixture(scope="module")
def crates(tmp_path_factory):
    """Every crate, packaged and unpacked, by name."""
    directory = tmp_path_factory.mktemp("crates")
    run_command(directory, "git", "clone", "--quiet", ROOT, "clone")
    # Verifying would build against a cached kohort-core of the same version, which may be stale.
    run_command(
        directory / "clone", "cargo", "package", "--workspace", "--locked", "--no-verify", "--target-dir", directory
    )
    for crate in directory.glob("package/*.crate"):
        run_command(directory, "tar", "--extract", "--touch", "--file", crate)
    run_command(directory, "rm", "-r", "clone")
    return {path.name.rpartition("-")[0]: path for path in directory.glob("kohort-*")}


@pytest.fixture(scope="module", params=["git", "crates", "git without MPI"])
def build_variant(request):
    return request.param


@pytest.fixture(scope="module")
def program(build_variant, request, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    if build_variant == "crates":
        crates = request.getfixturevalue("crates")
        # The packaged lock expects the library crates from the registry. Only their entries change.
        patches = [f"--config=patch.crates-io.{name}.path='{crates[name]}'" for name in crates if name != "kohort"]
        run_command(crates["kohort"], "cargo", "update", "--workspace", *patches)
        source = ["--path", crates["kohort"], *patches]
    else:
        head = run_command(ROOT, "git", "rev-parse", "HEAD").strip()
        source = ["--git", ROOT.as_uri(), "--rev", head, "kohort"]
    run_cargo(
        root, "install", "--root", root, *source, *(["--no-default-features"] if "without" in build_variant else [])
    )
    return root / "bin/kohort"


@pytest.fixture
def kohort(program, tmp_path):
    return Kohort(tmp_path, [program])


def test_installed_program_runs_demo_export_and_view(kohort, tmp_path):
    kohort("demo", "burst", "--atoms=1000", "--frames=3", "-o=r.h5md")
    kohort("export", "r.h5md", "r.html")
    assert "<canvas" in (tmp_path / "r.html").read_text()
    with subprocess.Popen(
        kohort.build_command("view", "r.h5md"), cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            with urlopen(re.search(r"http\S+", server.stdout.readline())[0]) as page:
                assert b"<canvas" in page.read()
        finally:
            server.kill()


@pytest.mark.mpi
def test_several_ranks_need_mpi(kohort, build_variant):
    arguments = [DATA_DIRECTORY / "flow2d.h5md", "--units=lj"]
    expected = kohort.run(*arguments, ranks=1).get_bytes()
    if "without" not in build_variant:
        assert kohort.run(*arguments, ranks=2).get_bytes() == expected
        return
    assert "libmpi" not in run_command(ROOT, "ldd", *kohort.program)
    hydra = {"PMI_RANK": "1", "PMI_SIZE": "2"}
    srun = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
    for launch in ({"ranks": 2}, {"env": hydra}, {"env": srun}, {"env": srun | {"PMIX_RANK": "1"}}):
        assert "built without MPI" in kohort("run", *arguments, "-o=r.h5md", status=2, **launch).stderr


@pytest.mark.parametrize("name", ["kohort", "kohort-core"])
def test_crate_has_its_licence_and_readme_and_only_sources(crates, name):
    assert (crates[name] / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert 'readme = "README.md"' in (crates[name] / "Cargo.toml").read_text()
    directories = {path.name for path in crates[name].iterdir() if path.is_dir()}
    assert directories == {"kohort": {"configs", "driver", "include"}, "kohort-core": {"src", "tests"}}[name]
