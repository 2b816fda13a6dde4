"""Install Hansard from this checkout into an environment of its own, then run it with any arguments given.

Needs only Python 3.11+ and git. Run it again to upgrade. `--meaning`, as the first argument, adds search by meaning.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path.home() / ".local/lib/hansard"
COMMANDS = Path.home() / ".local/bin"


def prepare(environment: Path, *requirement: str) -> Path:
    """Make a virtual environment that holds the requirement. Returns its folder of programs."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Hansard needs Python 3.11 or newer.")
    programs = environment / ("Scripts" if os.name == "nt" else "bin")
    if not shutil.which("pip", path=programs):
        venv.create(environment, with_pip=True, symlinks=os.name != "nt")
    pip = [str(programs / "python"), "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "install", *requirement], cwd=CHECKOUT):
        sys.exit("pip could not install Hansard. Its message is above.")
    return programs


def main() -> int:
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    requirement, arguments = (".[meaning]", sys.argv[2:]) if sys.argv[1:2] == ["--meaning"] else (".", sys.argv[1:])
    program = prepare(ENVIRONMENT, requirement) / ("hansard.exe" if os.name == "nt" else "hansard")
    command = COMMANDS / program.name
    COMMANDS.mkdir(parents=True, exist_ok=True)
    if os.name == "nt":
        shutil.copy(program, command)
    elif not os.path.lexists(command):
        command.symlink_to(program)
    elif command.resolve() != program.resolve():
        print(f"{command} is another program, and was left alone. This one is {program}.", file=sys.stderr)
    if not shutil.which("hansard"):
        print(f"Add {COMMANDS} to PATH to run `hansard` by name.", file=sys.stderr)
    return subprocess.call([program, *arguments]) if arguments else 0


if __name__ == "__main__":
    sys.exit(main())
