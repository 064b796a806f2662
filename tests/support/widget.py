class Widget:
    """The chat in a page, used as a visitor uses it."""

    def __init__(self, page):
        self.page = page
        self.root = page.locator("masheev-widget")
        self.answers = self.root.locator("[part~=message].assistant")
        self.cards = self.root.locator("[part~=card]")
        self.approvals = self.root.locator("[part~=approval]")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def open(self):
        self.button("Open chat").click()
        return self

    def say(self, text):
        box = self.root.get_by_role("textbox", name="Message")
        box.fill(text)
        box.press("Enter")
