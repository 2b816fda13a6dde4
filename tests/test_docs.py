"""The manual says what the product does."""

import re
import shlex
import subprocess

import pytest

from backup.status.findings import FindingKind
from fixtures.home import Home
from scripts.docs import DOCS, command_reference, every_command, examples_of
from tests.support import MEMORY, TRANSCRIPT, lines, needs, posix_only

PAGES = sorted([DOCS.parent / "README.md", *DOCS.rglob("*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def typed_commands(text):
    return [line.removeprefix("$ ") for line in text.splitlines() if re.match(r"(\$ )?hansard ", line)]


@posix_only
@needs("zstd")
@pytest.mark.parametrize("path", [TRANSCRIPT, MEMORY])
def test_the_recipe_for_recovery_with_git_and_zstd_works(home, hansard, tmp_path, path):
    home.write(".gitconfig", "[core]\nautocrlf = true\n")
    for text in (lines(5), lines(3, seed=1), lines(3, seed=1) + b'{"torn'):
        home.write(path, text)
        hansard("backup")
    variables = {"STORE": str(hansard.context.store_path), "NAME": path.rpartition("/")[2]}
    (recipe,) = blocks(DOCS / "store-format.md", "sh")
    subprocess.run(["sh", "-ec", recipe], cwd=Home(tmp_path / "desk").path, env=home.env() | variables, check=True)
    assert (tmp_path / "desk/recovered-file").read_bytes() == home.read(path)


def test_the_way_to_get_a_memory_back_works(home, hansard):
    for text in ("first\n", "second\n"):
        home.write(".minimax/memory/user.md", text)
        hansard("backup")
    states = []
    for line in typed_commands("".join(blocks(DOCS / "how-to/get-a-memory-back.md", "console"))):
        hansard(*shlex.split(line)[1:])
        states.append(home.read(".minimax/memory/user.md"))
    assert states[-3:] == [b"second\n", b"first\n", b"second\n"]


def test_the_command_reference_is_current():
    assert (DOCS / "commands.md").read_text(encoding="utf-8") == command_reference(), "run `just docs`"


def test_every_command_has_an_example():
    assert [name for name, command in every_command() if not examples_of(command)] == []


def test_every_command_in_the_manual_exists_with_its_options():
    commands = dict(every_command())
    for page in PAGES:
        quoted = re.findall(r"`(hansard [^`\n]+)`", page.read_text(encoding="utf-8"))
        for line in typed_commands("\n".join([*blocks(page, "(?:sh|console)"), *quoted])):
            words = shlex.split(re.split(r" [|>&#]", line)[0])
            named = [name for name in commands if name.split()[: len(words)] == words[: len(name.split())]]
            if words[1] in ("hook", "--help", "--version", "--install-completion") or words[1:3] == ["schedule", "run"]:
                continue
            assert named, f"{page.name}: {line}"
            known = {flag for one in commands[named[0]].params for flag in (*one.opts, *one.secondary_opts)}
            assert {word for word in words if word.startswith("--")} <= known | {"--help"}, f"{page.name}: {line}"


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    reached = set()
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
            if page.name == "README.md":
                reached.add((page.parent / target).resolve())
    assert set(DOCS.rglob("*.md")) <= reached


def test_every_link_to_a_section_finds_its_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
            headings = re.findall(r"^#+ (.+)", (page.parent / (target or page.name)).read_text(encoding="utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name}: {target}#{anchor}"


def test_every_configuration_in_the_manual_is_accepted(hansard):
    for text in blocks(DOCS / "configuration.md", "toml"):
        hansard.configure(text)
        hansard("backup", "--dry-run")
    assert hansard.context.config.exclude.patterns


def test_the_page_on_health_has_every_kind_of_finding_as_it_is():
    page = (DOCS / "health.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `([a-z-]+)` \| (alarm|warning|notice) \| (yes|no) \|", page, re.M)
    assert sorted(listed) == sorted((kind, kind.severity, "yes" if kind.dismissible else "no") for kind in FindingKind)


def test_the_code_map_has_every_package_and_names_only_what_is_there():
    top, named = DOCS.parent, set()
    page = (DOCS / "code-map.md").read_text(encoding="utf-8")
    for places, starts in re.findall(r"^\| (`.*?`) \|.*\|(.*)\|$", page, re.M):
        paths = [top / place for place in re.findall(r"`(.+?)`", places)]
        named.update(paths, (paths[0] / start for start in re.findall(r"`(.+?)`", starts)))
    assert [path for path in named if not path.exists()] == []
    products = ("backup", "restore", "memory", "hansard")
    assert {file.parent for name in products for file in top.glob(f"{name}/*/__init__.py")} <= named
