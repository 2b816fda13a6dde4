import json
from pathlib import Path

from tests.agents.rig.driver import ARCH, KEY, Driver
from tests.agents.rig.install import Npm
from tests.agents.rig.model.server import URL
from tests.agents.rig.seal import INSTALLED

MODEL = "custom:mock-1"


class Agent(Driver):
    package = Npm(f"@factory/cli-linux-{ARCH}", "0.215.0", "more/factory-droid")
    command = "droid"
    program = (f"{INSTALLED}/{package.folder}/node_modules/{package.name}/bin/droid",)
    id_pattern = r'"session_id":"([^"]+)"'

    def environment(self):
        return {"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"}

    def arguments(self, prompt, conversation):
        assert conversation is None, "it resumes only for someone who is signed in to Factory"
        return ["exec", "--output-format", "json", "--auto", "high", "--model", MODEL, prompt]

    def raw(self, *args):
        # It reads its model only from the home.
        model = {"model": "mock-1", "id": MODEL, "baseUrl": f"{URL}/v1", "provider": "generic-chat-completion-api"}
        settings = Path.home() / ".factory/settings.json"
        settings.parent.mkdir(exist_ok=True)
        settings.write_text(json.dumps({"customModels": [model | {"apiKey": KEY}]}))
        return super().raw(*args)
