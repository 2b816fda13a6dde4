"""No modules of the product import each other in a circle. Imports inside functions do not count."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

TOP = Path(__file__).parent.parent
MODULES = {
    ".".join(path.relative_to(TOP).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("backup", "hansard", "memory", "restore")
    for path in (TOP / package).rglob("*.py")
}


def imported(node, package):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            submodule = f"{origin}.{alias.name}"
            yield submodule if submodule in MODULES else origin
    elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from imported(child, package)


def test_no_modules_import_each_other_in_a_cycle():
    graph = {
        name: set(imported(ast.parse(path.read_bytes()), ".".join(path.parent.relative_to(TOP).parts)))
        for name, path in MODULES.items()
    }
    assert "backup.agents.extractors" in graph["backup.agents.declaration"]
    TopologicalSorter(graph).prepare()  # raises a CycleError that lists the modules
