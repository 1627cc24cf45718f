"""The report in headless Chromium, with the network off."""

import json
import os
import shutil

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

import abm
from tests.report.studies import study

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
AWKWARD = [
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=alert(1)>",
    "\"' + datum.x + '\\",
    "{{ 7 * 7 }} ${x} <!--",
    "__proto__",
    "constructor",
    "Café 広告",
]


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        chromium.set_network_conditions(offline=True, latency=0, throughput=0)
        chromium.get("about:blank")
        yield chromium


def open_report(browser, result, folder):
    address = abm.write_report(result, folder / "report.html").as_uri()
    browser.get_log("performance")
    browser.get(address)
    WebDriverWait(browser, 60, 0.1).until(lambda _: browser.execute_script("return document.body.dataset.drawn"))
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in asked if not url.startswith("data:")} == {address}
    marks = browser.execute_script(
        "return [...document.querySelectorAll('figure')].map(f => f.querySelectorAll('.role-mark > *').length)"
    )
    assert marks and all(marks)
    unseen = ".role-legend-symbol path[stroke-dasharray]:is([opacity='0'], [stroke='transparent'], :not([stroke]))"
    assert not browser.find_elements(By.CSS_SELECTOR, unseen)
    assert browser.get_log("browser") == []


def picked(browser, index):
    """The picker's label, and its figure's text and lines, after choosing a keyword."""
    figure = browser.find_element(By.CSS_SELECTOR, "figure:has(select)")
    picker = Select(figure.find_element(By.TAG_NAME, "select"))
    picker.select_by_index(index)
    name = picker.first_selected_option.get_property("textContent").rpartition(": ")[0]
    title = figure.find_element(By.CSS_SELECTOR, ".role-title-text:not(.role-scope *)")
    WebDriverWait(browser, 10, 0.1).until(lambda _: title.get_property("textContent") == f"Bids on keyword {name}")
    lines = [line.get_attribute("d") for line in figure.find_elements(By.CSS_SELECTOR, ".mark-line path")]
    return name, figure.find_element(By.CSS_SELECTOR, "svg.marks").get_property("textContent"), lines


@pytest.mark.parametrize("name", ["phases", "two keys", "three keys"])
def test_every_figure_is_drawn_with_no_complaint_and_no_request(browser, name, tmp_path):
    open_report(browser, study(name), tmp_path)


def test_the_picker_changes_the_keyword(browser, tmp_path):
    open_report(browser, study("compare"), tmp_path)
    (first, _, before), (second, _, after) = picked(browser, 0), picked(browser, 1)
    assert first != second and before != after
    assert len(before) == len(after) == 2 * 5
    assert browser.get_log("browser") == []


def test_names_stay_text(browser, tmp_path):
    ads = pd.DataFrame({"advertiser": AWKWARD, "value": range(9, 2, -1), "ctr_1": 0.2, "ctr_2": 0.1})
    pd.DataFrame({"keyword": AWKWARD}).merge(ads, how="cross").to_csv(tmp_path / "market.csv", index=False)
    result = abm.run(tmp_path / "market.csv", {"exploration.distances": [1], "exploration.rate": 0.45, "epochs": 4})
    open_report(browser, result, tmp_path)
    seen = [picked(browser, index) for index in range(len(AWKWARD))]
    assert sorted(name[:39] for name, _, _ in seen) == sorted(name[:39] for name in AWKWARD)
    assert all(name[:20] in seen[0][1] for name in AWKWARD)
    assert len(seen[0][2]) == len(AWKWARD)
    assert browser.title != "ran" and not browser.find_elements(By.TAG_NAME, "img")
    assert browser.get_log("browser") == []
