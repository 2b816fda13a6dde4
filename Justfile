set positional-arguments

bin := if os_family() == "windows" { ".venv/Scripts" } else { ".venv/bin" }
python := if os_family() == "windows" { "python" } else { "python3" }

# List the recipes
default:
    @just --list --unsorted

# Run the tests; arguments go to pytest
test *arguments:
    {{python}} scripts/test.py "$@"

# Check style, types and the direction of imports
lint: _environment
    {{bin}}/ruff check .
    {{bin}}/ruff format --check .
    {{bin}}/mypy --platform linux
    {{bin}}/mypy --platform darwin --cache-dir .mypy_cache/darwin
    {{bin}}/mypy --platform win32 --cache-dir .mypy_cache/win32
    {{bin}}/lint-imports

# Format the code, and fix what ruff can
format: _environment
    {{bin}}/ruff check --fix .
    {{bin}}/ruff format .

# Show Hansard at work on a synthetic home
demo: _environment
    @{{bin}}/python -m fixtures.demo

# Measure it beside restic and borg; `just bench --help` lists the scenarios
bench *arguments: _environment
    {{bin}}/python -m bench "$@"

# Install the real agents and try Hansard on them, sealed (Linux)
test-agents *arguments: _environment
    {{bin}}/python -m pytest -m agents tests/agents "$@"

# Run the tests on Windows' Python and git, under Wine (Debian 12); arguments go to pytest
test-windows *arguments:
    scripts/wine.sh "$@"

# Write the generated parts of the docs again
docs: _environment
    {{bin}}/python -m scripts.docs

_environment:
    @test -e {{bin}}/ruff -o -e {{bin}}/ruff.exe || ({{python}} -m venv .venv && {{bin}}/python -m pip install --quiet --editable '.[dev]')
