import json
import os
import uuid
from pathlib import Path

from tests.agents.rig.driver import KEY, Driver
from tests.agents.rig.install import Npm
from tests.agents.rig.model.server import URL
from tests.agents.rig.seal import INSTALLED


class Agent(Driver):
    package = Npm("openclaw", "2026.9.6", "more/openclaw", node="24")
    command = "openclaw"
    program = (
        f"{INSTALLED}/{package.folder}/node/bin/node",
        f"{INSTALLED}/{package.folder}/node_modules/openclaw/openclaw.mjs",
    )

    def arguments(self, prompt, conversation):
        return ["agent", "--local", "--json", "--session-id", conversation, "--message", prompt]

    def new(self, prompt):
        return self.resume(str(uuid.uuid4()), prompt)

    def raw(self, *args):
        # It reads its model and its working folder only from the home.
        provider = {"baseUrl": f"{URL}/v1", "apiKey": KEY, "api": "openai-completions"}
        agent = {"model": {"primary": "mock/mock-1"}, "workspace": os.getcwd(), "skipBootstrap": True}
        models = {"providers": {"mock": provider | {"models": [{"id": "mock-1", "name": "Mock"}]}}}
        settings = Path.home() / ".openclaw/openclaw.json"
        settings.parent.mkdir(exist_ok=True)
        settings.write_text(json.dumps({"models": models, "agents": {"defaults": agent}}))
        return super().raw(*args)

    def list(self):
        return self.raw("sessions", "--json")
