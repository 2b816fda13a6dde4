"""The real `hansard app` in a process of its own, and a plain client for it."""

import http.client
import re
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

HANSARD = [sys.executable, "-P", "-m", "hansard"]


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str


class App:
    def __init__(self, home, process):
        self.home, self.process = home, process
        self.launch = process.stdout.readline().strip()
        assert self.launch, process.stderr.read()
        address = urlsplit(self.launch)
        self.port, self.site, self.token = address.port, f"http://{address.netloc}", address.query.partition("=")[2]
        self.cookie = ""
        self.cookie = self.ask(f"/?token={self.token}").headers["Set-Cookie"].partition(";")[0]

    def ask(self, address, form=None, **headers):
        """As the user's own browser, but for the headers that are given."""
        headers = {"Cookie": self.cookie} | {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            body = None if form is None else urlencode(form, doseq=True)
            connection.request("GET" if form is None else "POST", address, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(.+?)"', self.ask("/settings/imports").text)[1]

    def indexed(self, address="/conversations"):
        """On a busy machine, a page may be served before the index has caught up."""
        while (answer := self.ask(address)).status == 503 or "index is catching up" in answer.text:
            pass
        return answer


@contextmanager
def running(home, *arguments, env=None, through=()):
    command = [*through, *HANSARD, "app", *map(str, arguments or ["--no-browser"])]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=home.env() | (env or {}), **pipes) as process:
        try:
            yield App(home, process)
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


def run(home, *arguments):
    """For fixtures that outlive a test, and so cannot use `hansard`."""
    subprocess.run([*HANSARD, *map(str, arguments)], env=home.env(), check=True, capture_output=True)
