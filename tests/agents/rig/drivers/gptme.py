import os
from pathlib import Path

from tests.agents.rig.driver import KEY, Driver, run
from tests.agents.rig.install import Pip
from tests.agents.rig.model.server import URL
from tests.agents.rig.seal import INSTALLED


class Agent(Driver):
    package = Pip("gptme", "0.35.1", "more/gptme")
    command = "gptme"
    program = (f"{INSTALLED}/{package.folder}/bin/python", f"{INSTALLED}/{package.folder}/bin/gptme")

    def environment(self):
        return {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": KEY, "MODEL": "local/mock-1"}

    def arguments(self, prompt, conversation):
        resume = ["--name", conversation] if conversation else []
        return ["--non-interactive", "--tool-format", "tool", "--tools", "shell,save", *resume, prompt]

    def find_id(self, done):
        logs = Path.home().glob(".local/share/gptme/logs/*/conversation.jsonl")
        return max(logs, key=os.path.getmtime).parent.name

    def list(self):
        return run([self.program[0], f"{self.program[1]}-util", "chats", "list"])
