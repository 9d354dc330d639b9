"""In a real Chromium."""

import os
import shutil
from dataclasses import replace

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from mner.records import Entity, Kind
from tests.export.answers import DATED, EMPTY, FULL, REFUSED, TEXT, TUMOUR, answer, export, whole

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in ["--headless", "--disable-gpu", "--disable-quic", *QUIET, *as_root]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.set_window_size(1200, 900)
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, and gives a way to find its elements. Nothing may fail or be blocked."""

    def show(*answers):
        browser.get(export("html", tmp_path / "a.html", answers).as_uri())
        return lambda selector: browser.find_elements(By.CSS_SELECTOR, selector)

    yield show
    assert browser.get_log("browser") == []


def contents(elements):
    return [element.get_property("textContent") for element in elements]


def is_highlighted(mark):
    styles = map(mark.value_of_css_property, ("background-color", "outline-style"))
    return list(styles) != ["rgba(0, 0, 0, 0)", "none"]


def test_entities_are_highlighted_in_the_unchanged_text(show):
    find = show(FULL, EMPTY, REFUSED)
    assert contents(find(".text")) == [TEXT, ""]
    assert contents(find("mark")) == [entity.text for entity in FULL[1].entities]
    assert all(map(is_highlighted, find("mark")))
    assert "line-through" in find("mark")[0].value_of_css_property("text-decoration-line")
    assert contents(find("li div"))[:3] == [
        "高血压 absent 否认",
        "哮喘 someone else 母亲 code J45.9 哮喘",
        "阿莫西林 dose 0.5g route 口服",
    ]
    assert contents(find(".error, #summary")) == [
        "3 records, 1 refused",
        "RECORD_TOO_LARGE: split the record",
    ]


def test_the_filter_hides_a_label_and_brings_it_back(show):
    find = show(FULL)
    assert contents(find("nav label")) == ["disease3", "drug1", "lab_test1"]
    for expected in ([False, False, True, True, False], [True] * 5):
        find("nav label")[0].click()
        assert [row.is_displayed() for row in find("li")] == expected
        assert list(map(is_highlighted, find("mark"))) == expected
        assert all(mark.is_displayed() for mark in find("mark"))


def test_overlapping_entities_each_cover_their_own_text(show):
    text = "左肺下叶炎症"
    entities = [Entity(start, end, text[start:end], "x") for start, end in [(0, 4), (1, 2), (1, 6)]]
    find = show(answer("1", text, entities))
    assert contents(find(".text")) == [text]
    for number, entity in enumerate(entities):
        assert "".join(contents(find(f'mark[data-entity="{number}"]'))) == entity.text


def test_markup_in_a_record_stays_text(show, browser):
    markup = "\"'></p><script>document.title='x'</script><img src=x><!--&amp;"
    record, result = answer(markup, markup, [Entity(0, len(markup), markup, markup)], markup)
    find = show((replace(record, metadata={markup: markup}), result))
    assert contents(find("header span")) == [f"patient {markup} · {markup}: {markup} · model"]
    assert contents(find("h2, mark, li b, li > small, nav label span")) == [markup] * 5
    assert (len(find("script")), find("img"), browser.title) == (1, [], "mner")


def test_the_colour_follows_the_kind_and_not_the_label(show):
    find = show(whole("a", "drug"), whole("b", "药物", kind=Kind.DRUG), whole("c", "disease"))
    for selector, order in (("mark", (0, 1, 2)), ("nav label", (1, 2, 0))):
        colours = [each.value_of_css_property("background-color") for each in find(selector)]
        drug, chinese_drug, disease = (colours[index] for index in order)
        assert drug == chinese_drug != disease


def test_a_card_shows_the_date_and_metadata(show):
    assert contents(show(DATED, EMPTY)("header span")) == [
        "patient p1 · 2024-03-05T14:07:00 · 病区: 七 · model",
        "model",
    ]


def test_the_list_shows_a_heading_a_settled_date_and_candidates(show):
    find = show(TUMOUR)
    assert contents(find("li.heading, nav label")) == ["disease1", "出院诊断"]
    details = contents(find("li span"))
    assert (details[0], details[-1]) == ("time 3天前 (2024-03-02)", "candidate C34.9 肺癌")
    assert contents(find(".text i")) == ["3天前", "左", "肺上叶", "3cm", "IIIA期"]
