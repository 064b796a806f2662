from masheev_django.models import Message
from masheev_django.testing import scripted_model

from .client import Caller, refusal


def test_a_comment_stays_with_its_rating_and_never_reaches_the_model(db):
    caller = Caller().open()
    with scripted_model("Hi."):
        answer = caller.say("Hello")["messageId"]

    def rate(rating, **more):
        assert caller.post("rating", {"messageId": answer, "rating": rating, **more}).status_code == 204
        return Message.objects.get(pk=answer).rating_comment

    assert rate("down", comment=" Vague\x00 ") == rate("down") == "Vague\ufffd"
    with scripted_model("Sorry.") as model:
        caller.say("Well?")
    assert "Vague" not in str(model.requests)
    assert rate("up") == ""
    assert rate(None, comment="Never mind") == ""
    too_long = {"messageId": answer, "rating": "up", "comment": "x" * 1001}
    assert refusal(caller.post("rating", too_long)) == (400, "invalid_request")
