"""Turns in the conversation, one turn's changes, and rewinding, forking and bisecting."""

from playwright.sync_api import expect

from tests.checkpoints.turns import AFTER_THREE, AFTER_TWO, files_of, three_turns
from tests.harness import gate, spare_port
from tests.web.browser import button, check_small_screens, check_view


def test_a_turn_is_read_rewound_returned_to_and_forked(stage, visit):
    stage.allow_all_commands()
    session, listed = three_turns(stage.serve(SHEPHERD_PORT=str(spare_port())))
    page = visit(f"/agents/{session['id']}/conversation")
    conversation, message = page.get_by_label("Conversation"), page.locator(".message-box textarea")
    expect(conversation.locator(".checkpoint")).to_have_count(3)
    check_view(page)

    conversation.get_by_role("link", name="3 files").click()
    expect(page.get_by_text("These are the changes of turn 3")).to_be_visible()
    page.get_by_label("Changes of one turn").select_option("Turn 2")
    expect(page.locator(".file")).to_have_count(1)
    expect(page.locator(".file")).to_contain_text("b.txt")

    page.get_by_role("link", name="Conversation").click()
    button(page, "Rewind to turn 2").click()
    page.get_by_role("dialog").get_by_role("button", name="Rewind").click()
    expect(message).to_have_value(listed[3]["prompt"])
    expect(conversation.locator(".turn.assistant")).to_have_text(["Did turn-one", "Did turn-two"])
    assert files_of(stage, session) == AFTER_TWO

    page.get_by_role("link", name="Turns").click()
    expect(page.locator(".checkpoints > li").last).to_contain_text("Rewound")
    button(page, "Rewind to turn 3").click()
    page.get_by_role("dialog").get_by_role("button", name="Rewind").click()
    expect(page.locator(".checkpoints > li").last).to_contain_text("Current")
    expect(message).to_have_value("")
    assert files_of(stage, session) == AFTER_THREE

    button(page, "Fork from turn 2").click()
    page.get_by_label("Name (optional)").fill("second-try")
    check_view(page)
    page.get_by_role("dialog").get_by_role("button", name="Fork").click()
    expect(page.get_by_role("heading", name="second-try")).to_be_visible()
    expect(page.locator(".details")).to_contain_text(f"{session['name']}, after turn 2")
    assert files_of(stage, stage.client.find("second-try")) == AFTER_TWO

    phone = visit(f"/agents/{session['id']}/turns", "phone")
    expect(phone.locator(".checkpoint")).to_have_count(4)
    check_small_screens(phone)
    phone.get_by_role("link", name="3 files").tap()
    phone.get_by_label("Changes of one turn").select_option("All turns")
    expect(phone.locator(".file")).to_have_count(2)
    check_small_screens(phone)

    phone.get_by_role("link", name="Turns").tap()
    command = phone.get_by_label("Find the turn that made a command fail")
    bisection = phone.get_by_role("region", name="Bisection")
    command.fill(gate("never"))
    command.press("Enter")
    expect(bisection).to_contain_text("Trying")
    stage.crash()
    stage.serve()
    expect(bisection).to_contain_text("The server restarted before it ended.")
    command.fill("cat a.txt; grep -q 1 a.txt")
    button(phone, "Bisect").tap()
    expect(bisection).to_contain_text("passes at turn 2 and fails at turn 3.")
    button(bisection, "At turn 3 Failed").tap()
    expect(bisection.locator("pre")).to_have_text("3")
    check_view(phone)
    button(bisection, "Rewind to turn 2").tap()
    button(phone.get_by_role("dialog"), "Rewind").tap()
    expect(phone.locator(".checkpoints > li").last).to_contain_text("Rewound")
    assert files_of(stage, session) == AFTER_TWO
