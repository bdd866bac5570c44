"""The files that `make install` installs. The tests of the C library build their programs against them."""

import re

from support.program import PROGRAM, ROOT, run_command, run_make


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*") if not path.is_dir()}


def test_staged_install_names_final_prefix_and_uninstalls_completely(prefix, tmp_path):
    stage = tmp_path / "a stage"
    make_variables = [f"DESTDIR={stage}", "PREFIX=/opt/kohort"]
    run_make("install", *make_variables)
    assert list_files(stage / "opt/kohort") == list_files(prefix)
    assert all(path.exists() and path.stat().st_mode & 0o004 for path in stage.rglob("*"))
    assert "libdir=/opt/kohort/lib\n" in (stage / "opt/kohort/lib/pkgconfig/kohort.pc").read_text()
    run_make("uninstall", *make_variables)
    assert not list_files(stage)


def test_program_linked_in_build_directory_finds_library(tmp_path):
    build_directory = PROGRAM.parent
    (tmp_path / "main.c").write_text("#include <kohort.h>\nint main(void) { return kohort_error() == 0; }\n")
    run_command(
        tmp_path,
        "cc",
        "main.c",
        f"-I{ROOT}/include",
        f"-L{build_directory}",
        "-lkohort",
        f"-Wl,-rpath,{build_directory}",
    )
    assert f"libkohort.so => {build_directory}/libkohort.so" in run_command(tmp_path, "ldd", "a.out")


def test_each_command_has_a_man_page_with_its_options(kohort, prefix):
    def read_man_page(name):
        return run_command(prefix, "man", "--manpath=share/man", name)

    commands = re.findall(r"kohort-(\w+)\(1\)", read_man_page("kohort").partition("SUBCOMMANDS")[2])
    assert [*commands, "help"] == re.findall(r"^  (\w+) ", kohort("--help").stdout, re.MULTILINE)
    for command in commands:
        options = set(re.findall(r"--\w[\w-]*", kohort(command, "--help").stdout))
        assert options == set(re.findall(r"--\w[\w-]*", read_man_page(f"kohort-{command}")))


def test_man_pages_are_replaced_only_by_force(kohort, tmp_path):
    (tmp_path / "kohort.1").write_text("mine")
    assert "kohort.1 exists" in kohort.run_expecting_failure("manual", ".")
    assert len(list_files(tmp_path)) == 1
    kohort("manual", ".", "--force")
    assert ".TH kohort 1" in (tmp_path / "kohort.1").read_text()


def test_shells_complete_options(prefix):
    script = """
        source share/bash-completion/completions/kohort
        COMP_WORDS=(kohort run --res) COMP_CWORD=2
        _kohort kohort --res run
        echo "${COMPREPLY[@]}"
    """
    assert run_command(prefix, "bash", "-c", script) == "--resume\n"
    assert (prefix / "share/zsh/site-functions/_kohort").read_text().startswith("#compdef kohort")
    assert "complete -c kohort" in (prefix / "share/fish/vendor_completions.d/kohort.fish").read_text()


def test_installed_mpi_is_not_replaced(tmp_path):
    """Runs scripts/packages on a mock Debian that has no packages."""

    def get_required_packages(mpicc):
        for name, script in {"apt-get": "", "sudo": "", "dpkg-query": "", "mpicc": mpicc}.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        script = f"unset MPICC MPI_PKG_CONFIG CRAY_MPICH_DIR; PATH={tmp_path}:$PATH scripts/packages mpi test"
        return set(re.findall(r"lib(openmpi|mpich|lammps)-dev", run_command(ROOT, "sh", "-c", script)))

    assert get_required_packages("exit 127") == {"openmpi", "lammps"}
    assert get_required_packages("echo gcc -I/usr/include/openmpi -lmpi") == {"lammps"}
    assert get_required_packages("echo gcc -lmpich") == set()
    assert get_required_packages('[ "$1" = -show ] && echo gcc -lmpich') == {"mpich"}
