"""Reviewing an agent's changes, with the real CLI."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.web.browser import button, check_small_screens, check_view

PRICES = "def total(order):\n    cents = sum(order)\n    return cents\n"


def file(page, path):
    return page.get_by_role("region", name=path, exact=True)


def line(within, name):
    return within.get_by_role("button", name=name, exact=True)


def finished(shepherd, files, command, name="baker"):
    shepherd.allow_all_commands()
    session = shepherd.start(bash(command), repo=shepherd.trusted_repo("bakery", files), name=name)
    return shepherd.reaches(session, "done/finished")


def test_comments_outlast_a_reload_follow_their_lines_and_go_as_one_message(shepherd, visit):
    edit = "sed -i 's/return cents/return cents * 2/' prices.py; printf 'a\\nb\\nc\\n' > notes.txt"
    session = finished(shepherd, {"prices.py": PRICES}, edit)
    page = visit()
    expect(page.get_by_role("region", name="Ready for review")).to_contain_text("2 files changed")
    page.get_by_role("link", name="Review and land").click()
    prices, notes = file(page, "prices.py"), file(page, "notes.txt")
    expect(prices.locator(".added .hljs-keyword")).to_have_text("return")
    assert "".join(prices.locator(".added .word").all_text_contents()) == " * 2"

    line(prices, "Added line 3").click()
    page.keyboard.type("Why double?")
    line(prices, "Removed line 3").click()
    page.keyboard.type("This was right.")
    page.keyboard.press("Escape")
    page.keyboard.type("kc")  # To the file above, and to its first line.
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    line(notes, "Added line 3").click()
    page.keyboard.type("Say more.")
    check_view(page)
    page.reload()
    expect(notes.locator(".comment")).to_contain_text("lines 2–3 · not sent yetSay more.")
    notes.get_by_label("Viewed").check()
    prices.get_by_label("Viewed").check()
    expect(page.locator(".line")).to_have_count(0)
    prices.get_by_label("Viewed").uncheck()

    shepherd.deliver(session, script(bash("sed -i '1i import os' prices.py; echo z > notes.txt")))
    expect(page.get_by_text("The work has changed.")).to_be_visible()
    shepherd.reaches(session, "done/finished")
    expect(page.get_by_text("import os")).to_have_count(0)
    button(page, "Land on main").click()
    button(page, "Land").click()
    expect(page.get_by_role("alert")).to_contain_text("Look at its diff again")
    button(page, "Cancel").click()
    button(page, "Show what is new").click()
    expect(prices.locator(".added code")).to_have_text(["import os"])
    expect(notes.get_by_label("Viewed")).not_to_be_checked()
    button(page, "All changes").click()
    expect(prices.locator(".removed")).to_have_count(1)
    expect(prices.locator(".comment", has_text="Why double?")).to_contain_text("line 4")
    strays = page.get_by_role("region", name="Comments on other lines")
    expect(strays.locator(".comment")).to_have_text(re.compile("Say more"))
    button(page, "Show side by side").click()
    expect(prices.locator(".pair:has(.removed) code")).to_have_text(
        ["    return cents", "    return cents * 2"]
    )
    page.evaluate("localStorage.removeItem('shepherd:changes')")  # As in another browser.
    page.reload()
    button(page, "Since your last look").click()
    expect(notes.locator(".removed")).to_have_count(3)
    button(page, "All changes").click()
    expect(notes.locator(".removed")).to_have_count(0)

    button(page, "Send 3 comments").click()
    page.get_by_label("On the work as a whole").fill("Nearly there.")
    button(page, "Send").click()
    said = eventually(lambda: [p for p in shepherd.prompts(session) if "Nearly there." in p])[0]
    assert "prices.py, line 4:\n>     return cents * 2\nWhy double?" in said
    assert "line 3 as it was before your change:\n>     return cents\nThis was right." in said
    assert "On an earlier version of notes.txt, lines 2–3:\n> b\n> c\nSay more." in said
    page.reload()
    expect(button(page, "Comment")).to_be_visible()
    expect(page.locator(".comment")).to_have_count(0)


@pytest.mark.extended
def test_odd_and_huge_files_stay_text_and_fit_a_phone(shepherd, visit):
    files = {"old.md": "Bread\n" * 20, "gone.txt": "Bye\n", "run.sh": "true\n"}
    session = finished(shepherd, files, "git mv old.md new.md; rm gone.txt; chmod +x run.sh")
    workspace, markup = Path(session["worktreePath"]), "<img src=x onerror=alert(1)>"
    (workspace / f"{markup}\u202e.html").write_text(f"{markup}\n<p>\u202eevil</p>")
    (workspace / "a.png").write_bytes(b"\0\1")
    (workspace / "big.txt").write_text("".join(f"row {n:>60}\n" for n in range(5_000)))
    (workspace / "dos.py").write_bytes(b"one = 1\r\ntwo\r= 2\r\n")
    (workspace / "long.js").write_text("x" * 10_000 + "\n")
    (workspace / "many").mkdir()
    for n in range(120):
        (workspace / "many" / f"{n:03}.txt").write_text(f"File {n} {'-' * 900}\n")
    page = visit(f"/agents/{session['id']}/changes", "phone")

    odd = page.locator(".file").first
    expect(odd.locator(".file-name")).to_have_text(f"{markup}‹U+202E›.html")
    expect(odd.locator(".hljs-name").first).to_have_text("img")
    expect(odd.locator(".line code")).to_have_text([markup, "<p>‹U+202E›evil</p>"])
    expect(odd).to_contain_text("No newline at end of file")
    expect(page.locator("main img")).to_have_count(0)
    expect(file(page, "a.png")).to_contain_text("A binary file")
    expect(file(page, "dos.py").locator(".line code")).to_have_text(["one = 1", "two‹U+000D›= 2"])
    expect(file(page, "new.md")).to_contain_text("old.md → new.md")
    expect(file(page, "run.sh")).to_contain_text("It was a plain file, and is now an executable.")
    expect(file(page, "gone.txt").locator(".removed code")).to_have_text("Bye")
    expect(button(file(page, "long.js"), "8,000 more characters")).to_be_attached()
    expect(file(page, "many/090.txt")).to_be_attached()
    expect(file(page, "many/090.txt").locator(".line")).to_have_count(0)

    button(file(page, "big.txt"), "Show them").tap()
    expect(file(page, "big.txt")).to_contain_text("4,401 more lines not shown")
    page.locator("summary", has_text="128 files").tap()
    page.get_by_label("Find a file").fill("119")
    page.get_by_role("navigation", name="Changed files").get_by_role("button").tap()
    expect(page.get_by_text("File 119")).to_be_in_viewport()
    assert page.locator(".changes .panel").evaluate("p => p.scrollWidth <= p.clientWidth")

    shepherd.client.archive(session["id"])
    page.reload()
    expect(line(odd, "Added line 1")).to_be_disabled()
    expect(button(page, "Land on main")).to_have_count(0)


@pytest.mark.extended
def test_a_whole_file_is_shown_and_takes_comments_on_any_line(shepherd, visit):
    text = "".join(f"line {n}\n" for n in range(1, 61))
    files = {"long.txt": text, "open.txt": f"{text}end", "old.txt": text.upper()}
    edit = "sed -i '20d; 40s/$/!\\nnew/' long.txt; sed -i 1d open.txt; mv old.txt moved.txt"
    session = finished(shepherd, files, edit)
    path, diff = f"/api/sessions/{session['id']}/diff", shepherd.client.diff(session["id"])

    def whole(name):
        return shepherd.client.call("GET", path, file=name, wholeFile=True)["files"][0]["patch"]

    for name in ("long.txt", "open.txt"):
        by_git = shepherd.git(
            session["repoPath"], "diff", "-U99", diff["base"], diff["head"], "--", name
        )
        assert whole(name).strip() == by_git[by_git.index("@@") :]
    assert whole("moved.txt").count("\n LINE") == 60
    assert shepherd.http("GET", f"{path}?wholeFile=true").status_code == 400

    page = visit(f"/agents/{session['id']}/changes", "phone")
    long = file(page, "long.txt")
    long.get_by_label("Viewed").check()
    button(long, "Show the whole file").tap()
    expect(long.locator(".line")).to_have_count(62)
    expect(long.get_by_label("Viewed")).to_be_checked()
    check_small_screens(page)
    line(long, "Unchanged line 2").tap()
    page.keyboard.type("Why two?")
    button(long, "Show only the changes").tap()
    expect(line(long, "Unchanged line 2")).to_have_count(0)
    elsewhere = page.get_by_role("region", name="Comments on other lines")
    expect(elsewhere.get_by_role("textbox")).to_have_value("Why two?")
