"""Links show what they showed in the release."""

import pytest
from playwright.sync_api import expect

from tests.release import cases


@pytest.mark.parametrize("name", cases.LINKS)
def test_a_link(name, browser, url):
    page, released = browser.new_page(), cases.recorded()[name]
    for selector, locator in cases.follow(page, url, name).items():
        expect(locator).to_have_text(released[selector])
    page.close()
