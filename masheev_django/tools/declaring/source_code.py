"""Reads a function or a class in a form that comments, layout and Python's version do not alter."""

import ast
import inspect
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from functools import cached_property, partial
from types import FrameType
from typing import Any, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_BRANCHES = ("body", "handlers", "cases", "orelse", "finalbody")


class SourceCode:
    """A function or a class, the statements that made it a tool, and what those use in their file.

    It holds source and never values, which could differ from one process to the next.
    """

    def __init__(self, target: Any, declared_in: FrameType | None = None) -> None:
        """Reads the files at once, because a deploy may replace them while this process still runs."""
        function = inspect.unwrap(target.func if isinstance(target, partial) else target)
        owner = getattr(function, "__self__", function)
        if code := getattr(function, "__code__", None):
            path, namespace = code.co_filename, getattr(function, "__globals__", {})
        else:
            namespace = getattr(sys.modules.get(getattr(function, "__module__", "")), "__dict__", {})
            path = namespace.get("__file__") or ""
        own = _File(path)
        own.names = {name for name, value in namespace.copy().items() if value is target or value is owner}
        if code:
            own.lines.add(code.co_firstlineno)
        if not inspect.isfunction(owner):
            own.names.update((owner if isinstance(owner, type) else type(owner)).__qualname__.split("."))
        self._files = {path: own}
        if declared_in and declared_in.f_code.co_filename != path:
            self._files[declared_in.f_code.co_filename] = _File(declared_in.f_code.co_filename)
        # Callers in other files are left out: a server and a shell come here by different ways.
        frame = declared_in
        while frame and (file := self._files.get(frame.f_code.co_filename)):
            file.lines.add(frame.f_lineno)
            frame = None if frame.f_code.co_name == "<module>" else frame.f_back

    @cached_property
    def outline(self) -> list[Any]:
        """The code as nested lists. It is empty if there is no source to read."""
        return [part for file in self._files.values() for part in file.outline()]


class _Statement(NamedTuple):
    node: Any
    conditions: tuple[Any, ...]  # the head and the branch of each `if`, `try` or loop that it is under


class _File:
    """A file's text, with the lines and the names in it that a tool starts from."""

    def __init__(self, path: str) -> None:
        linecache.checkcache(path)
        self._text = linecache.getlines(path)
        self.lines: set[int] = set()
        self.names: set[str] = set()

    def outline(self) -> list[Any]:
        try:
            module = ast.parse("".join(self._text))
        except SyntaxError:
            return []
        defined: defaultdict[str, list[_Statement]] = defaultdict(list)
        own = list(self._read_scope(module, defined))
        used: set[str] = set()
        waiting = {"*", *self.names, *_names_in(own)}
        while waiting:
            used.add(name := waiting.pop())
            waiting |= set(_names_in(defined[name])) - used
        return [
            _outline(each) for found in (own, *(defined[name] for name in sorted(used))) for each in found
        ]

    def _read_scope(self, scope: Any, defined: dict[str, list[_Statement]]) -> Iterator[_Statement]:
        """Files a scope's statements under the names that they set, and yields those at the tool's lines."""
        statements = list(_statements(scope.body))
        for statement in statements:
            node = statement.node
            lines = [line for line in self.lines if _first_line(node) <= line <= node.end_lineno]
            if isinstance(node, _DEFINITIONS) and any(
                line >= _first_line(node.body[0]) > node.lineno for line in lines
            ):
                yield from self._read_scope(node, defined)
                if isinstance(node, _FUNCTIONS):  # a factory, whose other tools are unrelated
                    yield (statement := statement._replace(node=_head(node)))
            elif lines or isinstance(node, ast.Return):
                _drop_tool_options(node)
                yield statement
            for name in _names_set_by(node):
                defined[name].append(statement)
            if isinstance(node, _FUNCTIONS):
                for name in (
                    n for each in ast.walk(node) if isinstance(each, ast.Global) for n in each.names
                ):
                    defined[name] += [statement, *(s for s in statements if _called(s.node) == node.name)]


def _statements(body: list[Any], conditions: tuple[Any, ...] = ()) -> Iterator[_Statement]:
    """Takes blocks and imports apart, so that a name does not bring its neighbours along."""
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy(node)
                single.names = [alias]
                yield _Statement(single, conditions)
        elif isinstance(node, _DEFINITIONS) or not any(hasattr(node, branch) for branch in _BRANCHES):
            yield _Statement(node, conditions)
        else:
            head = _head(node)
            head.lineno = head.end_lineno = 0  # the tool's lines are in its branches
            yield _Statement(head, conditions)
            for branch in _BRANCHES:
                yield from _statements(getattr(node, branch, []), (*conditions, head, branch))


def _head(node: Any) -> Any:
    head = copy(node)
    vars(head).update({branch: [] for branch in _BRANCHES if hasattr(node, branch)})
    return head


def _first_line(node: Any) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def _called(node: ast.AST) -> str:
    """What a statement such as `RATES.update(...)` calls."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func)
    return ""


def _names_set_by(node: Any) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        yield from _names_in(node)
    elif isinstance(node, ast.MatchAs) and node.name:
        yield node.name
    elif not isinstance(node, ast.comprehension):
        changed, dot, method = _called(node).partition(".")
        if dot and changed.isidentifier() and method.partition("(")[0] != "tool":
            yield changed
        for part in ast.iter_child_nodes(node):
            yield from _names_set_by(part)


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, list | tuple):
        for part in node:
            yield from _names_in(part)
    elif isinstance(node, ast.AST):
        fields = _fields(node)
        if isinstance(node, _FUNCTIONS):
            parameters = {each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)}
            yield from set(_names_in(fields.pop("body", []))) - parameters
        yield from _names_in([*fields.values()])


def _drop_tool_options(statement: ast.AST) -> None:
    """Treats `tool(...)(function)` as the decorator is treated."""
    if not isinstance(statement, _DEFINITIONS):
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and _declares_a_tool(node):
                node.keywords = []


def _outline(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        return [type(node).__name__, {name: _outline(part) for name, part in _fields(node).items()}]
    return [_outline(part) for part in node] if isinstance(node, list | tuple) else node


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
