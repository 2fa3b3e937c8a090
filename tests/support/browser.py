"""Chromium, driven as a person would use it."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.programs import wait_for

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage"
)


class Browser:
    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.driver.execute_cdp_cmd(command, parameters)

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.devtools("Emulation.setDeviceMetricsOverride", mobile=width < 600, **size)

    def use_scheme(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.devtools("Emulation.setEmulatedMedia", features=[feature])

    def open(self, url: str, *words: str) -> str:
        self.driver.get(url)
        return self.await_text(*words)

    def open_file(self, path: Path, page: str, *words: str) -> str:
        path.write_text(page)
        return self.open(path.as_uri(), *words)

    def text(self, selector: str = "body") -> str:
        """What all those elements show, with single spaces between the words."""
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
        return " ".join(" ".join(self.driver.execute_script(script, selector)).split())

    def await_text(self, *words: str, within: str = "body") -> str:
        try:
            wait_for(lambda: all(word in self.text(within) for word in words), f"the text {words}")
        except AssertionError as error:
            raise AssertionError(f"{error} in: {self.text(within)} {self.errors()}") from None
        return self.text(within)

    def all(self, selector: str) -> list[Any]:
        return list(self.driver.find_elements("css selector", selector))

    def one(self, selector: str) -> Any:
        return wait_for(lambda: self.all(selector), selector)[0]

    def click(self, words: str) -> None:
        """Clicks the first link or button that says just that."""
        path = f'//*[self::a or self::button][normalize-space()="{words}"]'
        wait_for(lambda: list(self.driver.find_elements("xpath", path)), words)[0].click()

    def errors(self) -> list[str]:
        """What has gone wrong in scripts, or broken the security policy, since the last call."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"
        ]

    def is_wider_than_screen(self) -> bool:
        script = "const all = document.documentElement; return all.scrollWidth > all.clientWidth"
        return bool(self.driver.execute_script(script))


@contextlib.contextmanager
def running_browser() -> Iterator[Browser]:
    options: Any = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in QUIET.split() + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    driver = webdriver.Chrome(service=Service(str(shutil.which("chromedriver"))), options=options)
    try:
        browser = Browser(driver)
        browser.resize(1280, 900)
        yield browser
    finally:
        driver.quit()
