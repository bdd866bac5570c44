"""Prints the table of docs/experiments.md, and renders the images in docs/images with the viewer's save button."""

import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import Browser

from harness import KOHORT, ROOT, print_header, print_row, run_kohort
from support.browser import Viewer, launch_chromium, serve_result

IMAGE_DIRECTORY = ROOT / "docs/images"

# The parts of the page outside the viewport, from its style sheet.
PANEL_WIDTH_PIXELS = 272
TIMELINE_HEIGHT_PIXELS = 85

CAPTION_POSITION_PIXELS = (36, 30)
CAPTION_COLOUR = "#1d2230"
IMAGE_WIDTH_IN_FONT_SIZES = 36
# This keeps the files small.
WEBP_QUALITY = 82

CRATER_FRAME_INDEX = 12
METHOD_OPTIONS = {"published": [], "default": ["--default-method", "--set=track.refine=false"]}


class Experiment(NamedTuple):
    """A demo scene with its options, and the viewer's controls that show its outcome."""

    image_name: str
    scene: str
    options: list[str]
    controls: dict[str, object]


BOUNCE_CONTROLS = {"scrub": 14, "field": "velocity", "range": "frame"}
EXPERIMENTS = [
    Experiment("uniform", "uniform", [], {"size": 0.6}),
    Experiment("two-boxes", "two-boxes", [], {}),
    Experiment("warm-line", "warm-line", [], {"plane": "1,-1", "depth": 0.33}),
    Experiment("two-squares", "two-squares", [], {"field": "count"}),
    Experiment("burst", "burst", [], {"scrub": 100, "arrows": True, "size": 0.6}),
    Experiment("bounce-coarse", "bounce", ["--grid=6x6x1"], BOUNCE_CONTROLS),
    Experiment("bounce", "bounce", [], BOUNCE_CONTROLS),
]


@contextmanager
def open_viewer(browser: Browser, result_path: Path, viewport_size: tuple[int, int], *options: str) -> Iterator[Viewer]:
    """Serves the result with `options`, and opens it in a window whose viewport has `viewport_size`."""
    width, height = viewport_size
    window_size = (width + PANEL_WIDTH_PIXELS, height + TIMELINE_HEIGHT_PIXELS)
    with serve_result(KOHORT, result_path, *options) as (url, _), Viewer(browser, url, window_size) as viewer:
        yield viewer


def capture_image(viewer: Viewer, caption_prefix: str = "") -> Image.Image:
    """Returns the image that the viewer saves, captioned with `caption_prefix` and the page's summary line."""
    image = Image.open(viewer.download_file("save-picture")).convert("RGB")
    summary = viewer["summary"].inner_text().removesuffix(" · zoomed in")
    font = ImageFont.load_default(image.width // IMAGE_WIDTH_IN_FONT_SIZES)
    ImageDraw.Draw(image).text(CAPTION_POSITION_PIXELS, caption_prefix + summary, CAPTION_COLOUR, font)
    return image


def save_side_by_side(images: Sequence[Image.Image], file_name: str, width: int) -> None:
    """Concatenates `images` of equal size horizontally, and saves them scaled to `width`."""
    montage = Image.new("RGB", (sum(image.width for image in images), images[0].height))
    for index, image in enumerate(images):
        montage.paste(image, (index * image.width, 0))
    montage = montage.resize((width, montage.height * width // montage.width), Image.Resampling.LANCZOS)
    montage.save(IMAGE_DIRECTORY / file_name, quality=WEBP_QUALITY)


def run_experiment(browser: Browser, experiment: Experiment, result_path: Path) -> None:
    """Runs the scene with each method, saves the images, and prints the table's row."""
    summaries = []
    images = []
    for method, method_options in METHOD_OPTIONS.items():
        summaries.append(run_kohort("demo", experiment.scene, "-o", result_path, *experiment.options, *method_options))
        with open_viewer(browser, result_path, (500, 420)) as viewer:
            viewer.set_controls(light=True, **experiment.controls)
            images.append(capture_image(viewer, f"{method}: "))
    save_side_by_side(images, f"{experiment.image_name}.webp", width=1000)

    lattice = "×".join(map(str, summaries[0]["grid"]))
    error_cells = [f"{summary['mean_error']:.3f}" for summary in summaries]
    lost_cells = [f"{summary['mean_lost']:.1%}" for summary in summaries]
    print_row([f"`{experiment.scene}`", lattice, *error_cells, *lost_cells])


def run_experiments(browser: Browser, directory: Path) -> None:
    column_names = [f"{quantity}, {method}" for quantity in ("error", "lost") for method in METHOD_OPTIONS]
    print_header(["scene", "lattice", *column_names])
    for experiment in EXPERIMENTS:
        run_experiment(browser, experiment, directory / "scene.h5md")


def save_page_screenshot(browser: Browser, result_path: Path) -> None:
    with open_viewer(browser, result_path, (760, 620)) as viewer:
        viewer.set_controls(scrub=CRATER_FRAME_INDEX, plane="1,-1", depth=0.48, arrows=True, range="frame")
        viewer.press_keys("+", "+", "ArrowRight")
        viewer["panel"].evaluate("panel => { document.activeElement.blur(); panel.scrollTop = 0 }")
        screenshot = Image.open(io.BytesIO(viewer.page.screenshot()))
    save_side_by_side([screenshot], "viewer.webp", screenshot.width)


def main() -> None:
    IMAGE_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory_name, launch_chromium() as browser:
        directory = Path(directory_name)
        run_experiments(browser, directory)
        result_path = directory / "impact.kohort.h5md"
        run_kohort(
            "demo", "--atoms=150000", "--frames=20", "--save-atoms", directory / "impact.h5md", "-o", result_path
        )
        save_page_screenshot(browser, result_path)


if __name__ == "__main__":
    main()
