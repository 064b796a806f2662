"""Reads a view's or a form's source for what its attributes do not tell, without running it."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

from .effects import calls_on_get, is_sending

_WRITERS = ("post", "put", "patch", "delete", "create", "update", "partial_update", "destroy")
_FRAMEWORKS = ("django", "rest_framework", "builtins")
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef


class Source:
    """The code of one function. It is empty if that cannot be found."""

    def __init__(self, function: Any, owner: type | None = None) -> None:
        self._function = inspect.unwrap(function)
        self._owner = owner or _bound_class(function)
        code = getattr(self._function, "__code__", None)
        self._self = code.co_varnames[0] if self._owner and code and code.co_argcount else ""
        try:
            self._nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(self._function)))))
        except (OSError, TypeError, SyntaxError):
            self._nodes = []

    def with_helpers(self, depth: int = 3) -> Iterator["Source"]:
        """Yields this, and the functions to which it hands `request`."""
        yield self
        for call in (node for node in self._nodes if depth and isinstance(node, ast.Call)):
            is_given = any(isinstance(each, ast.Name) and each.id == "request" for each in call.args)
            if is_given and inspect.isfunction(helper := self._value(call.func)):
                yield from self._helper(call, helper).with_helpers(depth - 1)

    def sends_on_get(self, depth: int = 3) -> bool:
        """Tells whether a GET may reach a call that sends mail or starts a task, here or in a helper."""
        function = next((each for each in self._nodes if isinstance(each, _FUNCTIONS)), None)
        for call in calls_on_get(function.body if function else []):
            helper = self._value(call.func)
            is_sites = (
                inspect.isfunction(helper) and str(helper.__module__).partition(".")[0] not in _FRAMEWORKS
            )
            if is_sending(call) or (
                depth and is_sites and self._helper(call, helper).sends_on_get(depth - 1)
            ):
                return True
        return False

    def template_names(self) -> list[str]:
        texts = (node.value for node in self._nodes if isinstance(node, ast.Constant))
        return [each for each in texts if isinstance(each, str) and each.endswith(".html")]

    def reads(self, attribute: str) -> bool:
        return any(isinstance(node, ast.Attribute) and node.attr == attribute for node in self._nodes)

    def mentions(self, word: str) -> bool:
        """Tells whether it has a word as an attribute, a variable, a keyword or a string."""
        return any(
            word == getattr(node, part, None)
            for node in self._nodes
            for part in ("attr", "id", "arg", "value")
        )

    def sets_true(self, keyword: str) -> bool:
        """Tells whether it has `keyword=True` in a call, or `x["keyword"] = True`."""
        spelled = (ast.unparse(node) for node in self._nodes if isinstance(node, ast.keyword | ast.Assign))
        return any(each == f"{keyword}=True" or each.endswith(f"[{keyword!r}] = True") for each in spelled)

    def calls_own(self, *names: str) -> bool:
        """Tells whether it calls one of these methods on `self` or `super()`."""
        called = (node.func for node in self._nodes if isinstance(node, ast.Call))
        methods = (each for each in called if isinstance(each, ast.Attribute) and each.attr in names)
        return any(ast.unparse(each.value).partition("(")[0] in (self._self, "super") for each in methods)

    def tests(self, attribute: str) -> bool:
        """Tells whether it branches on an attribute, as in `if request.POST:` or `request.POST or None`."""
        tested = [node.test for node in self._nodes if isinstance(node, ast.If | ast.IfExp)]
        tested += [node.values[0] for node in self._nodes if isinstance(node, ast.BoolOp)]
        return any(_is_attribute(node, attribute) for node in tested)

    def passes_whole(self, attribute: str) -> bool:
        """Tells whether it uses an attribute itself, such as `request.GET`, and not only items of it."""
        parts = {id(node.value) for node in self._nodes if isinstance(node, ast.Attribute | ast.Subscript)}
        return any(_is_attribute(node, attribute) and id(node) not in parts for node in self._nodes)

    def keys(self, attribute: str, context: type[ast.expr_context]) -> list[str]:
        """Lists each `key` in `x.attribute["key"]` that is read (`ast.Load`) or assigned (`ast.Store`)."""
        return [
            str(node.slice.value)
            for node in self._nodes
            if isinstance(node, ast.Subscript) and isinstance(node.ctx, context)
            if _is_attribute(node.value, attribute) and isinstance(node.slice, ast.Constant)
        ]

    def classes_given(self, attribute: str) -> list[type]:
        """Lists the classes that it calls with an attribute, as in `OrderForm(request.POST)`."""
        found = []
        for call in (node for node in self._nodes if isinstance(node, ast.Call)):
            arguments = (inner for each in (*call.args, *call.keywords) for inner in ast.walk(each))
            if any(_is_attribute(node, attribute) for node in arguments):
                found.append(self._value(call.func))
        return list(dict.fromkeys(filter(inspect.isclass, found)))

    def view_classes(self) -> list[type]:
        """Lists the classes whose `as_view` it calls."""
        found = (
            node.value for node in self._nodes if isinstance(node, ast.Attribute) and node.attr == "as_view"
        )
        return [each for each in map(self._value, found) if inspect.isclass(each)]

    def _helper(self, call: ast.Call, helper: Any) -> "Source":
        return Source(helper, self._owner if ast.unparse(call.func).startswith(f"{self._self}.") else None)

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return self._owner if node.id == self._self else self._function.__globals__.get(node.id)
        if isinstance(node, ast.Attribute):  # statically, since a lazy object would be set up by a look
            return inspect.getattr_static(self._value(node.value), node.attr, None)
        return None


def own_methods(cls: type, *names: str) -> Iterator[Source]:
    """Yields a class's methods of these names, or all, along its ancestry. Frameworks' own are left out."""
    for ancestor in cls.__mro__:
        if ancestor.__module__.partition(".")[0] not in _FRAMEWORKS:
            for name, method in vars(ancestor).items():
                if (name in names or not names) and inspect.isfunction(method):
                    yield Source(method, cls)


def get_may_write(cls: type, get: str = "get") -> bool:
    """Tells whether a view's GET handler is, or calls, one of its handlers for a change."""
    writers = [getattr(cls, name) for name in _WRITERS if hasattr(cls, name)]
    return getattr(cls, get, None) in writers or any(
        each.calls_own(*_WRITERS) for each in own_methods(cls, get)
    )


def _bound_class(function: Any) -> type | None:
    """Returns the class of the object whose method is behind any decorators."""
    method = inspect.unwrap(function, stop=inspect.ismethod)
    return type(method.__self__) if inspect.ismethod(method) else None


def _is_attribute(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == name
