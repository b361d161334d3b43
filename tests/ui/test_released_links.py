"""Links show what they showed in the release."""

import pytest

from tests.release import links


@pytest.mark.parametrize("name", links.LINKS)
def test_a_link(name, browser, url):
    page = browser.new_page()
    links.follow(page, url, name)
    page.close()
