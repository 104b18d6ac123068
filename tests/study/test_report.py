"""The report of a user's own study, in a browser and sent alone."""

import re
import shutil

import pytest

from dynrisk.study.chapters import cohort_chapter, present
from dynrisk.study.report import write_report

TITLE = "Our <b>registry</b>"
A4_TEXT_WIDTH = 680  # 180 mm, in the pixels of CSS


@pytest.fixture(scope="module")
def report(thesis_run, tmp_path_factory):
    folder, data, options = thesis_run
    summaries, labels = [str(folder / "data" / f"{name}.csv") for name in data], {"labels": {"x": "Dose (mg)"}}
    present("thesis", "table", summaries, str(folder), TITLE, options | labels)
    present("thesis", "figure", summaries, str(folder), TITLE, {"time_label": "Years"} | labels)
    cohort = {"title": TITLE, "visits": "visits.csv", "sources": []}
    page, settings = folder.parents[1] / "report.html", {"seed": 1, "cohorts": {"mine": cohort}, "thesis": {}}
    write_report([cohort_chapter("thesis", "mine", cohort, "")], settings, str(page), str(page.with_suffix(".json")))
    return shutil.copy(page, tmp_path_factory.mktemp("alone") / "sent.html").as_uri()


def test_it_is_the_users_own_and_opens_with_findings(report, open_page):
    page = open_page(report)
    assert page.title() == page.inner_text("h1") == TITLE
    finding = page.locator("#findings li").first
    assert "links the hazard to the marker's current value" in finding.inner_text()
    assert finding.bounding_box()["y"] < 450
    text = page.text_content("body")
    assert "y ~ time + x" in text and "Dose (mg)" in text
    assert not re.search("thesis|bio-?shift|polak", re.sub(r"base64,[^\"]*", "", page.content()), re.IGNORECASE)


def test_every_link_leads_somewhere_and_every_item_can_be_saved(report, open_page, thesis_run):
    page = open_page(report)
    anchors = page.eval_on_selector_all("[id]", "all => all.map(each => '#' + each.id)")
    links = page.eval_on_selector_all("a", "all => all.map(each => each.getAttribute('href').slice(0, 60))")
    assert len(anchors) == len(set(anchors))
    assert {link for link in links if not link.startswith("data:")} <= set(anchors)
    assert page.locator(".item:not(:has(a[download]))").count() == 0 < page.locator(".item").count()
    for item, name, path in [
        ("table_2", "CSV", "tables/table_2.csv"),
        ("table_2", "LaTeX", "tables/table_2.tex"),
        ("figure_4", "PDF", "figures/figure_4.pdf"),
    ]:
        with page.expect_download() as download:
            page.locator(f"#models-mine-{item}").get_by_role("link", name=name).click()
        assert download.value.path().read_bytes() == (thesis_run[0] / path).read_bytes()


def test_on_a_phone_the_contents_stay_in_reach_and_a_figure_enlarges(report, open_page):
    page = open_page(report, width=390)
    item = page.locator("#models-mine-figure_4")
    before = item.locator("img").bounding_box()["width"]
    item.get_by_label("Enlarge").check()
    assert before < 390 < 700 < item.locator("img").bounding_box()["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("scrollY") > 900 and 0 <= page.get_by_role("link", name="Contents").bounding_box()["y"] < 30


def test_a_folded_table_opens_and_keeps_its_header(report, open_page):
    page = open_page(report)
    page.set_viewport_size({"width": 1280, "height": 150})
    item = page.locator("#models-mine-table_5")
    assert not item.locator("table").is_visible()
    item.locator("summary").click()
    box = item.locator(".scroll")
    assert box.evaluate("box => { box.scrollTop = 999; return box.scrollTop }") > 0
    assert item.locator("th").first.bounding_box()["y"] == pytest.approx(box.bounding_box()["y"], abs=1)


def test_on_a4_every_table_is_unfolded_and_no_column_leaves_the_page(report, open_page):
    page = open_page(report, width=A4_TEXT_WIDTH)
    page.emulate_media(media="print")
    edges = page.eval_on_selector_all(
        "th, img", "all => all.map(each => each.checkVisibility() ? each.getBoundingClientRect().right : -1)"
    )
    assert len(edges) > 80 and 0 < min(edges) <= max(edges) <= A4_TEXT_WIDTH
