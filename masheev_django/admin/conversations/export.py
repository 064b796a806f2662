"""Collects one visitor's data, and exports it as JSON or CSV."""

import csv
import io
import json
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property, reduce
from operator import or_
from typing import Any
from urllib.parse import quote
from zipfile import ZipFile

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from ...models import (
    Approval,
    Attachment,
    AttachmentChunk,
    Contact,
    Conversation,
    Inbox,
    Message,
    Session,
    ToolCall,
)
from ..shared.attachments import name_for_staff
from ..shared.formatting import visitor_name
from ..shared.scope import in_scope

_CONVERSATION = ("id", "inbox__slug", "title", "context", "created_at", "updated_at")
_MESSAGE = ("id", "role", "content", "state", "replaced", "rating", "rating_comment", "created_at")
# What the visitor was shown. The passage is the site's own text, which may since have been withdrawn.
_SOURCE = ("number", "title", "url")
_CALL = ("id", "name", "arguments", "state", "result", "late_result", "created_at")
_APPROVAL = (
    *("id", "inbox__slug", "conversation", "tool_name", "sentence", "arguments", "approver"),
    *("state", "reason", "outcome", "created_at", "decided_at"),
)
_CONTACT = ("email", "name", "verified_at", "created_at")
_ATTACHMENT = ("id", "inbox__slug", "conversation", "name", "media_type", "size", "created_at")
_SESSION = ("inbox__slug", "visit", "context", "page_instructions", "created_at", "expires_at")
_COLUMNS = ("inbox", "conversation", "time", "kind", "text", "arguments", "state", "result")
_FORMULA = re.compile(r"""\A(?=[ "]*[=+\-@＝＋－＠]|\s)""")
_OTHER_SEPARATOR = re.compile(r"[;\t\r\n]")


class VisitorData:
    """One visitor's conversations, approvals and sessions in the operator's inboxes."""

    def __init__(self, request: HttpRequest, visitor: str) -> None:
        self.visitor = visitor
        self.conversations = in_scope(request, Conversation.objects.filter(visitor=visitor))
        self.approvals = in_scope(request, Approval.objects.filter(visitor=visitor))
        self.sessions = in_scope(request, Session.objects.filter(visitor=visitor))
        self.attachments = in_scope(request, Attachment.objects.filter(visitor=visitor))
        self._kinds: tuple[QuerySet[Any], ...] = (self.conversations, self.approvals, self.sessions)

    @cached_property
    def inboxes(self) -> list[Inbox]:
        with_data = (Q(pk__in=rows.values("inbox")) for rows in (*self._kinds, self.attachments))
        return list(Inbox.objects.filter(reduce(or_, with_data)))

    @cached_property
    def name(self) -> str:
        any_row = (row for rows in self._kinds for row in rows.select_related("user")[:1])
        return next(map(visitor_name, any_row), self.visitor)

    def as_json(self) -> str:
        return _json(self._read(), indent=2)

    def as_zip(self) -> bytes:
        """Holds the JSON, and each file in a folder that is named for its id."""
        with ZipFile(out := io.BytesIO(), "w") as archive:
            archive.writestr("data.json", self.as_json())
            for file in self.attachments.defer("text"):
                with suppress(AttachmentChunk.DoesNotExist):  # its upload has not ended
                    archive.writestr(f"attachments/{file.pk}/{name_for_staff(file)}", file.read())
        return out.getvalue()

    def as_csv(self) -> str:
        """Writes a row for each message and all that goes with it, after the BOM that Excel needs."""
        visitor_data, rows = self._read(), []
        for conversation in visitor_data["conversations"]:
            where = (conversation["inbox"], conversation["id"])
            if contact := conversation["contact"]:
                address = f"{contact['name']} <{contact['email']}>".strip()
                rows.append((*where, contact["created_at"], "contact", address, "", "", ""))
            for message in conversation["messages"]:
                said = (message["created_at"], message["role"], message["content"], "", message["state"], "")
                rows.append((*where, *said))
                if comment := message["rating_comment"]:
                    rows.append((*where, message["created_at"], "rating", comment, "", message["rating"], ""))
                if page := message["page"]:
                    context = _json(page.get("context"))
                    rows.append(
                        (*where, message["created_at"], "page", page["title"], context, "", page["url"])
                    )
                for file in message["attachments"]:
                    rows.append(
                        (*where, message["created_at"], "attachment", file["name"], "", "", file["id"])
                    )
                for source in message["sources"]:
                    cited = f"[{source['number']}] {source['title']}"
                    rows.append((*where, message["created_at"], "source", cited, "", "", source["url"]))
                for call in message["calls"]:
                    asked = (call["created_at"], "call", call["name"], _json(call["arguments"]))
                    outcome = ToolCall(state=call["state"], late_result=call["late_result"]).outcome
                    rows.append((*where, *asked, outcome, _json(call["late_result"] or call["result"])))
        for approval in visitor_data["approvals"]:
            where = (approval["inbox"], approval["conversation"] or "")
            text = approval["sentence"] or approval["tool_name"]
            asked = (approval["created_at"], "approval", text, _json(approval["arguments"]))
            rows.append((*where, *asked, approval["state"], ""))
            if approval["reason"]:
                rows.append((*where, approval["decided_at"], "reason", approval["reason"], "", "", ""))
        out = io.StringIO()
        csv.writer(out, quoting=csv.QUOTE_ALL).writerows(map(_cells, [_COLUMNS, *rows]))
        return "\ufeff" + out.getvalue()

    def _read(self) -> dict[str, Any]:
        own = {"conversation__in": self.conversations}
        calls, messages = defaultdict(list), defaultdict(list)
        for call in ToolCall.objects.filter(**own).values("message", *_CALL):
            calls[call.pop("message")].append(call)
        for message in Message.objects.filter(**own).values("conversation", "extra_parts", *_MESSAGE):
            parts = message.pop("extra_parts") or ()
            message["page"] = next((part for part in parts if part["type"] == "page"), None)
            files = (part for part in parts if part["type"] == "file")
            message["attachments"] = [{"id": part["id"], "name": part["name"]} for part in files]
            cited = (part for part in parts if part["type"] == "source")
            message["sources"] = [{name: part[name] for name in _SOURCE} for part in cited]
            messages[message.pop("conversation")].append({**message, "calls": calls[message["id"]]})
        left = Contact.objects.filter(**own).values("conversation", *_CONTACT)
        contacts = {contact.pop("conversation"): contact for contact in left}
        conversations = _values(self.conversations, _CONVERSATION)
        return {
            "visitor": self.visitor,
            "conversations": [
                {**row, "contact": contacts.get(row["id"]), "messages": messages[row["id"]]}
                for row in conversations
            ],
            "approvals": _values(self.approvals, _APPROVAL),
            "attachments": _values(self.attachments, _ATTACHMENT),
            "sessions": _values(self.sessions, _SESSION),
        }


def _cells(row: tuple[Any, ...]) -> list[str]:
    """Makes a row in which no spreadsheet finds a formula.

    One that splits on semicolons or tabs honours only the first cell's quotes. So the text goes first,
    and the other cells, which are JSON, links or our own words, spell those characters another way.
    """
    others = [str(cell) for cell in row]
    text = others.pop(_COLUMNS.index("text"))
    return [_FORMULA.sub("'", cell) for cell in (text, *map(_without_separators, others))]


def _without_separators(cell: str) -> str:
    if cell.startswith(("{", "[")):
        return cell.replace(";", r"\u003b")
    return _OTHER_SEPARATOR.sub(lambda match: quote(match[0]), cell)


def _values(rows: QuerySet[Any], fields: tuple[str, ...]) -> list[dict[str, Any]]:
    names = [field.removesuffix("__slug") for field in fields]
    return [dict(zip(names, row, strict=True)) for row in rows.order_by("created_at").values_list(*fields)]


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, cls=DjangoJSONEncoder, ensure_ascii=False, indent=indent)
