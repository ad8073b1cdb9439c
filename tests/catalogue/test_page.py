"""Each screen and each decision, in Chromium."""

import base64
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support.browser import FLAGS, needs_chromium
from support.cases import reid
from support.catalogue import contents, sighting_of
from support.commands import pairsight

from pairsight.catalogue import decisions
from pairsight.catalogue.store import Store

pytestmark = [needs_chromium, pytest.mark.slow]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser, serve):
    """`visit(store, screen)`: a new person's page. It may not fail, nor ask any other host."""
    faults, contexts, addresses = [], [], {}

    def start(store, screen="", width=1280):
        address = addresses[store] = addresses.get(store) or serve(store)
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda own: "Security" in own.text and faults.append(own.text))
        page.on("response", lambda own: own.status >= 500 and faults.append(own.url))
        page.on("request", lambda own: address in own.url or faults.append(own.url))
        page.goto(f"{address}/?token=secret#{screen}")
        return settled(page)

    yield start
    for context in contexts:
        context.close()
    assert not faults


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def says(page, text):
    expect(page.locator("#toast")).to_contain_text(text)
    settled(page)


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def answer(page, text):
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill(text)
    page.keyboard.press("Enter")


def name_of(store, photo):
    return store.value("SELECT identity FROM named WHERE id = ?", [sighting_of(store, photo)])


def undoes(page, store, before):
    assert contents(store) != before
    page.keyboard.press("u")
    says(page, "Undone")
    assert contents(store) == before
    # It repeats the decision's words, which the next wait could take for its own.
    page.locator("#toast").evaluate("toast => toast.replaceChildren()")


def drag(page):
    box = page.locator("svg.editor image").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"] * 3 / 4)
    page.mouse.up()


def test_each_decision_on_a_sighting_works_from_the_keyboard_and_is_undone(store, visit):
    page = visit(store, f"review/{(number := sighting_of(store, 'p02/5'))}")
    before, press = contents(store), page.keyboard.press
    expect(page.get_by_text("The model says p02; not confirmed yet")).to_be_visible()
    expect(page.get_by_text("2026-03-16 02:30 · c2 · -2.3000, 34.8200")).to_be_visible()
    second = page.locator(".choices .name").nth(1).inner_text()
    for keys, text, said, (column, value) in [
        (["Enter"], None, "Named", ("identity", "p02")),
        (["2", "Enter"], None, "Named", ("identity", second)),
        (["ArrowRight", "ArrowLeft", "x"], None, "is not p02", ("state", "waiting")),
        (["n"], "Simba", "a new individual", ("identity", "Simba")),
        (["n"], "", "a new individual", ("identity", "individual-0015")),
        (["a"], "p11", "Named", ("identity", "p11")),
        (["c"], None, "Cannot tell", ("state", "unclear")),
        (["l"], None, "Set the side", ("side", "left")),
    ]:
        for key in keys:
            press(key)
        if text is not None:
            answer(page, text)
        says(page, said)
        table = "named" if column == "identity" else "sightings"
        assert store.row(table, number)[column] == value
        undoes(page, store, before)
        assert page.url.endswith(f"#review/{number}")


def test_review_zooms_and_shows_a_candidates_other_photos(store, visit):
    page = visit(store, "review")
    stages, press = page.locator("svg.stage"), page.keyboard.press
    first = stages.nth(1).locator("image").get_attribute("href")
    press("ArrowDown")
    expect(stages.nth(1).locator("image")).not_to_have_attribute("href", first)
    expect(page.locator(".pane").nth(1).locator(".strip img")).to_have_count(4)
    press("z")
    assert all(float(own.get_attribute("viewBox").split()[2]) < 6 for own in stages.all())
    file = (
        page.locator(".pane h2 small").first.inner_text(),
        page.locator(".pane p").first.inner_text(),
    )
    press("s")
    expect(page.locator(".pane p").first).not_to_have_text(file[1])


def test_boxes_are_corrected_drawn_and_separated(store, visit, tmp_path):
    page, before = visit(store, "review/5"), contents(store)
    for key, said, box in ("b", "Corrected a box", 5), ("d", "Drew a box", 85):
        page.keyboard.press(key)
        drag(page)
        click(page, "Save the box")
        says(page, said)
        assert store.row("boxes", box)["corners"] == "[4, 8, 16, 24]"
        undoes(page, store, before)
    rows = [(path, "s") for path, *_ in reid.write_people(tmp_path / "burst", 2, 1, seed=4)]
    listed = reid.write_list(tmp_path / "burst/list.csv", "path,tracklet", rows)
    pairsight("catalogue", "add", "lions", listed)
    page, before = visit(store, f"review/{sighting_of(store, 'burst/p00/0')}"), contents(store)
    page.keyboard.press("f"), page.keyboard.press("o")
    says(page, "a sighting of its own")
    assert sighting_of(store, "burst/p00/0") != sighting_of(store, "burst/p01/0")
    undoes(page, store, before)


def test_sure_matches_are_confirmed_together(store, visit):
    page, before = visit(store, "sure"), contents(store)
    count = page.get_by_role("checkbox").count()
    page.get_by_role("checkbox").first.uncheck()
    click(page, "Confirm the ticked")
    says(page, f"Confirmed {count - 1} of")
    assert count >= 20 and store.value("SELECT count(*) FROM named") == 51 + count
    undoes(page, store, before)


def test_an_individual_is_found_renamed_noted_merged_split_and_erased(store, visit):
    page, before = visit(store, "individuals"), contents(store)
    expect(page.locator(".tile")).to_have_count(13)
    page.get_by_role("searchbox").fill("04")
    expect(page.locator(".tile")).to_have_count(1)
    page.locator(".tile").click()
    expect(page.get_by_role("img", name="Seen from 2026-03-01 to 2026-03-10")).to_be_visible()
    expect(page.get_by_role("img", name="4 sightings with a place")).to_be_visible()
    for action, text, said, names in [
        ("Rename", "Kali", "Renamed p04 to Kali", ["Kali", "Kali"]),
        ("Merge into another", "p06", "Merged p04 into p06", ["p06", "p06"]),
        ("Split off", "Other", "Split Other from p04", ["p04", "Other"]),
    ]:
        page.get_by_role("checkbox").first.check()
        click(page, action)
        answer(page, text.replace("Other", "other"))
        if action == "Split off":
            expect(page.get_by_role("alert")).to_contain_text("nobody is identified")
            answer(page, text := "Zuri")
        says(page, said.replace("Other", text))
        assert [name_of(store, f"p04/{n}") for n in (0, 3)] == [
            n.replace("Other", text) for n in names
        ]
        undoes(page, store, before)
    page.get_by_label("Notes").fill("torn ear")
    click(page, "Save the notes")
    says(page, "Changed the notes")
    undoes(page, store, before)

    page.get_by_role("link", name="Open sighting").first.click()
    expect(page.get_by_text("Confirmed as p04")).to_be_visible()
    page.keyboard.press("a"), answer(page, "p09")
    says(page, "Moved sighting")
    assert name_of(store, "p04/3") == "p09"
    undoes(page, store, before)

    page.go_back()
    click(page, "Erase")
    page.get_by_label("Erase it for good").check()
    page.get_by_role("dialog").get_by_role("button", name="Erase").click()
    says(page, "It is erased")
    assert not sighting_of(store, "p04/0")


def test_duplicates_and_wrong_names_are_settled(store, visit):
    for photo, name in {"p03/4": "twin", "p03/5": "twin", "p07/5": "p09"}.items():
        decisions.name(store, sighting_of(store, photo), name)
    page, before = visit(store, "doubts"), contents(store)
    for title, text, action, said in [
        ("Two names", "twin", "The same", "Merged twin into p03"),
        ("Two names", "twin", "Two individuals", "twin and p03 are two"),
        ("a wrong name", "Named p09", "Move it there", "to p07"),
        ("a wrong name", "Named p09", "Its name is right", "stays p09"),
    ]:
        tile = page.locator("section", has_text=title).locator(".tile", has_text=text).first
        tile.get_by_role("button", name=action).click()
        says(page, said)
        undoes(page, store, before)


def test_the_overview_counts_exports_and_undoes(store, visit):
    before = contents(store)
    decisions.merge(store, "p01", "p02", who="Amara")
    page = visit(store, "overview")
    assert page.locator(".figures strong").all_inner_texts() == ["84", "84", "12", "32", "2"]
    expect(page.get_by_role("img", name="12 individuals after 52 sightings")).to_be_visible()
    expect(page.get_by_text("Still waiting: 32")).to_be_visible()
    page.get_by_label("Days in an occasion").fill("5")
    for action, start in {
        "Sightings as CSV": b"path,identity",
        "Sightings for Excel": b"PK",
        "Pairs": b"image_a,image_b,label",
        "MARK": b"/* p00 */ 11 1;",
        "secr": b"PK",
        "Camtrap DP": b"PK",
    }.items():
        with page.expect_download() as download:
            click(page, action)
        assert start in Path(download.value.path()).read_bytes()[:30]
    expect(page.get_by_role("row").nth(1)).to_contain_text("Merged p01 into p02Amara")
    click(page, "Undo: Merged")
    says(page, "Undone")
    assert contents(store) == before


def test_chosen_and_dropped_files_are_added_or_refused_with_a_reason(store, visit, tmp_path, month):
    reid.write_people(tmp_path / "new", 1, 3, seed=6)
    Path("notes.docx").write_text("words"), Path("cut.jpg").write_bytes(b"\xff\xd8\xff")
    page, files = visit(store, "add"), ["new/p00/0.png", "new/p00/1.png", "notes.docx", "cut.jpg"]
    page.locator("input[type=file]").set_input_files([*files, month / "photos/p00/0.png"])
    expect(page.get_by_role("heading", name="2 added, 1 already there, 2 refused")).to_be_visible()
    expect(page.get_by_role("row", name="notes.docx")).to_contain_text("not a clip, nor")
    expect(page.get_by_role("row", name="cut.jpg")).to_be_visible()
    dropped = page.evaluate_handle(
        """(text) => { const given = new DataTransfer();
        given.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], "d.png"));
        return given; }""",
        base64.b64encode(Path("new/p00/2.png").read_bytes()).decode(),
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("heading", name="1 added, 0 already there")).to_be_visible()
    expect(page.locator("#waiting")).to_have_text("35")
    assert len([*store.folder.glob("photos/*/*")]) == 3


def test_two_people_get_different_sightings_and_a_stale_decision_is_refused(store, visit):
    a, b = (visit(store, "review").locator(".pane p").first.inner_text() for _ in range(2))
    assert a != b
    first, second = visit(store, "review/5"), visit(store, "review/5")
    first.get_by_label("Your name").fill("Amara")
    click(first, "This is p00")
    says(first, "Named")
    second.keyboard.press("c")
    says(second, "Someone has changed this sighting")
    expect(second.get_by_text("Confirmed as p00")).to_be_visible()
    assert store.column("SELECT who FROM decisions WHERE sighting = 5") == ["Amara"]


def test_names_stay_text_and_every_screen_fits_a_tablet_and_names_its_controls(store, visit):
    name = "<img src=x onerror=alert(1)><b>" + "long" * 20
    decisions.rename(store, "p00", name), decisions.note(store, name, "<script>1</script>")
    for screen in "add", "review/5", "sure", "individuals", "individual/1", "doubts", "overview":
        page = visit(store, screen, 800)
        assert not page.locator("main :is(b, script, img[src=x], img:not([alt]))").count()
        assert screen in ("add", "doubts") or name in page.locator("main").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 800
        unnamed = r"(?m)- (?:button|link|textbox|checkbox|radio|searchbox|spinbutton)(?: \[|:|$)"
        assert not re.search(unnamed, page.locator("body").aria_snapshot()), screen


def test_an_empty_catalogue_says_what_to_do_and_a_wrong_address_what_is_wrong(visit):
    page = visit(Store.create("empty"))
    expect(page.get_by_role("heading", name="Add photos")).to_be_visible()
    for screen, text in {
        "review": "Nothing waits",
        "sure": "No sure matches",
        "individuals": "No individuals yet",
        "doubts": "Nothing is in doubt",
        "overview": "Once you have named some sightings",
        "individual/7": "This catalogue has no individual 7",
    }.items():
        page.evaluate("(screen) => { location.hash = screen; }", screen)
        expect(page.get_by_text(text)).to_be_visible()
