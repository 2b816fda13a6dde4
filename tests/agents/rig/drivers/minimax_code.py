import json
from pathlib import Path

from tests.agents.rig.driver import KEY, Driver
from tests.agents.rig.install import Npm
from tests.agents.rig.model.server import URL
from tests.agents.rig.seal import INSTALLED

# Its own better-sqlite3 needs a package script, where this one ships built. The other drives the screen, and is unused.
OVERRIDES = (("better-sqlite3", "13.2.0"), ("@trycua/cua-driver", "0.37.0"))


class Agent(Driver):
    package = Npm("@minimax-ai/code", "0.8.8", "more/minimax-code", overrides=OVERRIDES)
    command = "mcode"
    program = (f"{INSTALLED}/{package.folder}/node_modules/.bin/mcode",)
    id_pattern = r"(mvs_[0-9a-f]{32})"

    def environment(self):
        return {"MCODE_OFFLINE": "1", "MCODE_MCP_STDIO_DISCOVERY_TIMEOUT_MS": "60000"}

    def arguments(self, prompt, conversation):
        resume = ["--session", conversation] if conversation else []
        return ["exec", "--output-format", "json", "--permission", "full", *resume, prompt]

    def raw(self, *args):
        self._configure()
        return super().raw(*args)

    def list(self):
        self._configure()
        return self.tui([r"wait:\d+ active", "sleep:2"], ["--session"])

    def _configure(self):
        """It reads its model only from the home."""
        options = {"baseURL": f"{URL}/v1", "authMode": "api-key", "apiKey": KEY}
        provider = {"name": "Mock", "kind": "custom", "enabled": True, "api": "openai-completions", "options": options}
        settings = {
            "custom_provider": {"mock": provider | {"models": {"mock-1": {"name": "mock-1", "enabled": True}}}},
            "defaultModel": "custom_provider:mock/mock-1",
        }
        path = Path.home() / ".minimax/config.yaml"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(settings))
