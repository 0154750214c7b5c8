"""Headless Chromium, driven through chromedriver on loopback. A missing one fails the tests."""

import json
import os
import re
import shutil
import subprocess
from http.client import HTTPConnection

import pytest

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]


class Browser:
    def __init__(self, port, profile):
        self._port = port
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        session = self._call("POST", "/session", {"capabilities": {"alwaysMatch": options}})
        self._session = f"/session/{session['sessionId']}"

    def open(self, path, width=1200):
        self._call("POST", f"{self._session}/window/rect", {"width": width, "height": 900})
        self._call("POST", f"{self._session}/url", {"url": path.as_uri()})

    def evaluate(self, expression):
        """In the expression, `all(selector)` is an array of elements."""
        script = f"const all = selector => [...document.querySelectorAll(selector)]; return {expression}"
        return self._call("POST", f"{self._session}/execute/sync", {"script": script, "args": []})

    def close(self):
        self._call("DELETE", self._session, {})

    def _call(self, method, path, body):
        connection = HTTPConnection("127.0.0.1", self._port, timeout=120)
        try:
            connection.request(method, path, json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, value
        return value


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    assert shutil.which("chromedriver"), "install chromium and chromium-driver"
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            announcements = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(int(next(filter(None, announcements))[1]), tmp_path_factory.mktemp("profile"))
            yield browser
            browser.close()
        finally:
            driver.terminate()
