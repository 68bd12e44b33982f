"""The review page in a browser. Needs `pip install playwright`, and Chromium or Chrome on PATH."""

import json

import pytest

from draftcast import Document
from draftcast.cli.review import review
from draftcast.examples import read_examples
from tests.papers import pdf
from tests.reviewed import BROWSER, made_record, source, write_records

api = pytest.importorskip("playwright.sync_api")
expect = api.expect
pytestmark = pytest.mark.skipif(not BROWSER, reason="there is no Chromium")

MARKUP = '</script><img src="x.png" onerror="document.title=1"><!--'
TEXT = f"👩‍🔬 𝒜 {MARKUP} Zoë Lee paid 12.50"  # noqa: RUF001
PROMPT = f"Read: {TEXT}"
BIG = "12345678901234567890.123456789"
VALUE = f'{{"name": "Zoë Lee", "2": "Lee", "total": 12.50, "big": {BIG}, "code": null, "tags": []}}'
RECORDS = [
    made_record(
        1,
        TEXT,
        VALUE,
        "Read: {text}",
        id=MARKUP,
        review=["/total"],
        draft=MARKUP,
        sources={
            "/name": source(PROMPT, "Zoë Lee"),
            "/2": source(PROMPT, "Lee"),
            "/total": source(PROMPT, "12.50"),
            "/big": None,
        },
    ),
    made_record(2, "b", '{"name": "Bo", "code": "x"}', "Read: {text}"),
]


@pytest.fixture(scope="module")
def browser():
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def page(browser, tmp_path):
    """Fails a test in which the page raised, logged an error or asked for anything but itself."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(tmp_path.as_uri()) or faults.append(r.url))
        yield page
    assert faults == []


@pytest.fixture
def show(page, tmp_path):
    def show(records, name="out.jsonl.html"):
        write_records(tmp_path / "out.jsonl", records)
        review(tmp_path / "out.jsonl", tmp_path / name, quiet=True)
        page.goto((tmp_path / name).as_uri())
        page.wait_for_selector("h2")

    return show


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page, tmp_path):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path := tmp_path / "labelled.jsonl")
    return [line.partition('"expected": ')[2][:-1] for line in path.read_text("utf-8").splitlines()]


def test_text_stays_text_and_sources_are_marked_by_code_point(page, show):
    show(RECORDS)
    expect(page.locator("h2")).to_have_text(MARKUP)
    assert page.locator("section > .text").text_content() == PROMPT
    assert page.locator("section > .text mark").all_text_contents() == ["Zoë ", "Lee", "12.50"]
    assert page.locator("table mark").all_text_contents() == ["Zoë Lee", "Lee", "12.50"]
    expect(page.locator("mark.active")).to_have_text("12.50")
    expect(page.get_by_text("Not in the input")).to_have_count(1)
    expect(page.locator("#draft .text")).to_be_hidden()
    press(page, "d")
    expect(page.locator("#draft .text")).to_be_visible()
    assert page.locator("img").count() == 0


def test_a_source_is_marked_in_its_own_message_and_only_if_it_is_there(page, show):
    messages = [{"role": "system", "content": "😀 Oslo"}, {"role": "user", "content": "😀 Oslo"}]
    sources = {
        "/0": source("😀 Oslo", "Oslo", message=1),
        "/1": source("Rome", "Rome", file="a.pdf"),
    }
    row = {"messages": messages}
    show([made_record(1, "", '["Oslo", "Rome"]', None, input=row, sources=sources)])
    passages = page.locator("section > .text").all()
    assert [passage.locator("mark").all_text_contents() for passage in passages] == [[], ["Oslo"]]
    assert page.locator("td:last-child").last.text_content() == "Romea.pdf"


def test_corrections_keep_their_types_and_digits(page, show, tmp_path):
    show(RECORDS)
    press(page, "e")
    page.keyboard.type("9007199254740993")
    press(page, "Tab", "Tab")
    page.keyboard.type("007")
    page.get_by_label("tags").fill('["a", 1.10]')
    page.get_by_label("name").fill("")
    press(page, "Enter", "Enter")
    assert save(page, tmp_path) == [
        f'{{"name": null, "2": "Lee", "total": 9007199254740993, "big": {BIG}, "code": "007", '
        '"tags": ["a", 1.10]}'
    ]
    for template in ("Read: {text}", None):
        (example,) = read_examples(tmp_path / "labelled.jsonl", template)
        assert (example.messages[0].text, BIG in example.value) == (PROMPT, True)


def test_only_what_was_confirmed_is_saved(page, show, tmp_path):
    show([made_record(row, "a", str(row)) for row in range(1, 6)])
    expect(page.locator("#save")).to_be_disabled()
    for _ in range(3):
        page.keyboard.down("Enter")  # Held, it confirms the first row alone.
    page.keyboard.up("Enter")
    press(page, "Enter", "k", "e", "7", "Escape")  # Confirmed, but then edited.
    press(page, "j", "Enter", "k", "u")
    press(page, "j", "e", "x", "Enter", "Enter")  # No number.
    expect(page.locator("h2")).to_have_text("4")
    assert save(page, tmp_path) == ["1"]
    page.select_option("#filter", "Edited")
    assert page.locator("#list b").all_text_contents() == ["2", "4"]


def test_a_reload_or_a_new_page_loses_nothing(page, show, tmp_path):
    show(RECORDS)
    page.get_by_label("total").fill("1e")
    page.get_by_label("tags").fill('["a"]')
    page.get_by_label("tags").fill('["a", ')
    press(page, "Escape", "j", "Enter")
    page.wait_for_url("**#2")
    page.reload()
    expect(page.locator("h2")).to_have_text("2")
    show([RECORDS[0], made_record(2, "b", '{"name": "Other model"}')], "new.html")
    expect(page.get_by_label("total")).to_have_value("1e")
    expect(page.get_by_label("tags")).to_have_value('["a", ')
    expect(page.locator("#confirm")).to_be_disabled()
    assert save(page, tmp_path) == ['{"name": "Bo", "code": "x"}']
    assert all(
        key.startswith("draftcast.review.1.") for key in page.evaluate("Object.keys(localStorage)")
    )
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    assert page.evaluate("localStorage.length") == 0


def test_two_tabs_keep_each_others_work(page, show, tmp_path):
    show([made_record(row, "a", str(row)) for row in (1, 2)])
    other = page.context.new_page()
    other.goto((tmp_path / "out.jsonl.html").as_uri() + "#2")
    other.click("#confirm")
    expect(page.locator("#tally")).to_contain_text("1 confirmed")
    press(page, "Enter")
    assert save(page, tmp_path) == ["1", "2"]


def test_a_click_opens_all_the_labels(page, show):
    show([made_record(1, "a", "false")])
    page.get_by_label("value", exact=True).click()
    assert page.locator("td option").all_text_contents() == ["true", "false"]
    expect(page.locator("td select")).to_have_value("false")


def test_a_full_storage_is_reported_and_the_work_can_still_be_saved(page, show, tmp_path):
    show([made_record(1, "a", "1")])
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error(); }; }")
    press(page, "Enter")
    expect(page.locator("#alert")).to_contain_text("Save before you leave")
    assert save(page, tmp_path) == ["1"]


def test_labels_keep_their_types(page, show, tmp_path):
    probabilities = {
        "/text": {"1": 0.6, "2": 0.3, "null": 0.1},
        "/number": {"1": 0.6, "2": 0.4},
        "/many": {f"label {n}": float(n == 7) for n in range(300)},
    }
    value = '{"text": "1", "number": 1, "many": "label 7", "flag": true}'
    show([made_record(1, "a", value, probabilities=probabilities)])
    press(page, "e", "ArrowDown", "Tab", "ArrowDown", "Tab")
    page.keyboard.type("label 299")
    press(page, "Tab", "f", "Enter", "Enter")
    assert save(page, tmp_path) == [
        '{"text": "2", "number": 2, "many": "label 299", "flag": false}'
    ]


def test_a_failed_row_is_filled_in_before_it_can_be_confirmed(page, show, tmp_path):
    show([made_record(1, "a", None, error="Cut off."), made_record(2, "b", '{"n": 1, "l": [2]}')])
    press(page, "Enter")
    expect(page.locator("#state")).to_have_text("failed")
    press(page, "e", "5", "Enter", "v")
    assert json.loads(page.input_value("#json")) == {"n": 5, "l": []}
    page.fill("#json", '{"n": 5, "n": 6}')
    expect(page.get_by_text("appears twice")).to_be_visible()
    page.fill("#json", '{"n": 5,\n "l": [1, {}, "a\\"]"]}')
    expect(page.get_by_label("l.2")).to_have_value('a"]')
    press(page, "Escape", "Enter")
    assert save(page, tmp_path) == ['{"n": 5, "l": [1, {}, "a\\"]"]}']


def test_bare_text_is_saved_as_a_string(page, show, tmp_path):
    show([made_record(1, "a", None, error="No."), made_record(2, "b", "12") | {"value": "12"}])
    press(page, "e", "7", "Enter", "Enter", "e", "8", "Enter", "Enter")
    assert save(page, tmp_path) == ['"7"', '"8"']


def test_only_the_rows_in_view_are_drawn(page, show):
    show([made_record(row, f"text {row}.", "1") for row in range(1, 1001)])
    press(page, "End")
    expect(page.locator('#list [aria-selected="true"] b')).to_have_text("1000")
    assert page.locator("#list > div").count() < 20
    press(page, "/")
    page.keyboard.type("TEXT 77.")
    expect(page.locator("#list b")).to_have_text(["77"])


def test_a_value_is_boxed_on_its_page_and_marked_in_its_passage(page, show, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("Total 12.50"))
    place = {"start": 106, "end": 111, "quote": "12.50", "file": MARKUP, "page": 1}
    passage = {"start": 100, "end": 111, "quote": "Total 12.50", "page": 1}
    keys = {
        "sources": {"/total": place | {"boxes": [[0.25, 0.5, 0.75, 0.6]]}},
        "read": [{"file": MARKUP, "pages": 1, "is_whole": False, "passages": [passage]}],
        "files": {MARKUP: {"path": "a.pdf", "digest": Document(tmp_path / "a.pdf").digest}},
    }
    show([made_record(1, "", '{"total": 12.50}', "Read it.", **keys)])
    page.wait_for_selector("img")
    picture, box = (page.locator(f".sheet {tag}").bounding_box() for tag in ("img", "mark"))
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(0.25, abs=0.01)
    assert (box["y"] - picture["y"]) / picture["height"] == pytest.approx(0.5, abs=0.01)
    expect(page.locator(".text > mark.active")).to_have_text("12.50")
    expect(page.locator("h3").first).to_have_text(f"{MARKUP}, page 1")
