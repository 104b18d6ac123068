"""The sheet and the served page in Chromium. Screenshots are left in pytest's temporary folder."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from dynrisk.cli import main
from dynrisk.clinic.server import MOST_BYTES

TODAY = "2025-03-14"
WIDTHS = [1280, 375]

expect.set_options(timeout=300_000)  # the first answer may compile the kernels


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("The keyboard does not reach it.")


def test_the_sheet_opens_a_picture_by_keyboard_and_prints(folder, open_page):
    files = ["liver.dynrisk", "results.csv", "--subjects", "patients.csv", "--today", TODAY]
    limits = ["--horizon", "1", "--min-survival", "0.9", "--max-wait", "1"]
    assert main(["clinic", *files, *limits, "--output", "sheet.html"]) == 0
    for width in WIDTHS:
        page = open_page((folder / "sheet.html").as_uri(), width)
        expect(page.locator("svg:visible")).to_have_count(0)
        tab_to(page, page.locator("summary").nth(1))
        page.keyboard.press("Enter")
        expect(page.locator("svg:visible")).to_have_count(2)
        assert fits(page)
        page.screenshot(path=f"sheet-{width}.png")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(path="sheet.pdf", format="A4"))) <= 3


def test_a_patient_is_typed_by_keyboard_on_a_phone(folder, served, open_page, liver):
    page = open_page(served, WIDTHS[1])
    tab_to(page, page.get_by_label("From files"))
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("Fill in")
    visit = page.locator("#visits .fields")
    keys = [(page.get_by_label("included"), "01012024"), (page.get_by_label("age", exact=True), "50")]
    keys += [(page.get_by_label("sex"), "f")]
    for number, (date, value) in enumerate([("01012024", "1,5"), ("01012025", "4")]):
        keys += [(visit.nth(number).get_by_label("Date"), date), (visit.nth(number).get_by_label("bilirubin"), value)]
    for field, text in keys:
        tab_to(page, field)
        page.keyboard.type(text)
    page.get_by_label("Today", exact=True).fill(TODAY)
    tab_to(page, page.locator("#further").get_by_label("bilirubin"))
    page.keyboard.type("12")

    rows = {"id": 1, "included": "2024-01-01", "age": 50, "sex": "f", "bilirubin": [1.5, 4, 12]}
    rows = pd.DataFrame(rows | {"date": ["2024-01-01", "2025-01-01", TODAY]})
    for name, known in ("Today", rows[:2]), ("With the further result", rows):
        risk = liver.predict(known, TODAY, 1).risk[0]
        expect(page.locator(".outcome tbody tr", has_text=name)).to_contain_text(f"{risk:.1%}")
    assert fits(page)
    page.screenshot(path="typed.png", full_page=True)


def test_files_give_a_list_that_no_other_browser_sees(folder, served, open_page, demo):
    hostile, first = "<img src=x onerror=alert(1)>\"'", demo.patients.id.iloc[0]
    for name, table in ("results.csv", demo.results), ("patients.csv", demo.patients):
        table.assign(id=table.id.astype(str).replace(str(first), hostile)).to_csv(name, index=False)
    page = open_page(served, WIDTHS[0])
    page.get_by_label("Today", exact=True).fill(TODAY)
    page.get_by_label("Results").set_input_files("results.csv")
    page.get_by_label("List of patients").set_input_files("patients.csv")
    page.get_by_role("button", name=hostile).press("Enter")
    expect(page.get_by_role("heading", name=f"Patient {hostile}")).to_be_focused()
    expect(page.locator("#patient svg")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)
    assert fits(page)
    page.screenshot(path="files.png")
    with page.expect_download() as download:
        page.get_by_role("button", name="Excel").click()
    assert hostile in set(pd.read_excel(download.value.path()).id)

    other = open_page(served, WIDTHS[1])
    expect(other.locator(".list tbody")).to_have_count(40)
    assert "onerror" not in other.content()
    assert fits(other)
    other.screenshot(path="other.png", full_page=True)

    (folder / "large.csv").write_bytes(bytes(MOST_BYTES + 1))
    page.get_by_label("Results").set_input_files("large.csv")
    expect(page.locator("#list")).to_contain_text("larger than 20 MB")
    page.reload()
    expect(page.locator(".list tbody")).to_have_count(40)
    assert "onerror" not in page.content()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
