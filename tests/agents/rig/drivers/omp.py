import json
from pathlib import Path

from tests.agents.rig.driver import ARCH, KEY, Driver
from tests.agents.rig.install import Npm
from tests.agents.rig.model.server import URL
from tests.agents.rig.seal import INSTALLED

BUN = f"@oven/bun-linux-{'aarch64' if ARCH == 'arm64' else ARCH}"


class Agent(Driver):
    package = Npm("@oh-my-pi/pi-coding-agent", "18.2.3", "more/omp", beside=(f"{BUN}@1.5.0",))
    command = "omp"
    program = tuple(f"{INSTALLED}/more/omp/node_modules/{path}" for path in (f"{BUN}/bin/bun", ".bin/omp"))
    id_pattern = r'"type":"session".*?"id":"([^"]+)"'

    def arguments(self, prompt, conversation):
        resume = ["--resume", conversation] if conversation else []
        return ["--model", "mock/mock-1", "--mode", "json", "--no-title", "-p", *resume, prompt]

    def raw(self, *args):
        self._configure()
        return super().raw(*args)

    def list(self):
        self._configure()
        return self.tui(["wait:Resume Session|No sessions", "sleep:2"], ["--resume"])

    def _configure(self):
        """It reads its model only from the home."""
        provider = {"baseUrl": f"{URL}/v1", "apiKey": KEY, "api": "openai-completions", "models": [{"id": "mock-1"}]}
        settings = Path.home() / ".omp/agent/models.yml"
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(json.dumps({"providers": {"mock": provider}}))
