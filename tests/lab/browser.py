"""Headless Chromium, kept off the network."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

from tests.servers.programs import Unavailable

from .host import apt_install, run

_PACKAGES_BY_PROGRAM = {"chromium": "chromium", "chromedriver": "chromium-driver"}
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
)


@contextmanager
def chromium() -> Iterator[WebDriver]:
    _install()
    with TemporaryDirectory(prefix="gpufleet-chromium-", ignore_cleanup_errors=True) as profile:
        options = Options()
        options.binary_location = str(shutil.which("chromium"))
        for flag in (*_FLAGS, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # it refuses to start as root otherwise
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        # Given the driver's path, Selenium downloads nothing.
        with WebDriver(options, Service(shutil.which("chromedriver"))) as browser:
            yield browser


def emulate(browser: WebDriver, *, width: int, height: int, dark: bool = False, scale: float = 1) -> None:
    screen = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})


def _install() -> None:
    missing = [package for program, package in _PACKAGES_BY_PROGRAM.items() if not shutil.which(program)]
    if not missing:
        return
    # Ubuntu has Chromium only as a snap.
    if os.geteuid() == 0 and shutil.which("apt-get") and "ID=debian" in run("cat", "/etc/os-release").split():
        apt_install(missing)
    else:
        raise Unavailable(
            "chromium and chromedriver are not on PATH, and installing them needs root on Debian"
        )
