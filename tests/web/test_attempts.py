"""Starting several attempts at one task, comparing them and keeping one."""

from playwright.sync_api import expect

from tests.attempts.test_attempts import RUN_ALL, attempt
from tests.web.browser import button, check_small_screens, check_view


def test_attempts_are_started_compared_and_one_is_kept(shepherd, yard, visit):
    yard.commit({"double.sh": "echo 0\n", "tests/zero": "[ $(sh double.sh 0) = 0 ]\n"})
    yard.configure(test=RUN_ALL, permissionMode="manual")
    shepherd.allow_all_commands()
    page = visit("/new")
    page.get_by_role("textbox", name="Prompt").fill("Double <b>it</b>")
    page.get_by_label("Repo", exact=True).fill(str(yard.repo))
    page.get_by_label("Name").fill("double")
    page.get_by_label("When it finishes").select_option("land")
    page.get_by_label("Attempts").select_option("3")
    added = [attempt("$1*$1", 2, 4), attempt("$1 * 2", 3, 6), attempt("$1 + $1", 5, 10)]
    for number, text in enumerate(added):
        page.get_by_label("Add to the prompt").nth(number).fill(text)
    page.get_by_role("group", name="Attempt 2").get_by_label("Model").fill("haiku")
    check_view(page)
    page.get_by_role("button", name="Start 3 attempts").dblclick()

    cards = page.get_by_role("list", name="Attempts").get_by_role("listitem")
    expect(page.get_by_role("status")).to_contain_text("do not separate double-2 and double-3")
    expect(cards.locator(".card-agent")).to_have_text(["double-2", "double-3", "double-1"])
    expect(cards.first).to_contain_text("haiku")
    expect(cards.last).to_contain_text("Rank3Passes1 of 3")
    assert [s["prompt"] for s in yard.client.sessions()] == [
        f"Double <b>it</b>\n\n{text}" for text in added
    ]
    page.get_by_role("combobox", name="To").select_option(label="double-1")
    expect(page.get_by_role("region", name="double.sh").locator(".added")).to_contain_text("$1*$1")
    check_view(page)

    phone = visit("/", "phone")
    button(phone, "Choose all").tap()
    expect(phone.get_by_role("status")).to_contain_text("double-1 is one of several attempts")
    expect(phone.get_by_role("checkbox", checked=True)).to_have_count(0)
    phone.get_by_role("link", name="Compare the attempts").first.tap()
    button(phone, "The tests of double-2 on the code of double-1: Failed").tap()
    expect(phone.get_by_role("dialog").locator("pre")).to_have_text("tests/double failed")
    button(phone, "Close").tap()
    check_view(phone)
    check_small_screens(phone)

    button(cards.first, "Keep").click()
    button(phone.get_by_role("listitem", name="double-3"), "Keep").tap()
    expect(phone.get_by_role("dialog")).to_contain_text("This archives double-2 and double-1")
    button(phone, "Keep it and archive the rest").tap()
    expect(cards.filter(has_text="Archived")).to_have_count(2)
    button(page, "Keep it and archive the rest").click()
    expect(page.get_by_role("alert")).to_contain_text("double-2 is archived.")
    assert [session["name"] for session in yard.client.sessions()] == ["double-3"]
    phone.get_by_role("link", name="Review and land").tap()
    expect(phone.get_by_role("region", name="Verdict")).to_contain_text("Proven")
    expect(phone.get_by_role("link", name="Compare the attempts")).to_be_visible()
