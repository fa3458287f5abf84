"""Pictures of the console on the demo's synthetic site. It needs the extra `test`, and `chromium` on PATH.

python -m tools.screenshots           the README's, as docs/pictures/console.png
python -m tools.screenshots FOLDER    every page, on a desktop and on a tablet
"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page, sync_playwright

from edged.cli.site.console import sign_in_link
from edged.server.child import ChildDaemon
from edged.server.demo import DESK, STRANGERS, DemoSite, png

README_PICTURE = Path(__file__).parents[1] / "docs/pictures/console.png"
SCREENS = {"desktop": {"width": 1360, "height": 900}, "tablet": {"width": 768, "height": 1024}}
PRESSES = 60
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium(program: str | None) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET, "--no-first-run"])


def identify(page: Page, url: str, file: Path) -> None:
    page.goto(f"{url}/identify")
    page.set_input_files("[name=file]", file)
    page.wait_for_selector(".pair")


def tour(page: Page, url: str, site: DemoSite, samples: Path) -> Iterator[str]:
    """Yields a name whenever the page is worth a picture."""
    plain = {
        "overview": "/",
        "people": "/people",
        "nobody": "/people?search=xyz",
        "person": "/person?subject=Ada+King",
        "suspended": "/person?subject=Dmitri+Volkov",
        "edit": "/person/edit?subject=Carmen+Ruiz",
        "erase": "/person/erase?subject=Ada+King",
        "merge": "/person/merge?subject=Ada+King&search=king",
        "events": "/events",
        "duplicates": "/duplicates",
        "pair": "/duplicates/pair?subject=A.+King&other=Ada+King",
        "devices": "/devices",
        "add-device": "/devices/add",
        "revoke": "/devices/revoke?name=lab-door",
        "sign-in": "/sign-in",
        "missing": "/person?subject=Nobody",
        "enrol-empty": "/enrol",
    }
    for name, path in plain.items():
        page.goto(url + path)
        yield name
    page.select_option("[name=scanner]", DESK)
    page.click("text=Take presses")
    page.wait_for_selector("text=Give the scanner back")
    site.press(DESK, png(STRANGERS, 1))
    page.wait_for_selector(".print")
    page.click("[data-finger='7']")
    page.wait_for_selector("[data-finger='7'].chosen")
    page.set_input_files("[name=files]", [samples / "bao-nguyen.png", Path(__file__)])
    page.wait_for_selector(".print.bad")
    yield "enrol"
    page.fill("[name=name]", "B. Nguyen")
    page.click("#save button")
    page.wait_for_selector("#clash")
    yield "enrol-duplicate"
    page.goto(f"{url}/upload")
    page.set_input_files("#folder", samples)
    page.wait_for_selector("#start")
    yield "upload"
    page.click("#start")
    page.wait_for_selector("text=Finished")
    yield "uploaded"
    for name, seed in (("identify", 20), ("identify-stranger", STRANGERS + 50)):
        (samples / "print.png").write_bytes(png(seed, 7))
        identify(page, url, samples / "print.png")
        yield name


def main(folder: Path | None = None) -> None:
    with (
        TemporaryDirectory() as scratch,
        ChildDaemon(Path(scratch, "gallery"), "--http", "127.0.0.1:0") as daemon,
        chromium(shutil.which("chromium")) as browser,
    ):
        url, samples = daemon.ready["http"], Path(scratch, "samples")
        site = DemoSite(daemon.client, url)
        site.populate()
        site.write_samples(samples)
        page = browser.new_page(viewport=SCREENS["desktop"])
        page.goto(sign_in_link(daemon.client)["url"])
        page.wait_for_selector("nav")
        if folder is None:
            identify(page, url, samples / "bao-nguyen.png")
            page.screenshot(path=README_PICTURE, full_page=True)
            return
        for _ in range(PRESSES):
            site.press_a_door()
        daemon.client.call("start_dedupe")
        for name in tour(page, url, site, samples):
            for screen, size in reversed(SCREENS.items()):
                page.set_viewport_size(size)
                page.screenshot(path=folder / f"{name}-{screen}.png", full_page=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
