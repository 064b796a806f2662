"""What visitors, programs and staff do on the released site. Only `recording.py` runs this."""

from masheev_django.models import Conversation, ToolCall
from tests.admin.pages import url
from tests.api.client import PICK
from tests.site.models import Entry, Release
from tests.support import Gate, call, calls, fail, say, wait_until
from tests.support.visitor import Visitor, body_of

SIZE = {"type": "object", "properties": {"size": {"type": "integer"}}, "required": ["size"]}
CARD = {"title": "Monday", "fields": [{"label": "Slot", "value": "9:00"}]}


class Scenes:
    """Plays each conversation on a real server, and keeps its visitor under a name."""

    def __init__(self, server, model, staff, users, key):
        self.server, self.model, self.staff, self.users, self.key = server, model, staff, users, key
        self.visitors = {}

    def visitor(self, name, username=None, **session):
        self.visitors[name] = self.server.visitor(self.users.get(username), **session)
        return self.visitors[name]

    def program(self, name, **body):
        program = self.visitors[name] = Visitor(self.server.url).open({"Authorization": f"Bearer {self.key}"})
        program.conversation_id = body_of(program.post("conversations/", body))["conversationId"]
        return program

    def say(self, visitor, content, *replies, status="done", **fields):
        self.model.script(*replies)
        turn = visitor.say(content, **fields)
        assert turn["status"] == status and not self.model.replies, turn
        return turn

    def hold(self, visitor, content, text="", after=0, calls=(), **fields):
        """Starts a turn, and holds the model's reply after some words."""
        gate = Gate(after)
        self.model.script(say(text, calls=list(calls), gate=gate))
        visitor.say(content, wait=0, **fields)
        gate.wait()
        if after:
            wait_until(lambda: Conversation.objects.get(pk=visitor.conversation_id).draft)
        return gate

    def start_slow_tool(self, visitor, content, key):
        self.model.script(call("slow", key=key))
        visitor.say(content, wait=0)
        wait_until(lambda: any(event["type"] == "action:progress" for event in self.events(visitor)))
        assert Entry.objects.filter(data__key=key).exists()

    def events(self, visitor):
        return body_of(visitor.get(f"conversations/{visitor.conversation_id}/events/"))["events"]

    def post(self, visitor, action, **body):
        assert visitor.post(f"conversations/{visitor.conversation_id}/{action}/", body).ok

    def as_staff(self, page, key, **form):
        assert self.staff.post(url(page, key), form).status_code == 302

    def decide_as_staff(self, turn, decision, *replies, reason=""):
        self.model.script(*replies)
        self.as_staff(
            "approval_decide", turn["pendingApproval"]["approvalId"], decision=decision, reason=reason
        )

    def ask_staff(self, name, amount):
        visitor = self.visitor(name, "grace")
        asking = call("grant_credit", amount=amount)
        return visitor, self.say(
            visitor, f"A credit of {amount}, please.", asking, status="approval_required"
        )

    def answered(self):
        self.say(self.visitor("plain"), "Grüße! 你好 🙂 <b>bold?</b>", "Hello, **guest**.")

        visitor = self.visitor("several turns", "ada", tools=[PICK], instructions="On the basket page.")
        first = self.say(visitor, "Who am I?", say("One moment.", calls=[("whoami", {})]), "You are Ada.")
        mixed = calls(call("echo", text="ping"), call("broken", politely=True), call("made_up"))
        second = self.say(visitor, "Try three things.", mixed, "One of them worked.")
        picking = self.say(visitor, "Pick a day.", call("pick"), status="client_tool_call")
        self.post(visitor, "progress", executionId=picking["pendingAction"]["executionId"], message="Picking")
        self.model.script("Monday it is.")
        shown = {"display": "card", "components": {"card": CARD}, "events": {"picked": {"day": 1}}}
        visitor.answer(picking, {"success": True, "data": "Monday", **shown})
        self.post(visitor, "rating", messageId=first["messageId"], rating="up")
        self.post(visitor, "rating", messageId=second["messageId"], rating="down")

        visitor = self.visitor("socket")
        self.model.script("Heard on the socket.")
        with visitor.socket() as socket:
            socket.send("message", content="Over the socket.", clientMessageId="first-message")
            visitor.conversation_id = socket.until("turn", status="done")["conversationId"]

        visitor = self.visitor("typed", "ada")
        self.say(visitor, "Which size?", '{"size": "large"}', '{"size": 42}', responseSchema=SIZE)
        self.say(visitor, "And in words?", "Forty-two.")
        self.say(visitor, "The next size up?", '{"size": 43}', responseSchema=SIZE)

        visitor = self.visitor("signed in later")
        self.say(visitor, "Before signing in.", "Noted as a guest.")
        visitor.http.get(self.server.login_url(self.users["ada"]))
        self.say(visitor.open(previousToken=visitor.token), "After signing in.", "Welcome back.")

        earlier = [
            {"role": "user", "content": "Said before."},
            {"role": "assistant", "content": "Replied then."},
        ]
        self.model.script("Answered now.")
        self.program("earlier messages", messages=[*earlier, {"role": "user", "content": "Asked now."}])
        self.program("only earlier messages", messages=earlier)
        self.program("empty")

    def failed_and_stopped(self):
        visitor = self.visitor("retried")
        self.say(visitor, "Fail twice.", call("echo", text="once"), say("Half an", cut=True), status="error")
        self.model.script(fail(500), "Third time lucky.")
        assert [visitor.act("retry")["status"] for _ in range(2)] == ["error", "done"]

        replies = call("echo", text="kept"), say("It broke off", cut=True)
        self.say(self.visitor("failed"), "Fail for now.", *replies, status="error")

        visitor = self.visitor("failed earlier")
        self.say(visitor, "Fail at once.", fail(429), status="error")
        self.say(visitor, "Never mind.", "Fine.")

        visitor = self.visitor("stopped")
        self.hold(visitor, "Count to five.", "One two three four five", after=2)
        assert visitor.act("stop")["status"] == "stopped"
        self.hold(visitor, "Say nothing.", "Unsaid")
        assert visitor.act("stop")["status"] == "stopped"

        visitor = self.visitor("superseded", tools=[PICK])
        self.say(visitor, "Write to Bo.", call("send_note", to="Bo"), status="approval_required")
        self.say(visitor, "No, pick a day.", call("pick"), status="client_tool_call")
        self.say(visitor, "Forget both.", "Forgotten.")

        visitor = self.visitor("late results", tools=[PICK])
        self.start_slow_tool(visitor, "Take your time.", "late")
        visitor.act("stop")
        Release.objects.create(key="late")
        wait_until(ToolCall.objects.filter(late_result__isnull=False).exists)
        picking = self.say(visitor, "Pick one.", call("pick"), status="client_tool_call")
        visitor.act("stop")
        visitor.answer(picking, "a late day")

    def handoffs(self):
        visitor = self.visitor("handed back", "ada")
        self.say(visitor, "A person, please.", call("ask_for_a_person"), "Somebody will come.")
        self.as_staff("conversation_reply", visitor.conversation_id, content="Sam here.")
        self.say(visitor, "Thanks, Sam.")
        reply = next(each for each in visitor.transcript()["messages"] if each["role"] == "staff")
        self.post(visitor, "rating", messageId=reply["id"], rating="up")
        self.as_staff("conversation_hand_back", visitor.conversation_id)
        self.say(visitor, "Back to the assistant.", "I am back.")

        visitor = self.visitor("asked for a person")
        self.say(visitor, "Is anyone there?", "Only me.")
        self.post(visitor, "handoff")

        visitor = self.visitor("with a person")
        self.hold(visitor, "Explain it all.", "Well it began long ago", after=2)
        self.as_staff("conversation_reply", visitor.conversation_id, content="Let me take this.")

    def settled_approvals(self):
        visitor = self.visitor("decided by the visitor")
        for to, approved in ("Cy", True), ("Di", False):
            asked = self.say(visitor, f"Write to {to}.", call("send_note", to=to), status="approval_required")
            self.model.script(f"That settles {to}.")
            visitor.decide(asked, approved)

        _, asked = self.ask_staff("declined by staff", 11)
        self.decide_as_staff(asked, "decline", "Staff said no.", reason="Not this month.")

        visitor, asked = self.ask_staff("detached and settled", 12)
        self.say(visitor, "Meanwhile, hello.", "Hello meanwhile.")
        self.decide_as_staff(asked, "approve", "Your credit came through.")
        wait_until(lambda: visitor.transcript()["turn"]["content"] == "Your credit came through.")

        visitor, asked = self.ask_staff("deleted", 13)
        self.decide_as_staff(asked, "approve", "Granted.")
        self.say(visitor, "Another.", call("grant_credit", amount=14), status="approval_required")
        assert visitor.request("DELETE", f"conversations/{visitor.conversation_id}/").ok
        del self.visitors["deleted"]

    def waiting(self):
        both = calls(call("echo", text="paid"), call("send_note", to="Eve"))
        self.say(
            self.visitor("waits for the visitor"), "Pay, and tell Eve.", both, status="approval_required"
        )

        self.ask_staff("waits for staff", 21)

        visitor, _ = self.ask_staff("detached and pending", 22)
        self.say(visitor, "While we wait.", "We are waiting.")

        visitor = self.visitor("waits for staff after the visitor", "grace", inboxId="strict")
        asked = self.say(visitor, "Write to Flo.", call("send_note", to="Flo"), status="approval_required")
        assert visitor.decide(asked)["pendingApproval"]["approver"] == "staff"

        options = {"clientTools": [PICK], "responseSchema": SIZE, "status": "client_tool_call"}
        self.say(
            self.visitor("handed to a page"), "Pick twice.", calls(call("pick"), call("pick")), **options
        )

    def standing_session(self):
        """Returns what Cognipeer's SDK is told of a call that it must run."""
        program = self.visitors["standing session"] = Visitor(self.server.url)
        program.open({"Authorization": f"Bearer {self.key}"})
        self.model.script(call("pick"))
        body = {
            "messages": [{"role": "user", "content": "Pick for the SDK."}],
            "clientTools": [{"type": "function", "function": PICK}],
        }
        headers = {"Authorization": f"Bearer {self.key}"}
        turn = body_of(program.http.post(f"{program.url}sdk/conversation", json=body, headers=headers))
        program.conversation_id = turn["conversationId"]
        return turn

    def offer(self, name):
        """Leaves a call offered to a page. Another page must read it, since this one would claim it."""
        visitor = self.visitor(name, "ada", tools=[PICK])
        self.hold(visitor, f"Pick when {name}.", calls=[("pick", {})]).release()
        offered = ToolCall.objects.filter(conversation=visitor.conversation_id, state="offered")
        wait_until(offered.exists)
        return offered

    def killed(self):
        """Kills the server in the middle of everything. Offers are last, as they change within seconds."""
        to_all = self.offer("offered to any page")
        self.start_slow_tool(self.visitor("killed in a call"), "Charge me.", "killed")
        visitor = self.visitor("killed in an answer")
        self.say(visitor, "A first question.", "A first answer.")
        self.hold(visitor, "Count to four.", "Uno dos tres cuatro", after=2)
        assert visitor.say("Then the size.", wait=0, responseSchema=SIZE)["status"] == "running"
        wait_until(to_all.filter(open_to_all=True).exists)
        to_one = self.offer("offered to its page")
        self.server.kill()
        assert to_one.filter(open_to_all=False).exists()
