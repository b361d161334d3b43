import nbclient
import nbformat
from playwright.sync_api import expect

from tokviz.runtime.resources import SAMPLE_TEXTS

CELLS = {
    'import tokviz; tokviz.show("demo:bpe", "bytes", text="<b>🦙")': ".cell .run",
    'tokviz.diff("demo:bpe", "demo:regressed", text=" the")': ".tv-cause",
    'tokviz.lint("demo:char")': ".tv-facts",
    f'tokviz.stats("bytes", corpus={str(SAMPLE_TEXTS / "parallel")!r})': ".tv-table",
}


def test_results_draw_themselves_in_a_real_kernel(browser):
    cells = [*CELLS, "[len(result.to_frame()) > 0 for result in Out.values()]"]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    *drawn, frames = (cell.outputs[-1].data for cell in nbclient.execute(notebook).cells)
    assert frames["text/plain"] == "[True, True, True, True]"
    page = browser.new_page(offline=True)
    for output, selector in zip(drawn, CELLS.values(), strict=True):
        page.set_content(output["text/html"])
        expect(page.frame_locator("iframe").locator(selector).first).to_be_visible()
    page.close()
