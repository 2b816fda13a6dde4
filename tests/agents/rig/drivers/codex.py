from tests.agents.rig.driver import KEY, MODULES, Driver, run
from tests.agents.rig.install import Npm
from tests.agents.rig.model.server import URL

SETTINGS = (
    f'openai_base_url="{URL}/v1"',
    'model="gpt-5.5"',
    'sandbox_mode="danger-full-access"',
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "features.plugins=false",
    "features.daemon_auto_start=false",
)


class Agent(Driver):
    package = Npm("@openai/codex", "0.177.3")
    command = "codex"
    program = (f"{MODULES}/.bin/codex", *(word for setting in SETTINGS for word in ("-c", setting)))
    id_pattern = r'"thread_id":"([^"]+)"'

    def environment(self):
        return {"CODEX_API_KEY": KEY, "OPENAI_API_KEY": KEY}

    def dialogs(self):
        return {"Use existing model": ["Down", "Enter"], "Trust and continue": ["Enter"]}

    def arguments(self, prompt, conversation):
        return ["exec", "--json", "--skip-git-repo-check", *(["resume", conversation] if conversation else []), prompt]

    def list(self):
        return self.tui(["wait:Resume a previous session", "sleep:2"], ["resume", "--include-non-interactive"])

    def tui_of(self, argv, steps):
        if self.raw("login", "status").returncode:  # the interactive mode ignores CODEX_API_KEY
            run([self.command, "login", "--with-api-key"], stdin=KEY)
        return super().tui_of(argv, steps)
