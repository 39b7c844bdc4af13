"""Pages in a real Chromium, which may load nothing but the page itself."""

import contextlib
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not on PATH; scripts/test installs it"
    with sync_playwright() as playwright:
        flags = ["--no-proxy-server", "--disable-gpu"]
        started = playwright.chromium.launch(executable_path=program, args=flags)
        try:
            yield started
        finally:
            started.close()


@contextlib.contextmanager
def open_page(path, fragment="", within=None, **options):
    """Fails at the end if the page raised an error, opened a dialog or asked for another file.

    `within` is a browser from chromium(), to save starting one; `options` go to its new_page.
    """
    address = Path(path).resolve().as_uri()
    problems = []
    with contextlib.nullcontext(within) if within else chromium() as started:
        page = started.new_page(**{"viewport": {"width": 1280, "height": 900}, **options})
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(address) or problems.append(r.url))
        try:
            page.goto(address + fragment)
            yield page
        finally:
            page.close()
    assert not problems, problems
