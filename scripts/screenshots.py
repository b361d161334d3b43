"""Take the screenshots in docs/: `make screenshots`."""

from pathlib import Path

from tests.browser import Inspector, app, chromium

DOCS = Path(__file__).parent.parent / "docs"
TOKENIZERS = [
    "hf:openai-community/gpt2",
    "hf:FacebookAI/xlm-roberta-base",
    "hf:google-bert/bert-base-uncased",
]


def main():
    with app(*TOKENIZERS) as url, chromium() as browser:
        light = Inspector(browser, url, height=960, device_scale_factor=1.5)
        light.sidebar.get_by_text("errors,").nth(1).wait_for(timeout=70_000)  # Lint's counts.
        light.cell(0, row=4).locator(".striped").first.click()
        light.editor.hover()
        light.page.wait_for_timeout(1000)
        light.page.screenshot(path=DOCS / "inspect.png")

        dark = Inspector(browser, url, color_scheme="dark", device_scale_factor=1.5)
        dark.paste("Café\x04 costs 12345 ₹\nक्षत्रिय 🦙")
        dark.press("Pieces")
        dark.page.wait_for_timeout(1000)
        dark.view.screenshot(path=DOCS / "pieces.png")


if __name__ == "__main__":
    main()
