"""The site and the report, in one browser that all of these tests share."""

import csv
import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from pages import NAMES, address, build_site, write_odd_entries
from support import cli, committed, write

from unlearnbench import evaluate
from unlearnbench.leaderboard.entries import load_entry, record_rerun
from unlearnbench.results.store import save_scorecard

pytestmark = pytest.mark.browser
DESKTOP, PHONE = 1280, 390
OUTSIDE = {"source": "fade-out==1.0", "paper": "https://example.org/paper", "summary": "Fades."}


class Browser:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, page, width=DESKTOP):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get("about:blank")
        self.driver.get(page)
        self.wait_for_charts()

    def wait_for_charts(self):
        self.run("return new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        drawn = "[...document.querySelectorAll('.chart')].map(chart => chart.drawn)"
        self.run(f"return Promise.all({drawn}).then(() => null)")

    def each(self, selector, expression):
        """Return the value of a JavaScript expression in `e`, for each element that is shown."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"return {found}.map(e => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent.trim()")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += ["disable-features=BackForwardCache"]  # so that Back has to restore the page
    flags += ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*flags, f"user-data-dir={tmp_path_factory.mktemp('profile')}"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    yield Browser(chromium)
    assert not chromium.get_log("browser")


@pytest.fixture(scope="module")
def site(own_folders, tmp_path_factory):
    """The committed class suites, with an outside entry, a re-run one and a sample-level suite."""
    folder = tmp_path_factory.mktemp("board")
    for suite in "cifar10", "digits", "celeba":
        shutil.copytree(source := committed(suite=suite).parent, folder / "results" / source.name)
    content = json.loads(committed().read_text())
    content["submission"] |= OUTSIDE
    for explicit in {}, {"rate": 2}:  # both land on the very spot of lbhr
        for card in content["scorecards"]:
            card["method"] |= {"name": "fade-out", "explicit": explicit}
        write(folder / f"results/fade-out-{len(explicit)}.json", json.dumps(content))
    record_rerun(load_entry(committed("pe")), folder / "results")
    for method in "original", "retrain", "finetune":
        save_scorecard(evaluate(method, "digits-samples"), folder / "results")
    return build_site(folder / "results", folder / "site")


def path_of(page):
    return Path(url2pathname(urlsplit(page).path))


def section(suite):
    return f"#p{committed(suite=suite).parent.name.split('-')[-1]}"


def test_every_link_leads_to_a_place_on_the_site(browser, site):
    browser.open(site)
    links = set(browser.each("a", "e.href"))
    browser.open(site.replace("index", "method-fade-out"))
    links |= set(browser.each("a", "e.href"))
    assert OUTSIDE["paper"] in links and "fade-out==1.0" in browser.driver.page_source
    for link in (link for link in links if link.startswith("file:")):
        text, anchor = path_of(link).read_text(encoding="utf-8"), urlsplit(link).fragment
        assert not anchor or text.count(f'id="{anchor}"') == 1, link


def test_the_rows_are_marked_and_the_data_has_them_all(browser, site):
    browser.open(site)
    name = "e.parentNode.querySelector('a').textContent"
    assert set(browser.each(".board .ours", name)) == {"excise"}
    assert browser.each(".board .rerun", name) == ["pe"]
    shown = browser.texts(".board .name a")
    sheet, data = (path_of(link).read_text("utf-8") for link in browser.each("#data a", "e.href"))
    assert [row["Method"] for row in csv.DictReader(sheet.splitlines())] == shown
    assert [e["method"]["label"] for t in json.loads(data)["tables"] for e in t["entries"]] == shown


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_each_mark_can_be_hit_and_leads_to_its_own_method_and_table(browser, site, width):
    browser.open(site, width)
    under_the_pointer = """(() => {
        e.scrollIntoView({block: "center"});
        const box = e.getBoundingClientRect(), table = e.closest("section");
        const hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
        const name = e.getAttribute("aria-label").replace(" (ours)", "");
        const row = [...table.querySelectorAll(".name a")].find(a => a.textContent == name);
        return box.width < 3 ? null : [table.id, hit.__data__?.href, row.getAttribute("href")];
    })()"""
    marks = [m for m in browser.each(".chart .role-mark [aria-label]", under_the_pointer) if m]
    assert {table for table, *_ in marks} == set(browser.each(".protocol", "e.id"))
    assert [m for m in marks if m[1] != m[2] or f"#{m[0]}" not in m[1]] == []


def test_a_click_on_a_mark_opens_its_result_and_back_returns(browser, site):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.support.wait import WebDriverWait

    browser.open(site)
    for suite, label in ("digits", "fade-out rate=2"), ("cifar10", "lbhr"):
        mark = browser.find(f"{section(suite)} .dots [aria-label='{label}']")
        browser.run("arguments[0].scrollIntoView({block: 'center'})", mark)
        ActionChains(browser.driver, duration=0).click(mark).perform()
        WebDriverWait(browser.driver, 60, 0.05).until(lambda _: browser.texts(":target h2"))
        assert browser.texts(":target h2")[0].startswith(f"{label} on {suite}:")
        browser.driver.back()
        browser.wait_for_charts()


def test_the_filter_and_the_order_survive_back(browser, site):
    browser.open(site)
    table = section("cifar10")
    names = f"{table} .sortable .name a"
    (box := browser.find(f"{table} [type=search]")).send_keys("LB-HR")
    assert browser.texts(names) == ["lbhr"]
    box.send_keys("x")
    assert not browser.texts(names) and browser.texts(f"{table} .none")
    box.send_keys("\b" * 6, "TSBG")
    for _ in range(2):
        browser.find(f"{table} th.name").click()
    assert browser.texts(names) == ["tsbgrm", "tsbgm"]
    browser.find(f"{table} .sortable tr:not([hidden]) a").click()
    assert browser.texts("h1") == ["tsbgrm"]
    browser.driver.back()
    assert browser.each(f"{table} [type=search]", "e.value") == ["TSBG"]
    assert browser.texts(names) == ["tsbgrm", "tsbgm"]


def test_figures_and_verdicts_sort_by_value(browser, site):
    browser.open(site)
    table = section("cifar10")
    for descending in False, True:
        browser.find(f"{table} th:nth-child(5)").click()
        fa = [float(t.split()[0]) for t in browser.texts(f"{table} .sortable td:nth-child(5)")]
        assert len(set(fa)) > 5 and fa == sorted(fa, reverse=descending)
    browser.find(f"{table} th.verdict").click()
    verdicts = browser.texts(f"{table} .sortable .verdict .tag")
    shares = [int(text.split()[1][:-1]) for text in verdicts if text.startswith("hidden")]
    assert shares == sorted(shares) and shares[0] < 100 and verdicts[-1] == "not forgotten"


def test_on_a_phone_verdicts_are_in_view_and_labels_can_be_read(browser, site):
    report = address(cli("report", committed(), committed(suite="cifar10"), committed("pe")))
    for page in site, site.replace("index", "method-finetune"), report:
        browser.open(page, PHONE)
        assert browser.run("return document.documentElement.scrollWidth") <= PHONE
        edges = browser.each("td .tag, .banner", "e.getBoundingClientRect().right")
        assert edges and max(edges) <= PHONE - 10, page
        heights = browser.each("svg text", "e.getBoundingClientRect().height")
        assert min(filter(None, heights)) >= 11


def test_names_stay_text_on_every_page_and_in_the_charts(browser):
    from selenium.webdriver import ActionChains

    def nothing_was_injected():
        return not browser.run("return document.querySelector('img, [href^=javascript]')")

    for suite in "digits", "celeba":
        write_odd_entries("odd", suite)
    browser.open(build_site("odd", "a/b/site"))
    assert {page.parent for page in Path().rglob("*.html")} == {Path("a/b/site")}
    assert set(browser.texts(".board .name a")) == set(NAMES)
    for figure in ".frontier", ".flow":
        marks = browser.each(f"{figure} .role-mark [aria-label]", "e.getAttribute('aria-label')")
        assert {mark.strip() for mark in marks} == set(NAMES)
    mark = browser.find(".dots [aria-label*=onerror]")
    browser.run("arguments[0].scrollIntoView({block: 'center'})", mark)
    ActionChains(browser.driver, duration=0).move_to_element(mark).perform()
    assert NAMES[1] in browser.texts("#vg-tooltip-element td") and nothing_was_injected()

    browser.driver.find_element("link text", NAMES[1]).click()
    browser.wait_for_charts()
    assert browser.texts("h1") == [NAMES[1]] and nothing_was_injected()
    assert {"a|b", "constructor", "__proto__"} <= set(browser.texts(".shifts svg text"))

    browser.open(address(cli("report", *Path("odd").glob("digits-*"))))
    assert {NAMES[0], "constructor", "__proto__"} <= set(browser.texts("svg text"))
    assert nothing_was_injected() and not browser.run("return document.scripts.length")
