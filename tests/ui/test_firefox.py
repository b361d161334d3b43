"""A smoke test in Debian's Firefox, which Playwright cannot drive."""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests import real
from tests.browser import PAINT_SECONDS, PAINTED_TEXT, free_port

FIREFOX = shutil.which("firefox-esr")

# Finds an element, also inside the components' shadow roots.
FIND = """const find = (selector) => [document, ...[...document.querySelectorAll("*")]
  .map((host) => host.shadowRoot)].map((root) => root?.querySelector(selector)).find(Boolean);"""


@pytest.fixture
def firefox(tmp_path):
    if FIREFOX is None:
        pytest.skip("firefox-esr is not installed")
    driver = Marionette(
        bin=FIREFOX,
        port=free_port(),
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "gecko.log"),
        prefs={"network.dns.disabled": True},  # It reaches nothing but the app.
    )
    driver.start_session()
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


def test_type_pin_leave_and_come_back(firefox, url):
    def wait_for(expression, expected=None):
        def holds(_):
            value = firefox.execute_script(f"{FIND} return {expression};", sandbox=None)
            return value if expected is None else value == expected

        return Wait(firefox, timeout=PAINT_SECONDS).until(
            holds, message=f"{expression} is not {expected}"
        )

    text = "नमस्ते مرحبا 🦙"
    painted = f"find('.view') && ({PAINTED_TEXT})(find('.view'))"
    firefox.set_window_rect(width=1440, height=1000)
    firefox.navigate(url)
    editor = wait_for("find('.editor[data-ready] textarea')")
    editor.send_keys(Keys.CONTROL, "a")
    editor.send_keys(text)
    wait_for(painted, text)
    wait_for("find('.lane .count').textContent", str(len(real.load("gpt2").encode(text))))
    wait_for("find('.cell > .run:last-child')").click()
    wait_for("find('.pinned').textContent.includes('LLAMA')")

    firefox.find_element(By.LINK_TEXT, "Regressions").click()
    wait_for("find('.tv-verdict')?.textContent.includes('Different')")
    firefox.execute_script("history.back()")
    wait_for(painted, text)
    wait_for("find('.pinned').textContent.includes('LLAMA')")
    firefox.refresh()
    wait_for(painted, text)
    assert firefox.find_elements(By.CSS_SELECTOR, "[data-testid=stException]") == []
