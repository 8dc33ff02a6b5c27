"""Opens the site in Chromium, as a laptop and as a phone, with scripts and without.

Usage: make check-page. It needs `chromium` and `chromedriver`.
"""

import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By

SCREENS = {"laptop": (1280, 800), "phone": (390, 844)}


def browser(width, height, scripts):
    options = webdriver.ChromeOptions()
    options.add_argument("--headless")
    options.add_argument("--no-sandbox")  # for root, and the page is our own
    driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
    return driver


def texts(driver, selector):
    return [cell.text for cell in driver.find_elements(By.CSS_SELECTOR, selector) if cell.text]


def check_sorting_and_filtering(driver):
    solo = texts(driver, "#headline th").index("Solo") + 1
    before = texts(driver, column := f"#headline td:nth-child({solo})")
    driver.find_element(By.CSS_SELECTOR, f"#headline th:nth-child({solo}) button").click()
    means = [float(text[:5]) for text in texts(driver, column)]
    assert means == sorted((float(text[:5]) for text in before), reverse=True)
    cells = texts(driver, "#headline td:first-child")
    driver.find_element(By.CSS_SELECTOR, "#headline input").send_keys("CIFAR-10 disjoint")
    wanted = [cell for cell in cells if "CIFAR-10," in cell and "Disjoint" in cell]
    assert wanted and texts(driver, "#headline td:first-child") == wanted
    assert texts(driver, "#headline output") == [f"{len(wanted)} of {len(cells)} rows"]


def check_first_screen(driver, width, height):
    verdict = driver.find_element(By.CSS_SELECTOR, "#verdict p").rect
    assert verdict["y"] + verdict["height"] <= height
    for table in driver.find_elements(By.CSS_SELECTOR, "#first table, #claims table"):
        assert table.rect["x"] + table.rect["width"] <= width


def check(page, screen, scripts):
    width, height = SCREENS[screen]
    with browser(width, height, scripts) as driver:
        driver.get(page.as_uri())
        tall = driver.execute_script("return document.body.scrollHeight")
        if page.parent.name != "gpu":
            check_first_screen(driver, width, height)
        elif scripts:
            check_sorting_and_filtering(driver)
        assert bool(driver.find_elements(By.TAG_NAME, "input")) == scripts
        folded = driver.find_element(By.CSS_SELECTOR, "details:not([open])")
        folded.find_element(By.TAG_NAME, "summary").click()
        assert folded.find_element(By.TAG_NAME, "figure").is_displayed()
        driver.execute_script("for (d of document.querySelectorAll('details')) d.open = true")
        assert driver.execute_script("return document.documentElement.scrollWidth") <= width
        assert driver.execute_script("return [...document.images].every(i => i.naturalWidth)")
        assert driver.execute_script("return performance.getEntriesByType('resource')") == []
    print(f"{screen}, {'with' if scripts else 'without'} scripts: {tall} pixels tall")


if __name__ == "__main__":
    for screen in SCREENS:
        for scripts in (True, False):
            for page in ("index.html", "gpu/index.html"):
                check(Path(sys.argv[1], page).resolve(), screen, scripts)
