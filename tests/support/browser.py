"""Browser automation for the tests and benchmarks: serving a result, and operating the viewer's page."""

import io
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from playwright.sync_api import Browser, ConsoleMessage, Locator, expect, sync_playwright

Pixels = NDArray[np.int64]

# Software WebGL on a busy machine is slow.
TIMEOUT_MS = 60_000
expect.set_options(timeout=TIMEOUT_MS)

# The number of lines that `kohort view` prints when it starts.
STARTUP_LINE_COUNT = 3
# The heights of the annotations at the top and at the bottom of the viewport.
TOP_ANNOTATION_PIXELS = 56
BOTTOM_ANNOTATION_PIXELS = 90


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Launches the Chromium on PATH with software rendering, so that every machine produces the same pixels."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "neither chromium nor chromium-browser is on PATH"
    with sync_playwright() as playwright:
        flags = ["--disable-quic", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


@contextmanager
def serve_result(program: Path, *arguments: object, stderr: int | None = None) -> Iterator[tuple[str, str]]:
    """Runs `kohort view`, and yields its URL and its start-up output."""
    command = [str(program), "view", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as server:
        try:
            assert server.stdout
            output = "".join(server.stdout.readline() for _ in range(STARTUP_LINE_COUNT))
            url_match = re.search(r"http://\S+", output)
            assert url_match, f"kohort view printed no URL: {output!r}"
            yield url_match[0], output
        finally:
            server.terminate()


class Viewer:
    """An open page. On exit it asserts that the page logged no error and sent requests only to its own server."""

    def __init__(self, browser: Browser, url: str, size: tuple[int, int] = (760, 420), **options: Any) -> None:
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]}, **options)
        self.page.set_default_timeout(TIMEOUT_MS)
        self.url = url
        self.errors: list[str] = []
        self.requests: list[str] = []
        self.page.on("console", self._record_console_error)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def __enter__(self) -> Self:
        self.page.goto(self.url)
        return self.wait_for_render()

    def __exit__(self, *_: object) -> None:
        self.page.close()
        assert not self.errors, self.errors
        assert all(request_url.startswith((self.url, "data:", "blob:")) for request_url in self.requests), self.requests

    def _record_console_error(self, message: ConsoleMessage) -> None:
        if message.type == "error":
            self.errors.append(message.text)

    def __getitem__(self, name: str) -> Locator:
        return self.page.locator(f"#{name}")

    def wait_for_render(self) -> Self:
        """Waits until the high-quality render is complete."""
        self.page.wait_for_selector('#stage[aria-busy="false"]')
        return self

    def set_controls(self, **controls: object) -> Self:
        """Sets each control, named by its element id, to the given value."""
        for name, value in controls.items():
            if isinstance(value, bool):
                self[name].set_checked(value)
            elif self[name].evaluate("control => control.tagName") == "SELECT":
                self[name].select_option(str(value))
            else:
                self[name].fill(str(value))
        return self.wait_for_render()

    def press_keys(self, *keys: str) -> Self:
        """Presses `keys` with the focus on the viewport."""
        self["overlay"].focus()
        for key in keys:
            self.page.keyboard.press(key)
        return self.wait_for_render()

    def zoom_to_box(self, min_corner: Sequence[float], max_corner: Sequence[float]) -> Self:
        """Zooms into the box from `min_corner` to `max_corner`, by typing it key by key as a user does."""
        self["region"].clear()
        self["region"].press_sequentially(f"{{ min = {list(min_corner)}, max = {list(max_corner)} }}")
        self["region"].press("Enter")
        return self.wait_for_render()

    def capture_pixels(self) -> Pixels:
        """Returns the RGB pixels of the viewport, without the rows that hold annotations."""
        with Image.open(io.BytesIO(self["stage"].screenshot())) as image:
            return np.asarray(image.convert("RGB"), np.int64)[TOP_ANNOTATION_PIXELS:-BOTTOM_ANNOTATION_PIXELS]

    def download_file(self, button_id: str) -> Path:
        """Clicks the element with the id `button_id`, and returns the path of the downloaded file."""
        with self.page.expect_download() as download:
            self[button_id].click()
        return download.value.path()
