"""The package stays easy to find one's way in."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import masheev_django

PACKAGE = Path(masheev_django.__file__).parent
# Each may import parts of the package in a function, for the reason given.
LATE_IMPORTERS = {
    "apps.py": "Django imports it before models can be",
    "asgi.py": "a project imports it before Django is set up",
    "wsgi.py": "a server's configuration imports it before Django is set up",
    "interop/ag_ui/views.py": "AG-UI's types are slow to import, and most sites never use them",
    "interop/openapi/__main__.py": "it sets Django up first",
    "providers/hosted.py": "aiohttp is slow to import, and management commands need none",
    "tools/views/declaring.py": "importing DRF's views reads settings that may name the site's own modules",
    "providers/pydantic_ai/__init__.py": "`check` must be able to say that pydantic-ai is missing",
}


def test_no_modules_import_each_other_even_for_types():
    graph = grimp.build_graph("masheev_django", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_no_folder_holds_more_than_sixteen_modules():
    folders = {path.parent for path in PACKAGE.rglob("*.py")} - {PACKAGE / "migrations"}
    assert [folder.name for folder in folders if len(list(folder.glob("*.py"))) > 16] == []


def test_no_import_of_our_own_is_hidden_in_a_function():
    late = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text()))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.ImportFrom) and node.level
    }
    assert late <= LATE_IMPORTERS.keys()
