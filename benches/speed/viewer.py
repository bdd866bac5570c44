"""The rows of `kohort view`."""

import json
import time
import urllib.request
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import h5py
from playwright.sync_api import Browser

from harness import KOHORT
from speed import peers
from speed.measurement import ALL_THREADS, Measurement, Parallelism, Timings, require_values
from speed.run import map_trajectory, validate_result
from speed.scenes import Scene
from speed.timing import time_fastest_call, time_raw_read
from speed.workspace import (
    LONG_RESULT_DESCRIPTION,
    LONG_RESULT_FRAME_COUNT,
    LONG_RESULT_NEURON_COUNT,
    MAX_PEER_SAMPLE_SIZE,
    Workspace,
)
from support.browser import launch_chromium, serve_result
from support.systems import SIDE, Frame

# Records when the first render is complete. Its last call is `drawArrays`, and reading a pixel waits for the GPU.
RECORD_FIRST_RENDER_SCRIPT = """
const prototype = WebGL2RenderingContext.prototype;
const originalDrawArrays = prototype.drawArrays;
prototype.drawArrays = function (...parameters) {
  originalDrawArrays.apply(this, parameters);
  this.readPixels(0, 0, 1, 1, this.RGBA, this.UNSIGNED_BYTE, new Uint8Array(4));
  window.firstRenderMs ??= performance.now();
};"""
# The zoom region is the cube from the origin to this coordinate: an eighth of the cell.
ZOOM_REGION_SIDE = SIDE / 2
PACKET_HEADER_BYTES = 8


def time_first_render(browser: Browser, result_path: Path, thread_count: int) -> float:
    """Returns the server's start-up time plus the time from navigation to the first render."""
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        page.add_init_script(RECORD_FIRST_RENDER_SCRIPT)
        start_time = time.perf_counter()
        with serve_result(KOHORT, result_path, f"--threads={thread_count}", stderr=DEVNULL) as (url, _):
            startup_seconds = time.perf_counter() - start_time
            page.goto(url)
            render_ms: float = page.wait_for_function("() => window.firstRenderMs").json_value()
            last_frame = page.get_attribute("#scrub", "max")
            require_values({"last_frame": last_frame}, last_frame=str(LONG_RESULT_FRAME_COUNT - 1))
    return startup_seconds + render_ms / 1000


def measure_page_load(workspace: Workspace) -> Measurement:
    """Measures from the start of the server to the first render, in a browser with software rendering."""
    result_path = workspace.long_result_path
    baseline_seconds = time_raw_read(result_path)
    with launch_chromium() as browser:
        timings = Timings.measure(
            lambda parallelism: time_first_render(browser, result_path, parallelism.thread_count), parallel_modes=[]
        )
    return Measurement(LONG_RESULT_DESCRIPTION, LONG_RESULT_NEURON_COUNT, timings, baseline_seconds, peer_stages=[])


def read_zoom_region(trajectory_path: Path, frame_index: int) -> Frame:
    """Returns the atoms of a frame that are in the zoom region."""
    with h5py.File(trajectory_path) as file:
        position = file["particles/all/position/value"][frame_index]
        velocity = file["particles/all/velocity/value"][frame_index]
    x, y, z = position.T
    indices = ((x <= ZOOM_REGION_SIDE) & (y <= ZOOM_REGION_SIDE) & (z <= ZOOM_REGION_SIDE)).nonzero()[0]
    return Frame(position.take(indices, axis=0), velocity.take(indices, axis=0))


def decode_packet_json(packet: bytes) -> Any:
    json_bytes = int.from_bytes(packet[:PACKET_HEADER_BYTES], "little")
    return json.loads(packet[PACKET_HEADER_BYTES : PACKET_HEADER_BYTES + json_bytes])


def measure_zoom(workspace: Workspace, scene: Scene, neuron_count: int) -> Measurement:
    """Measures the first zoom request to a new server, for the last frame."""
    trajectory = workspace.get_trajectory(scene)
    frame_index = scene.frame_count - 1
    map_trajectory(workspace, trajectory, neuron_count, ALL_THREADS)
    actual_neuron_count = validate_result(workspace, scene.frame_count, scene.atom_count)
    baseline_seconds = time_raw_read(trajectory.path) / scene.frame_count
    region_positions = read_zoom_region(trajectory.path, frame_index).position
    route = f"zoom/{frame_index}?min=0,0,0&max={ZOOM_REGION_SIDE},{ZOOM_REGION_SIDE},{ZOOM_REGION_SIDE}"

    def run_trial(parallelism: Parallelism) -> float:
        direct_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with serve_result(KOHORT, workspace.result_path, f"--threads={parallelism.thread_count}") as (url, _):
            start_time = time.perf_counter()
            with direct_opener.open(url + route) as response:
                packet = response.read()
            seconds = time.perf_counter() - start_time
        require_values(decode_packet_json(packet), atoms=len(region_positions))
        return seconds

    timings = Timings.measure(run_trial, [ALL_THREADS])
    sample_positions = region_positions[:MAX_PEER_SAMPLE_SIZE]
    peer_stages = [
        {"h5py and NumPy": time_fastest_call(lambda: read_zoom_region(trajectory.path, frame_index))},
        peers.time_training(sample_positions, actual_neuron_count),
        peers.time_search(workspace, sample_positions, len(region_positions)),
    ]
    return Measurement(f"{trajectory}; an eighth of it", actual_neuron_count, timings, baseline_seconds, peer_stages)
