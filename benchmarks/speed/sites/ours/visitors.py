"""Stores COUNT anonymous visitors, each with a session and a conversation, and prints what opens them."""

import json
import sys

import django

django.setup()

from masheev_django.models import Conversation, Session  # noqa: E402
from masheev_django.models.session import hash_secret  # noqa: E402

like = Session.objects.latest("created_at")
sessions, conversations, printed = [], [], []
for number in range(int(sys.argv[1])):
    token = f"{Session.PREFIX}{number}"
    owner = {"inbox_id": like.inbox_id, "visitor": f"anonymous:{number}"}
    sessions.append(
        Session(**owner, token_hash=hash_secret(token), visit=like.visit, expires_at=like.expires_at)
    )
    conversations.append(Conversation(**owner))
    printed.append([token, str(conversations[-1].pk)])
Session.objects.bulk_create(sessions)
Conversation.objects.bulk_create(conversations)
print(json.dumps(printed))
