"""Opens a report in Chromium, as a laptop and as a phone, with scripts and without.

Usage: make check-page PAGE=reports/cpu/index.html. It needs `chromium` and `chromedriver`.
"""

import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By

SCREENS = {"laptop": (1366, 768), "phone": (390, 844)}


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
    driver.find_element(By.CSS_SELECTOR, "#headline input").send_keys("moderate")
    assert texts(driver, "#headline td:first-child") == [c for c in cells if "Moderate" in c]


def check(page, screen, scripts):
    width, height = SCREENS[screen]
    with browser(width, height, scripts) as driver:
        driver.get(page.as_uri())
        tall = driver.execute_script("return document.body.scrollHeight")
        answers = driver.find_element(By.CSS_SELECTOR, "#answers ul").rect
        assert screen == "phone" or answers["y"] + answers["height"] <= height
        assert bool(driver.find_elements(By.TAG_NAME, "input")) == scripts
        if scripts:
            check_sorting_and_filtering(driver)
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
            check(Path(sys.argv[1]).resolve(), screen, scripts)
