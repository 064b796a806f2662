"""What an operator does in a browser."""


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def write(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()
