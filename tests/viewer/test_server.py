"""The responses and the access control of `kohort view`."""

import http.client
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.browser import serve_result
from support.exports import run_tilted_slabs
from support.packets import fetch_packet, get_columns, send_request
from support.program import PROGRAM, TIMEOUT_SECONDS, Kohort
from support.systems import generate_fluid, write_h5md

REGION_QUERY = "min=10,20,30&max=70,80,90"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    kohort = Kohort(tmp_path_factory.mktemp("gas"))
    return kohort.run(
        write_h5md(kohort.directory / "gas.h5md", generate_fluid("uniform", 20_000, 3)), "--units=lj", "--neurons=64"
    )


@pytest.fixture(scope="module")
def server(result):
    with serve_result(PROGRAM, result.path, "--max-atoms=1000") as server:
        yield server


def test_server_listens_only_on_loopback_and_prints_tunnel_command(server):
    url, output = server
    port = urlsplit(url).port
    assert f"ssh -N -L {port}:127.0.0.1:{port} {socket.gethostname()}" in output
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [row[1] for row in sockets if row[1].endswith(f":{port:04X}") and row[3] == "0A"] == [f"0100007F:{port:04X}"]


def test_every_route_requires_token_that_is_unique_per_server(server, result):
    url, _ = server
    token = urlsplit(url).path.strip("/")
    assert len(token) == 32
    for route in ["", "status", "run", "frame/0", "surface/0", f"zoom/0?{REGION_QUERY}"]:
        assert send_request(url, route)[0] == 200
        for prefix in ["", "/", f"/{token[:-1]}", f"/{token}0", f"/{'0' * 32}"]:
            assert send_request(url, path=f"{prefix}/{route}")[0] == 403
    with serve_result(PROGRAM, result.path) as (other_url, _):
        assert token not in other_url


def test_host_header_must_be_loopback_with_any_port(server):
    url, _ = server
    for host in ["localhost:9999", "127.0.0.1", "[::1]:80"]:
        assert send_request(url, "run", Host=host)[0] == 200
    for host in ["example.invalid", "localhost.example.invalid:80", "127.0.0.1:80@example.invalid", ""]:
        assert send_request(url, "run", Host=host)[0] == 403


def test_invalid_routes_and_queries_are_rejected_without_side_effects(server, result):
    url, _ = server
    for route in [
        "gas.h5md",
        result.path.name,
        "../gas.h5md",
        f"/{result.path}",
        "frame/3",
        "frame/-1",
        "frame",
        "x/0",
    ]:
        assert send_request(url, route)[0] == 404
    for query in ["", "min=0,0&max=1,1", "min=1,1,1&max=0,0,0", "min=0,0,nan&max=1,1,1", "min=0,0,0&max=1,1,inf"]:
        assert send_request(url, f"zoom/0?{query}")[0] == 400
    assert send_request(url, "surface/0?level=0")[0] == send_request(url, "run?from=x")[0] == 400
    assert send_request(url, "run", "POST")[0] == 405
    assert fetch_packet(url, "zoom/0?min=-9,-9,-9&max=-8,-8,-8")["atoms"] == 0
    assert_array_equal(fetch_packet(url, "frame/2")["position"], result["position"][2].ravel())


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /".ljust(2**16, b"a"), 431),
        (b"GET / HTTP/1.1\r\nCookie: ".ljust(2**16, b"a"), 431),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 200 + b"\r\n", 431),
        (b"good morning, server\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\nHost: example.invalid\r\n\r\n", 403),
    ],
    ids=["long path", "long header", "many headers", "not HTTP", "two hosts"],
)
def test_malformed_request_is_rejected_immediately(server, request_bytes, status):
    with socket.create_connection(("127.0.0.1", urlsplit(server[0]).port), TIMEOUT_SECONDS) as connection:
        connection.sendall(request_bytes)
        assert int(connection.makefile("rb").readline().split()[1]) == status
    assert send_request(server[0], "status", Cookie="a" * 20_000)[0] == 200


def test_one_connection_serves_many_requests(server):
    url = urlsplit(server[0])
    connection = http.client.HTTPConnection(url.hostname, url.port, timeout=TIMEOUT_SECONDS)
    bodies = []
    for method, route in [("HEAD", "run"), ("GET", "missing"), ("GET", "run")]:
        connection.request(method, url.path + route)
        response = connection.getresponse()
        assert not response.will_close
        bodies.append(response.read())
    connection.close()
    assert bodies == [b"", b"The route does not exist.", send_request(server[0], "run")[1]]


def test_zoom_matches_run_with_same_region(server, result, kohort):
    region = "--set=input.region={min=[10,20,30],max=[70,80,90]}"
    for frame in (2, 1):
        region_result = kohort.run(
            result.path.with_name("gas.h5md"), "--units=lj", "--neurons=64", f"--frames={frame}:", region
        )
        zoom = fetch_packet(server[0], f"zoom/{frame}?{REGION_QUERY}")
        assert_array_equal(zoom["position"], region_result["position"][0].ravel())
        assert_array_equal(get_columns(zoom)["temperature"], region_result["temperature"][0])


def test_zoom_wraps_atoms_into_a_tilted_cell_as_a_run_does(kohort):
    result = run_tilted_slabs(kohort)
    region_result = kohort.run("tilted.h5md", "--frames=:1", "--set=input.region={min=[2,3,1],max=[15,19,25]}")
    with serve_result(PROGRAM, result.path) as (url, _):
        assert 100 < fetch_packet(url, "zoom/0?min=2,3,1&max=15,19,25")["atoms"] == region_result["atoms"][0]


def test_zoom_finds_moved_trajectory_and_names_missing_one(result, kohort):
    shutil.copytree(result.path.parent, kohort.directory, dirs_exist_ok=True)
    with serve_result(PROGRAM, kohort.directory / result.path.name) as (url, _):
        assert_array_equal(
            np.bincount(get_columns(fetch_packet(url, "zoom/1?min=0,0,0&max=100,100,100"))["neuron"].astype(int)),
            result["count"][1],
        )
        (kohort.directory / "gas.h5md").unlink()
        assert "gas.h5md" in fetch_packet(url, "status")["noZoom"]


def test_invalid_file_or_port_in_use_is_reported(server, result, kohort):
    assert "not a result" in kohort.run_expecting_failure("view", result.path.with_name("gas.h5md"))
    assert "missing.h5md" in kohort.run_expecting_failure("view", "missing.h5md")
    port = urlsplit(server[0]).port
    assert f"port {port}" in kohort.run_expecting_failure("view", result.path, f"--port={port}")
