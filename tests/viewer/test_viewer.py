"""The page in Chromium: from its server, and saved on disk."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.browser import Viewer, launch_chromium, serve_result
from support.exports import read_atoms
from support.pixels import compute_changed_fraction, find_coloured_pixels
from support.program import DATA_DIRECTORY, ENVIRONMENT, PROGRAM, TIMEOUT_SECONDS, Kohort, Result
from support.systems import Frame, generate_fluid, write_h5md

pytestmark = pytest.mark.browser

# Records the instance count of each draw call since the last `clear`.
RECORD_DRAW_CALLS_SCRIPT = """
const gl = WebGL2RenderingContext.prototype;
for (const name of ["clear", "drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
  const original = gl[name];
  gl[name] = function (...values) {
    window.calls = name === "clear" ? [] : [...window.calls, name.endsWith("Instanced") ? values.at(-1) : 1];
    return original.apply(this, values);
  };
}"""


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def impact_result(tmp_path_factory):
    kohort = Kohort(tmp_path_factory.mktemp("impact"))
    kohort("demo", "--atoms=6000", "--frames=8", "--save-atoms=atoms.h5md")
    kohort("export", "impact.kohort.h5md", "impact.html")
    return kohort.directory / "impact.kohort.h5md"


@pytest.fixture(scope="module")
def server_url(impact_result):
    with serve_result(PROGRAM, impact_result, "--max-atoms=500") as (url, _):
        yield url


def create_recording_viewer(browser, url, **options):
    viewer = Viewer(browser, url, **options)
    viewer.page.add_init_script(RECORD_DRAW_CALLS_SCRIPT)
    return viewer


def get_draw_calls(viewer):
    """Returns the instance count of each draw call of the last render. Spheres are first, unless there is a surface."""
    return viewer.page.evaluate("calls")


def get_viewport_centre(viewer):
    box = viewer["stage"].bounding_box()
    return box["width"] / 2, box["height"] / 2


def read_tooltip(viewer):
    return dict(zip(*(viewer["tooltip"].locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))


def find_mean_column(viewer, frame_position):
    """Returns the mean pixel column of the spheres at `frame_position`, which may lie between two frames."""
    script = "(scrub, value) => { scrub.value = value; scrub.dispatchEvent(new Event('input')) }"
    viewer["scrub"].evaluate(script, frame_position)
    return np.nonzero(find_coloured_pixels(viewer.wait_for_render().capture_pixels()))[1].mean()


def drag_mouse(viewer, start, end, **options):
    mouse = viewer.page.mouse
    mouse.move(*start)
    mouse.down(**options)
    mouse.move(*end)
    mouse.up(**options)
    mouse.move(0, 0)
    return viewer.wait_for_render()


@pytest.mark.parametrize("source", ["server", "disk"])
def test_page_draws_plays_and_recolours(browser, impact_result, server_url, source):
    with Viewer(
        browser, server_url if source == "server" else impact_result.with_name("impact.html").as_uri()
    ) as viewer:
        first = viewer.capture_pixels()
        assert find_coloured_pixels(first).mean() > 0.1
        viewer["play"].click()
        expect(viewer["frame"]).not_to_have_text("frame 0 / 7")
        viewer["play"].click()
        plasma = viewer.set_controls(scrub=7).capture_pixels()
        assert compute_changed_fraction(first, plasma) > 0.02

        # Plasma has more red than green all along, and viridis has more green but at its very start.
        viridis = viewer.set_controls(map="viridis", field="count").capture_pixels()
        assert np.diff(plasma[find_coloured_pixels(plasma)].mean(axis=0))[0] < 0
        assert np.diff(viridis[find_coloured_pixels(viridis)].mean(axis=0))[0] > 0
        surface = viewer.set_controls(spheres=False, links=False, surface=True).capture_pixels()
        assert find_coloured_pixels(surface).mean() > find_coloured_pixels(viridis).mean()
        assert viewer["zoom-in"].is_enabled() == (source == "server")


def test_zoom_shows_neurons_then_atoms_and_zooms_out_without_requests(browser, impact_result, server_url):
    position, _ = read_atoms(impact_result.with_name("atoms.h5md"), 3)
    neuron_count = Result(impact_result)["count"].shape[1]
    with create_recording_viewer(browser, server_url) as viewer:
        pictures = [viewer.set_controls(scrub=3).capture_pixels()]
        for side in (14, 6):
            inside_count = ((position >= 1) & (position <= side)).all(axis=1).sum()
            pictures.append(viewer.zoom_to_box([1] * 3, [side] * 3).capture_pixels())
            expected_sphere_count, text = (
                (inside_count, "") if inside_count <= 500 else (neuron_count, f"{neuron_count} neurons for ")
            )
            assert viewer["summary"].inner_text() == f"{text}{inside_count:,} atoms · zoomed in"
            assert get_draw_calls(viewer)[0] == expected_sphere_count
            assert find_coloured_pixels(pictures[-1]).mean() > 0.1
        assert "neurons" not in viewer["summary"].inner_text()
        request_count = len(viewer.requests)
        for picture in pictures[1::-1]:
            assert compute_changed_fraction(picture, viewer.press_keys("Escape").capture_pixels()) == 0
        assert all(url.endswith("/status") for url in viewer.requests[request_count:])

        x, y = get_viewport_centre(viewer)
        for pointer_y in np.arange(y, y + 100, 5):
            viewer.page.mouse.move(x, pointer_y)
            viewer.capture_pixels()
            if viewer["tooltip"].is_visible():
                break
        viewer.page.mouse.dblclick(x, pointer_y)
        expect(viewer["summary"]).to_contain_text("zoomed in")
        viewer.press_keys("Escape").page.keyboard.down("Shift")
        assert "zoomed in" in drag_mouse(viewer, (x - 40, y - 40), (x + 40, y + 40))["summary"].inner_text()


def test_failed_zoom_shows_error_and_keeps_view(browser, kohort):
    path = write_h5md(kohort.directory / "gas.h5md", generate_fluid("uniform", 500, 1))
    result = kohort.run(path)
    write_h5md(path, generate_fluid("droplet", 500, 1))
    with serve_result(PROGRAM, result.path) as (url, _), Viewer(browser, url) as viewer:
        assert "has changed" in viewer.press_keys("Enter")["message"].inner_text()
        assert viewer["summary"].inner_text() == "8 neurons for 500 atoms"
        assert "status of 500" in viewer.errors.pop()


def test_page_follows_a_run_to_its_end(browser, kohort):
    def format_frame(index):
        atoms = np.random.default_rng(index).random((400, 3)) * [1 + index, 1, 1]
        return "400\n\n" + "".join(f"Ar {x} {y} {z}\n" for x, y, z in atoms)

    command = kohort.build_command("run", "/dev/stdin", "-o", "live.h5md", "--threads=1")
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=kohort.directory, env=ENVIRONMENT, text=True, **pipes) as run:
        print(format_frame(0), format_frame(1), sep="", end="", file=run.stdin, flush=True)
        assert any(line.startswith("frame 1") for line in run.stderr)
        with serve_result(PROGRAM, kohort.directory / "live.h5md") as (url, _), Viewer(browser, url) as viewer:
            expect(viewer["summary"]).to_contain_text("unfinished run")
            initial_pixels = viewer.capture_pixels()
            print(*map(format_frame, range(2, 5)), sep="", end="", file=run.stdin, flush=True)
            expect(viewer["frame"]).to_have_text("frame 4 / 4")
            assert compute_changed_fraction(initial_pixels, viewer.wait_for_render().capture_pixels()) > 0.02
            run.communicate(format_frame(5), timeout=TIMEOUT_SECONDS)
            expect(viewer["summary"]).not_to_contain_text("unfinished run")
            expect(viewer["frame"]).to_have_text("frame 5 / 5")

            kohort("demo", "burst", "--frames=2", "-o", "live.h5md", "--force")
            expect(viewer["summary"]).to_have_text("64 neurons for 2,000 atoms")
            assert "--save-atoms" in viewer["zoom-hint"].inner_text()


@pytest.mark.parametrize("grid", ["3x3x3", "16x16x16"])
def test_render_uses_four_draw_calls_and_fetches_only_required_frames(browser, kohort, grid):
    result = kohort.run(
        write_h5md(kohort.directory / "gas.h5md", generate_fluid("uniform", 20_000, 12)), f"--grid={grid}"
    )
    with serve_result(PROGRAM, result.path) as (url, _), create_recording_viewer(browser, url) as viewer:
        viewer.set_controls(surface=True, arrows=True, scrub=5)
        assert len(get_draw_calls(viewer)) == 4
        assert get_draw_calls(viewer)[1] == (result["count"][5] > 0).sum()
        assert {url.split("/frame/")[1] for url in viewer.requests if "/frame/" in url} == {"0", "5", "11"}


def test_filter_and_plane_isolate_warm_line_and_tooltip_shows_its_values(browser, kohort):
    kohort("demo", "warm-line", "--frames=1")
    result = Result(kohort.directory / "warm-line.kohort.h5md")
    temperature = result["temperature"][0]
    position = result["position"][0]
    with serve_result(PROGRAM, result.path) as (url, _), create_recording_viewer(browser, url) as viewer:
        viewer.set_controls(plane="2,1", depth=0.3)
        assert get_draw_calls(viewer)[0] == pytest.approx(
            (position[:, 2] < float(viewer["depth-value"].inner_text())).sum(), abs=2
        )
        viewer.set_controls(plane="", low=1, high=2, above=0.25, links=False)
        assert get_draw_calls(viewer)[0] == (temperature >= 1.25).sum()
        rows, columns = np.nonzero(find_coloured_pixels(viewer.capture_pixels()))
        assert np.ptp(columns) > 2 * np.ptp(rows)

        viewer.page.mouse.move(int(columns[len(rows) // 2]), 56 + int(rows[len(rows) // 2]))
        tooltip = read_tooltip(viewer)
        neuron = int(tooltip["neuron"])
        value, error = map(float, tooltip["temperature"].split("±"))
        assert value == pytest.approx(temperature[neuron], rel=1e-3)
        assert error == pytest.approx(result["temperature_error"][0, neuron], rel=0.05)


def test_lost_neurons_are_hidden_and_tiny_ones_do_not_set_the_range(browser, kohort):
    rng = np.random.default_rng(0)
    position = np.concatenate([rng.random((20_000, 3)), rng.random((3, 3)) + 300])
    velocity = rng.normal(size=position.shape) * np.where(position[:, :1] > 2, 100, 1)
    path = write_h5md(kohort.directory / "stray.h5md", [Frame(position, velocity)])
    result = kohort.run(
        path,
        "--units=lj",
        "--grid=4x4x4",
        "--set=train.init=random",
        "--set=track.revive=false",
        "--set=track.refine=false",
        "--set=train.radius=1",
    )
    assert np.nanmax(result["temperature"]) > 100
    assert (result["count"] == 0).any()
    with serve_result(PROGRAM, result.path) as (url, _), create_recording_viewer(browser, url) as viewer:
        assert get_draw_calls(viewer)[0] == (result["count"] > 0).sum()
        assert 0.5 < float(viewer["low"].input_value()) < 1 < float(viewer["high"].input_value()) < 1.5


def test_interpolation_uses_minimum_image_across_periodic_face(browser, kohort):
    blob = np.random.default_rng(0).normal(size=(500, 3)) + 10
    frames = [Frame(blob + np.array([shift, 0, 0]), edges=np.full(3, 20.0)) for shift in (-7, -9, -11, -13)]
    result = kohort.run(write_h5md(kohort.directory / "blob.h5md", frames), "--neurons=1")
    with serve_result(PROGRAM, result.path) as (url, _), Viewer(browser, url) as viewer:
        viewer.press_keys("y", *"------")
        pixel_columns = [find_mean_column(viewer, frame_position) for frame_position in (0, 0.4, 1, 1.4)]
    assert (pixel_columns[0] - pixel_columns[2]) > 5
    assert np.interp(
        [0.4, 1.4], [0, 1, 2], [pixel_columns[0], pixel_columns[2], 2 * pixel_columns[2] - pixel_columns[0]]
    ) == pytest.approx(pixel_columns[1::2], abs=1)


def test_neuron_is_not_interpolated_across_a_change_of_generation(browser, kohort):
    blob = np.random.default_rng(0).normal(size=(500, 3)) + 10
    frames = [Frame(blob + np.array([shift, 0, 0]), edges=np.full(3, 20.0)) for shift in (0, 2, 4)]
    result = kohort.run(write_h5md(kohort.directory / "blob.h5md", frames), "--neurons=1")
    with h5py.File(result.path, "r+") as file:
        file["particles/trajectory/generation/value"][:, 0] = [0, 0, 1]
    with serve_result(PROGRAM, result.path) as (url, _), Viewer(browser, url) as viewer:
        viewer.press_keys("y", *"---")
        start, between, middle, relocating = (find_mean_column(viewer, position) for position in (0, 0.3, 1, 1.3))
    assert abs(middle - start) > 10
    assert between == pytest.approx(start + 0.3 * (middle - start), abs=1)
    assert relocating == pytest.approx(middle, abs=1)


def test_outlier_is_drawn_as_an_atom_also_in_a_zoom(browser, kohort):
    rng = np.random.default_rng(0)
    position = rng.uniform(-5, 5, (3000, 3))
    velocity = rng.normal(size=position.shape)
    position[1234] = [0, 0, 6]
    velocity[1234] = [0, 0, 50]
    path = write_h5md(kohort.directory / "slab.h5md", [Frame(position, velocity)])
    result = kohort.run(path, "--units=lj", "--neurons=8")
    with (
        serve_result(PROGRAM, result.path, "--max-atoms=100") as (url, _),
        create_recording_viewer(browser, url) as viewer,
    ):
        assert get_draw_calls(viewer)[0] == 9
        assert get_draw_calls(viewer.set_controls(outliers=False))[0] == 8
        viewer.set_controls(outliers=True, field="covariance_xy").zoom_to_box([-4, -4, 0], [4, 4, 7])
        assert "1 outlier · zoomed in" in viewer["summary"].inner_text()
        viewer.press_keys("z").page.mouse.move(*get_viewport_centre(viewer))
        tooltip = read_tooltip(viewer)
        assert (tooltip["id"], tooltip["velocity"]) == ("1234", "0, 0, 50")


def test_mouse_keys_and_touch_move_camera_in_narrow_window(browser, server_url):
    with Viewer(browser, server_url, size=(360, 600), has_touch=True) as viewer:
        assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360
        initial_pixels = viewer.capture_pixels()
        (x, y) = get_viewport_centre(viewer)
        touch = viewer.page.context.new_cdp_session(viewer.page)

        def pinch_viewport():
            for kind, gap in (("touchStart", 20), ("touchMove", 40), ("touchEnd", None)):
                points = [{"x": x + side * gap, "y": y} for side in (-1, 1)] if gap else []
                touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

        for move_camera in (
            lambda: drag_mouse(viewer, (x, y), (x + 60, y)),
            lambda: drag_mouse(viewer, (x, y), (x + 60, y), button="right"),
            lambda: viewer["overlay"].dispatch_event("wheel", {"deltaY": 400}),
            lambda: viewer.press_keys("ArrowUp", "ArrowUp"),
            pinch_viewport,
        ):
            move_camera()
            assert compute_changed_fraction(initial_pixels, viewer.wait_for_render().capture_pixels()) > 0.05
            viewer.press_keys("r")
        assert compute_changed_fraction(initial_pixels, viewer.capture_pixels()) == 0


def test_picture_and_a_video_are_saved(browser, server_url):
    with Viewer(browser, server_url) as viewer:
        picture = Image.open(viewer.download_file("save-picture"))
        assert picture.width == pytest.approx(4 * get_viewport_centre(viewer)[0], abs=2)
        assert find_coloured_pixels(np.asarray(picture.convert("RGB"), int)).mean() > 0.05
        video = viewer.download_file("save-video").read_bytes()
        assert video.startswith(b"\x1a\x45\xdf\xa3") or video[4:8] == b"ftyp"
        assert len(video) > 10_000
        expect(viewer["frame"]).to_have_text("frame 7 / 7")


def test_markup_in_names_is_escaped(browser, kohort):
    markup = "<img src=x onerror=\"document.title='run'\"><!--<script>"
    result = kohort.run(DATA_DIRECTORY / "flow2d.h5md", f"--set=property=[{{name='''{markup}''',source='speed'}}]")
    renamed_path = shutil.move(result.path, kohort.directory / f"{markup}.h5md")
    kohort("export", renamed_path, "page.html")
    with Viewer(browser, (kohort.directory / "page.html").as_uri()) as viewer:
        viewer.set_controls(field=markup, size=2).page.mouse.move(*get_viewport_centre(viewer))
        assert viewer["name"].inner_text() == renamed_path.name
        assert markup in viewer["tooltip"].inner_text()
        assert viewer.page.locator("img").count() == 0
