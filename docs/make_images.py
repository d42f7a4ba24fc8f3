"""Make the pictures in docs/images from a run folder and one recording. Needs the dev extra.

python docs/make_images.py RUN_FOLDER RECORDING
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import ossicle

IMAGES = Path(__file__).parent / "images"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def save(picture: Image.Image, name: str) -> None:
    """With a palette, which makes it a third of the size."""
    picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
        IMAGES / name, optimize=True
    )


def photograph(browser: Browser, report: Path, width: int, last: str) -> Image.Image:
    """The page from its top to the end of the element `last`."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(report.resolve().as_uri())
    page.wait_for_function("() => [...document.querySelectorAll('audio')].every(a => a.readyState)")
    box = page.locator(last).first.bounding_box()
    clip = {"x": 0, "y": 0, "width": width, "height": box["y"] + box["height"] + 12}
    return Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))


def main(run: Path, recording: Path) -> None:
    ossicle.explain(recording, run, IMAGES / "explain.png", overwrite=True)
    with Image.open(IMAGES / "explain.png") as drawn:
        save(drawn, "explain.png")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        save(photograph(browser, run / "report.html", 1120, ".cards li"), "report.png")
        save(photograph(browser, run / "report.html", 390, ".advice > li"), "report-phone.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
