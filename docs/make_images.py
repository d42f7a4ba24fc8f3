"""Make the pictures in docs/images from a report, a model and a recording. Needs the dev extra.

python docs/make_images.py REPORT.html MODEL RECORDING
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import ossicle

IMAGES = Path(__file__).parent / "images"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def photograph(browser: Browser, report: Path, width: int, last: str, name: str) -> None:
    """The page from its verdict to the end of the element `last`."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(report.resolve().as_uri())
    page.wait_for_function("() => [...document.querySelectorAll('audio')].every(a => a.readyState)")
    box = page.locator(last).first.bounding_box()
    top = page.locator("h1").bounding_box()["y"] - 4
    clip = {"x": 0, "y": top, "width": width, "height": box["y"] + box["height"] + 12 - top}
    page.screenshot(path=IMAGES / name, full_page=True, clip=clip)


def main(report: Path, model: Path, recording: Path) -> None:
    ossicle.explain(recording, model, IMAGES / "explain.png", overwrite=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        photograph(browser, report, 1120, ".cards li", "report.png")
        photograph(browser, report, 390, ".advice > li", "report-phone.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
