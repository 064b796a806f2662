"""Reads a function or a class in a form that comments, layout and Python's version do not alter."""

import ast
import inspect
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)


class SourceCode:
    """The code of a function or a top-level class, with whatever it uses from the same file."""

    def __init__(self, target: Any) -> None:
        """Reads the file at once, because a deploy may replace it while this process still runs."""
        target = inspect.unwrap(target.func if isinstance(target, partial) else target)
        self._name = getattr(target, "__name__", type(target).__name__)
        if code := getattr(target, "__code__", None):
            path, self._line = code.co_filename, code.co_firstlineno
        else:
            module = sys.modules.get(getattr(target, "__module__", ""))
            path, self._line = getattr(module, "__file__", None) or "", None
        linecache.checkcache(path)
        self._lines = linecache.getlines(path)

    @cached_property
    def outline(self) -> list[Any]:
        """The code as nested lists. It is empty if there is no source to read."""
        try:
            module = ast.parse("".join(self._lines))
        except SyntaxError:
            return []
        defined = defaultdict(list)
        for statement in module.body:
            for name in _names_bound_by(statement):
                defined[name].append(statement)
        own: list[ast.AST] = [*defined[self._name]]
        if self._line is not None:
            own = [node for node in ast.walk(module) if _function_start(node) == self._line]
        used: dict[str, list[ast.stmt]] = {}
        waiting = list(own)
        while waiting:
            for name in _names_in(waiting.pop()):
                if name not in used and defined.get(name):
                    used[name] = defined[name]
                    waiting += used[name]
        return [_outline(node) for nodes in (own, *map(used.get, sorted(used))) for node in nodes or ()]


def _function_start(node: ast.AST) -> int | None:
    if isinstance(node, _FUNCTIONS):
        return min(each.lineno for each in (node, *node.decorator_list))
    return node.lineno if isinstance(node, ast.Lambda) else None


def _names_bound_by(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, _DEFINITIONS):
        yield statement.name
    elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            yield from _names_in(target)


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.AST | list):
        for part in node if isinstance(node, list) else _fields(node).values():
            yield from _names_in(part)


def _outline(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        return [type(node).__name__, {name: _outline(part) for name, part in _fields(node).items()}]
    return [_outline(part) for part in node] if isinstance(node, list) else node


def _fields(node: ast.AST) -> dict[str, Any]:
    """Leaves out docstrings, `@tool(...)`, and the empty parts in which versions of Python differ."""
    fields = dict(ast.iter_fields(node))
    if isinstance(node, _DEFINITIONS):
        fields["body"] = node.body[ast.get_docstring(node) is not None :]
        fields["decorator_list"] = [each for each in node.decorator_list if not _declares_a_tool(each)]
    elif isinstance(node, ast.JoinedStr):
        fields["values"] = [each for each in node.values if getattr(each, "value", None) != ""]
    return {name: part for name, part in fields.items() if part not in (None, [])}


def _declares_a_tool(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return ast.unparse(called).rpartition(".")[2] == "tool"
