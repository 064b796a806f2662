"""A customer's errands, through each of the two doors."""

import pytest

from tests.support import Gate, call, say, wait_until


class OverHttp:
    """Resumes each paused turn by hand."""

    def __init__(self, visitor):
        self.visitor = visitor
        self.say, self.answer, self.decide = visitor.say, visitor.answer, visitor.decide

    def start(self, content):
        self.visitor.say(content, wait=0)

    def draft(self, length):
        path = f"conversations/{self.visitor.conversation_id}/events/?deltas=true"

        def long_enough():
            events = self.visitor.get(path).json()["events"]
            text = "".join(event["text"] for event in events if event["type"] == "delta")
            return len(text) >= length and text

        return wait_until(long_enough)

    def next_turn(self):
        return self.visitor.get(f"conversations/{self.visitor.conversation_id}/turn/").json()

    def close(self):
        pass


class OverSocket:
    def __init__(self, visitor):
        self.visitor = visitor
        self.socket = visitor.socket()
        self.close = self.socket.close

    def start(self, content):
        self.socket.send("message", content=content)
        self.visitor.conversation_id = self.socket.until("message")["conversationId"]

    def say(self, content):
        self.start(content)
        return self.next_turn()

    def answer(self, turn, output):
        invocation = self.socket.seen("action:invoke")[-1]
        self.socket.send("action:result", invocationId=invocation["invocationId"], result=output)
        return self.next_turn()

    def decide(self, turn, approved=True):
        approval_id = turn["pendingApproval"]["approvalId"]
        self.socket.send("approval:decide", approvalId=approval_id, approved=approved)
        return self.next_turn()

    def draft(self, length):
        self.socket.until("delta", end=length)
        return "".join(delta["text"] for delta in self.socket.seen("delta"))

    def next_turn(self):
        return self.socket.until("turn")


@pytest.fixture(params=[OverSocket, OverHttp])
def connect(request):
    def connect(visitor):
        chat = request.param(visitor)
        request.addfinalizer(chat.close)
        return chat

    return connect


def test_anyone_finds_a_product(shop, model, connect):
    model.script(call("search_products", query="Kettles"), "We have one, at $64.")

    turn = connect(shop.visitor()).say("do you sell kettles?")

    assert (turn["status"], turn["content"]) == ("done", "We have one, at $64.")
    assert "Gooseneck Kettle" in model.results[0]
    assert model.offered.isdisjoint({"list_orders", "refund_order"})


def test_the_client_fills_the_cart(shop, model, connect):
    model.script(call("add_to_cart", product="mugs", quantity=2), "Added.")
    chat = connect(shop.visitor())

    turn = chat.say("two mugs please")
    added = shop.submit(chat.visitor, "/cart/add/", **turn["pendingAction"]["args"]).json()
    turn = chat.answer(turn, added)

    assert added == {"added": "Stoneware Mug", "quantity": 2, "cart_total": "$36.00"}
    assert (turn["status"], turn["content"]) == ("done", "Added.")
    assert "$36.00" in model.results[0]


@pytest.mark.parametrize(("username", "sees_it"), [("customer", True), ("support", False), (None, False)])
def test_the_view_tool_shows_an_order_only_to_its_owner(shop, model, connect, username, sees_it):
    model.script(call("get_order", order_id=1003))

    assert connect(shop.visitor(username)).say("where is order 1003?")["status"] == "done"

    assert ("shipped" in model.results[0]) == sees_it


def test_a_refund_approved_twice_happens_once(shop, model, connect):
    model.script(call("refund_order", order_id=1001), "Refunded.")
    chat = connect(shop.visitor("customer"))

    turn = chat.say("refund 1001")
    assert turn["pendingApproval"]["sentence"] == "Refund $36.00 on order 1001?"
    assert shop.refunds() == []

    assert chat.decide(turn)["content"] == "Refunded."
    assert chat.decide(turn)["content"] == "Refunded."
    assert shop.refunds() == [(1001, 36)]


def test_a_declined_refund_does_not_happen(shop, model, connect):
    model.script(call("refund_order", order_id=1001))
    chat = connect(shop.visitor("customer"))

    turn = chat.decide(chat.say("refund 1001"), approved=False)

    assert [tool["state"] for tool in turn["tools"]] == ["declined"]
    assert shop.refunds() == []


def test_refunds_that_add_up_to_a_large_one_wait_for_staff(shop, model, connect):
    refund = call("refund_order", order_id=1002, amount=60)
    model.script(refund, "Refunded.", refund, "Staff agreed.")
    chat = connect(shop.visitor("customer"))
    chat.decide(chat.say("refund $60 of 1002"))

    approval = chat.say("and $60 more")["pendingApproval"]
    own_decision = {"approval": {"approvalId": approval["approvalId"], "approved": True}}
    refused = chat.visitor.post(f"conversations/{chat.visitor.conversation_id}/resume/", own_decision)
    assert (approval["approver"], refused.status_code) == ("staff", 403)
    assert shop.refunds() == [(1002, 60)]

    decide = f"/admin/masheev/approval/{approval['approvalId']}/decide/"
    shop.submit(shop.visitor("support"), decide, decision="approve")
    wait_until(lambda: chat.next_turn()["content"] == "Staff agreed.")
    assert shop.refunds() == [(1002, 60), (1002, 60)]


def test_reconnecting_in_mid_answer_loses_nothing(shop, model, connect):
    gate = Gate(after=2)
    model.script(say("Shipping is free on every order.", gate=gate))
    visitor = shop.visitor("customer")
    first = connect(visitor)
    first.start("what does shipping cost?")
    assert first.draft(11) == "Shipping is"

    first.close()
    second = connect(visitor.open())
    assert second.draft(11) == "Shipping is"
    gate.release()

    assert second.next_turn()["content"] == "Shipping is free on every order."
    assert [message["role"] for message in visitor.transcript()["messages"]] == ["user", "assistant"]
    assert len(model.requests) == 1
