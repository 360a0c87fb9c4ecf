"""Real JupyterLab under headless Chromium, for the browser tests and for benchmarks/widgets.py."""

import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress

import nbformat
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")


@contextmanager
def serve(folder):
    """Run `asrlab lab`, and give its address."""
    private = {f"JUPYTER_{kind}_DIR": str(folder / kind) for kind in ("CONFIG", "RUNTIME", "DATA")}
    settings = folder / "CONFIG/lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')  # or cells out of sight are not on the page
    command = [sys.executable, "-m", "asrlab", "lab", folder / "course", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | private) as server:
        try:
            url = next(
                found[0] for line in server.stderr if (found := re.search(r"http://127\S+token=\w+", line))
            )
            for _ in range(100):  # the address is printed just before the port opens
                with suppress(urllib.error.URLError), urllib.request.urlopen(url.split("/lab")[0] + "/api"):
                    break
                time.sleep(0.1)
            yield url
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def run_cells(address, folder, cells, microphone=None):
    """A page on which a notebook of these cells has been run. It must log no error and ask no other host."""
    sources = [nbformat.v4.new_code_cell(cell) for cell in [*cells, "print('all', 'done')"]]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=sources, metadata=kernel), folder / "course/widgets.ipynb")
    fakes = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    fakes += [f"--use-file-for-fake-audio-capture={microphone}"] if microphone else []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=fakes)
        page, requests, errors = browser.new_page(viewport={"width": 1350, "height": 1400}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "console",
            lambda line: (
                line.type == "error" and "blob:" in line.location["url"] and errors.append(line.text)
            ),
        )
        expect.set_options(timeout=30_000)
        page.goto(address.split("/lab")[0] + "/lab/tree/widgets.ipynb?" + address.partition("?")[2])
        expect(page.get_by_text("| Idle")).to_be_visible(timeout=90_000)
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
        expect(page.get_by_text("all done").or_(page.get_by_text("Traceback"))).to_be_attached(
            timeout=240_000
        )
        page.wait_for_timeout(1000)  # Run All ends by scrolling to the last cell and taking the focus
        yield page
        assert page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts() == []
        assert errors == []
        assert [url for url in requests if not re.match(r"data:|(blob:)?http://127\.0\.0\.1", url)] == []
