"""Time `waimai view shenzhen` in headless Chromium with no GPU: to the first picture, then frames a second.

Arguments go on to `waimai view`. Run it twice if the map is not cached yet.
"""

import re
import shutil
import subprocess
import sys
import time

from playwright.sync_api import Page, sync_playwright

SECONDS = 6


def measure(page: Page, speed: str) -> str:
    def counts() -> tuple[float, float, float]:
        shown = page.evaluate("({...document.querySelector('.wm-viewer').dataset})")
        return float(shown["frames"]), float(shown["minute"]), time.perf_counter()

    page.get_by_label("Speed").select_option(speed)
    page.locator(".wm-play").click()
    before = counts()
    page.wait_for_timeout(1000 * SECONDS)
    frames, minutes, seconds = (now - then for now, then in zip(counts(), before, strict=True))
    page.locator(".wm-play").click()
    return f"Asked for {speed} min/s: {frames / seconds:.0f} frames a second, at {minutes / seconds:.1f} min/s"


def main() -> None:
    command = [sys.executable, "-m", "waimai", "view", "shenzhen", "--port", "0", "--no-browser", *sys.argv[1:]]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page, began = browser.new_page(viewport={"width": 1440, "height": 900}), time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(re.findall(r"http://\S+", server.stdout.readline() if server.stdout else "")[0])
                page.wait_for_selector("[data-frames]", timeout=120_000)
                print(f"First picture {time.perf_counter() - began:.1f} s after the command")
                for speed in ("1", "5"):
                    print(measure(page, speed))
            finally:
                server.kill()


if __name__ == "__main__":
    main()
