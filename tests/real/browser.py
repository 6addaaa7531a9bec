"""Chromium or Firefox, driven as a user would. SCREENSHOTS names a folder to keep pictures in."""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    ElementNotInteractableException,
    StaleElementReferenceException,
)

from tests.real.lab import TOOLS

DESKTOP, PHONE = (1360, 900), (390, 800)
QUIET = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--hide-scrollbars", "--force-prefers-reduced-motion",
)  # fmt: skip
REPORT_BREACHES = (
    """() => addEventListener("securitypolicyviolation", (it) => console.error(it.violatedDirective))"""
)
VISIBLE = """return [...document.querySelectorAll(arguments[0])]
  .filter((it) => it.checkVisibility() && (it.textContent + (it.value ?? "")).includes(arguments[1]))"""
_MOVED = (StaleElementReferenceException, ElementClickInterceptedException, ElementNotInteractableException)


def has_chromium():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


def _driver(name, downloads):
    """Both programs are named, so that Selenium looks for none to download."""
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = str(TOOLS / "firefox/env/bin/FirefoxApp/firefox")
        options.add_argument("-headless")
        options.set_preference("ui.prefersReducedMotion", 1)
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.enable_bidi = True
        return webdriver.Firefox(
            options, webdriver.FirefoxService(str(TOOLS / "firefox/env/bin/geckodriver"))
        )
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (*QUIET, *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    def __init__(self, driver, name, downloads):
        self.driver, self.name, self.downloads, self.complaints = driver, name, downloads, []
        self.run, self.open = driver.execute_script, driver.get
        driver.script.add_javascript_error_handler(lambda it: self.complaints.append(it.text))
        driver.script.add_console_message_handler(lambda it: self.complaints.append(it.text))
        driver.script.pin(REPORT_BREACHES)
        self.resize(DESKTOP)

    def resize(self, size):
        viewport = {"width": size[0], "height": size[1]}
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport=viewport
        )

    def until(self, condition, what=""):
        deadline = time.monotonic() + 30
        while True:
            try:
                if found := condition():
                    return found
            except _MOVED:
                pass
            assert time.monotonic() < deadline, (
                what,
                self.complaints,
                self.run("return document.body.innerText"),
            )
            time.sleep(0.15)

    def all(self, selector, text=""):
        return self.run(VISIBLE, selector, text)

    def see(self, selector, text=""):
        return self.until(lambda: self.all(selector, text), f"{selector} {text}")[0]

    def count(self, selector, number):
        self.until(lambda: len(self.all(selector)) == number, f"{number} of {selector}")

    def click(self, selector, text=""):
        def attempt():
            found = self.see(selector, text)
            self.run("arguments[0].scrollIntoView({block: 'center'})", found)
            return found.is_enabled() and (found.click() or True)

        self.until(attempt, f"to click {selector} {text}")

    def loaded(self):
        self.until(lambda: self.run("return !document.body.ariaBusy"), "the screen to load")

    def press(self, *keys):
        self.loaded()
        self.driver.switch_to.active_element.send_keys(*keys)

    def type(self, selector, *keys):
        self.click(selector)
        self.press(*keys)

    def look(self, name):
        """No screen is wider than the window, at either size."""
        folder = os.environ.get("SCREENSHOTS")
        for size, label in ((PHONE, "phone"), (DESKTOP, "desktop")):
            self.resize(size)
            self.until(lambda: self.run("return document.documentElement.scrollWidth <= innerWidth"), name)
            if folder and not self.all("dialog[open], :popover-open"):
                self.resize((size[0], min(2400, self.run("return document.documentElement.scrollHeight"))))
            for theme in ("dark", "light") if folder else ():
                self.run("document.documentElement.dataset.theme = arguments[0]", theme)
                Path(folder, f"{self.name}-{name}-{label}-{theme}.png").write_bytes(
                    self.driver.get_screenshot_as_png()
                )
        self.resize(DESKTOP)


@contextmanager
def browsing(name, downloads):
    with _driver(name, downloads) as driver:
        page = Page(driver, name, downloads)
        yield page
        assert not page.complaints, page.complaints
