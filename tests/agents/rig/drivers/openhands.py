from tests.agents.rig.driver import KEY, Driver
from tests.agents.rig.install import Pip
from tests.agents.rig.model.server import URL
from tests.agents.rig.seal import INSTALLED


class Agent(Driver):
    package = Pip("openhands", "1.16.0", "more/openhands")
    command = "openhands"
    program = (f"{INSTALLED}/{package.folder}/bin/python", f"{INSTALLED}/{package.folder}/bin/openhands")
    id_pattern = r"Conversation ID: ([0-9a-f]{32})"

    def environment(self):
        model = {"LLM_MODEL": "openai/gpt-4o", "LLM_BASE_URL": f"{URL}/v1", "LLM_API_KEY": KEY}
        return model | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENHANDS_SUPPRESS_BANNER": "1"}

    def arguments(self, prompt, conversation):
        resume = ["--resume", conversation] if conversation else []
        return ["--headless", "--override-with-envs", *resume, "--task", prompt]

    def list(self):
        return self.raw("--resume")
