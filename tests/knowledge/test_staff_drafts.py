"""What a reply that is drafted for staff takes from the inbox's knowledge."""

from threading import Event

from masheev_django import Chat, desk
from masheev_django.testing import scripted_model

from .conftest import declare, index


def asked(question):
    chat = Chat()
    with scripted_model("Hello."):
        chat.send(question)
    return chat.conversation_id


def test_it_gets_only_what_the_visitor_may_read(db, admin_user):
    declare()
    declare({1: "Members get a double refund."}, name="members", public=False)
    index()
    conversation = asked("Can I have a refund?")
    with scripted_model("Yes.") as model:
        desk.draft_reply(conversation, by=admin_user)
    read = repr(model.requests)
    assert "within 45 days" in read and "double" not in read


def test_it_goes_without_a_search_that_hangs(transactional_db, admin_user, configure, caplog):
    conversation, released = asked("Can I have a refund?"), Event()
    declare(visible=lambda ctx, ids: released.wait(20) and ids)
    index()
    configure(LIMITS={"PROMPT_TIMEOUT": 0.2})
    try:
        with scripted_model("I will find out."):
            assert desk.draft_reply(conversation, by=admin_user) == "I will find out."
    finally:
        released.set()
    assert "A draft goes without passages" in caplog.text
