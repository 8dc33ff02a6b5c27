"""Does a new reader's tasks on the site in Chromium, as a laptop and as a phone.

Usage: make check-page. It needs `chromium` and `chromedriver`.
"""

import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

SCREENS = {"laptop": (1280, 800), "phone": (390, 844)}
OPEN_ALL = "for (const folded of document.querySelectorAll('details')) folded.open = true"
IS_ON_TOP = """
    const box = arguments[0].getBoundingClientRect();
    const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return arguments[0].contains(seen);
"""


def browser(width, height, scripts):
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--no-sandbox")  # for root, and the page is our own
    driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    return driver


def find(driver, selector):
    return driver.find_element(By.CSS_SELECTOR, selector)


def texts(driver, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)"
    return driver.execute_script(script, selector)


def visit(driver, page):
    driver.get("about:blank")
    driver.get(page.as_uri())


def wait_until(driver, condition):
    WebDriverWait(driver, 10).until(lambda _: condition())


def is_in_view(driver, element):
    return driver.execute_script(IS_ON_TOP, element)


def the_first_screen_names_the_paper_and_gives_the_verdict(driver, site):
    visit(driver, site / "index.html")
    assert "Hashimoto" in find(driver, "main > p").text
    assert is_in_view(driver, find(driver, ".code-age a"))
    assert len(texts(driver, "#shortlist tbody tr")) <= 6


def a_number_leads_to_the_row_that_gives_it(driver, site):
    visit(driver, site / "index.html")
    link = driver.find_element(By.XPATH, "//*[@id='shortlist']//tr[td='CE-FI']//a")
    number = link.text
    link.click()
    wait_until(driver, lambda: is_in_view(driver, find(driver, "tr:target td")))
    row = texts(driver, "tr:target td")
    assert row[0] == "CE-FI" and number in map(str.strip, row)


def a_table_of_the_paper_has_ours_beside_its_own(driver, site):
    visit(driver, site / "index.html")
    driver.find_element(By.PARTIAL_LINK_TEXT, "Table II(b)").click()
    wait_until(driver, lambda: is_in_view(driver, find(driver, "#table-ii-b figcaption")))
    ours, theirs, *_ = texts(driver, "#table-ii-b td.second")
    assert ours.startswith("ours") and theirs == "the paper's"


def a_rows_name_stays_in_view(driver, site):
    visit(driver, site / "comparison/index.html")
    for table in ("#headline", "#members"):
        script = "arguments[0].scrollIntoView(); arguments[0].scrollLeft = 1e5"
        driver.execute_script(script, find(driver, f"{table} .scroll"))
        for box in ("td:first-child", "td:last-child"):
            assert is_in_view(driver, find(driver, f"{table} {box}"))


def filters_find_their_rows_and_outlast_going_back(driver, site):
    def shown(table):
        return texts(driver, f"#{table} tbody tr:not([hidden])")

    visit(driver, site / "index.html")
    driver.execute_script(OPEN_ALL)
    wanted = {"reproduction-numbers": "Table V", "table-ii-b": "Soft Voting"}
    wanted["evidence-real-sites"] = "hospital"
    rows = {table: [row for row in shown(table) if wanted[table] in row] for table in wanted}
    for table, words in wanted.items():
        find(driver, f"#{table} input").send_keys(words)
        assert rows[table] and shown(table) == rows[table], words
    driver.find_element(By.LINK_TEXT, "The suite gpu.").click()
    driver.back()
    wait_until(driver, lambda: all(shown(table) == rows[table] for table in wanted))


def a_column_sorts_by_its_numbers(driver, site):
    visit(driver, site / "gpu/index.html")
    solo = texts(driver, "#headline th").index("Solo") + 1
    column = f"#headline td:nth-child({solo})"
    before = [float(text[:5]) for text in texts(driver, column)]
    find(driver, f"#headline th:nth-child({solo}) button").click()
    assert [float(text[:5]) for text in texts(driver, column)] == sorted(before, reverse=True)


def every_page_is_whole_and_fits_the_screen(driver, site):
    for page in [site / "index.html", *site.glob("*/index.html")]:
        visit(driver, page)
        folded = find(driver, "details:not([open])")
        find(folded, "summary").click()
        assert find(folded, "figure").is_displayed()
        driver.execute_script(OPEN_ALL)
        assert driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
        assert driver.execute_script("return [...document.images].every(i => i.naturalWidth)")


WITHOUT_SCRIPTS = [
    the_first_screen_names_the_paper_and_gives_the_verdict,
    a_number_leads_to_the_row_that_gives_it,
    a_table_of_the_paper_has_ours_beside_its_own,
    a_rows_name_stays_in_view,
    every_page_is_whole_and_fits_the_screen,
]
WITH_SCRIPTS = [
    *WITHOUT_SCRIPTS,
    filters_find_their_rows_and_outlast_going_back,
    a_column_sorts_by_its_numbers,
]

if __name__ == "__main__":
    for screen, scripts in (("laptop", True), ("phone", True), ("laptop", False)):
        with browser(*SCREENS[screen], scripts) as driver:
            for task in WITH_SCRIPTS if scripts else WITHOUT_SCRIPTS:
                task(driver, Path(sys.argv[1]).resolve())
        print(f"Every task works on a {screen}, {'with' if scripts else 'without'} scripts.")
