"""Fixtures that run the program and install it."""

import pytest

from support.program import ENVIRONMENT, Kohort, run_make


@pytest.fixture(scope="session", autouse=True)
def mpi_session_directory(tmp_path_factory):
    """One per test process, because an exiting Open MPI job removes the directory in which another may be starting."""
    ENVIRONMENT["OMPI_MCA_orte_tmpdir_base"] = str(tmp_path_factory.mktemp("mpi"))


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Omits the test's name from the path, so that a printed path never satisfies an assertion on a message."""
    return tmp_path_factory.mktemp("test")


@pytest.fixture
def kohort(tmp_path):
    return Kohort(tmp_path)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    run_make("install", f"PREFIX={directory}")
    return directory
