"""Finds, in a view's source, mail and tasks that a GET might set off. No rollback can take those back."""

import ast
from collections.abc import Iterator
from contextlib import suppress

_SENDERS = {
    *("send_mail", "send_mass_mail", "mail_admins", "mail_managers", "email_user", "send_messages"),
    *("delay", "apply_async", "enqueue", "defer", "async_task"),
}


def is_sending(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    # A message's `send` takes nothing but `fail_silently`, unlike a signal's or a socket's.
    is_message = not call.args and all(each.arg == "fail_silently" for each in call.keywords)
    return name in _SENDERS or (name == "send" and is_message)


def calls_on_get(body: list[ast.stmt]) -> Iterator[ast.Call]:
    """Yields the calls in these statements, but for those that only a POST can reach."""
    for statement in body:
        if not isinstance(statement, ast.If | ast.With | ast.Try):
            yield from (node for node in ast.walk(statement) if isinstance(node, ast.Call))
            continue
        holds = _on_get(statement.test) if isinstance(statement, ast.If) else None
        if holds is not False:
            yield from calls_on_get(statement.body)
        if holds is not True:
            yield from calls_on_get([*getattr(statement, "orelse", ()), *getattr(statement, "finalbody", ())])
        if holds and isinstance(statement.body[-1], ast.Return | ast.Raise):
            return


def _on_get(test: ast.expr) -> bool | None:
    """Returns what a condition comes to for a GET, or None if the method does not settle it."""
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return None if (holds := _on_get(inner)) is None else not holds
        case ast.BoolOp(operator, parts):
            decisive, values = isinstance(operator, ast.Or), set(map(_on_get, parts))
            return decisive if decisive in values else None if None in values else not decisive
        case ast.Attribute(attr="POST") | ast.Call(ast.Attribute(attr="is_valid")):
            return False
        case ast.Call(ast.Attribute(ast.Attribute(attr="POST"), "get"), [_]):
            return False
        case ast.Compare(_, [ast.In()], [ast.Attribute(attr="POST")]):
            return False
        case ast.Compare(ast.Attribute(attr="method"), [operator], [other]):
            with suppress(ValueError, TypeError):
                return ("GET" in ast.literal_eval(other)) == isinstance(operator, ast.Eq | ast.In)
    return None
