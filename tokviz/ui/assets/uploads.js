// Streamlit drops an upload if its menu closes before the files have arrived. So until then, a
// click outside the menu and Escape do nothing. app.css dims the page, and says why.

const MENU = '[data-testid="stPopoverBody"]';
const OVERLAY = "[data-st-overlay-root]";
const UPLOADING = `${MENU} [data-testid="stFileChipIconSpinner"]`;

function keepMenusOpenWhileUploading() {
  /** Whether files were chosen that Streamlit does not show yet, since it asks the server first. */
  let isStarting = false;
  const shown = new MutationObserver(() => {
    isStarting = false;
    shown.disconnect();
  });

  /** @param {Event} event */
  function filesChosen({ target }) {
    if (!(target instanceof HTMLInputElement && target.files?.length)) return;
    const uploader = target.closest(`${MENU} [data-testid="stFileUploader"]`);
    isStarting = uploader !== null;
    if (uploader) shown.observe(uploader, { childList: true, subtree: true });
  }

  /** @param {Event} event */
  function refuseToClose(event) {
    if (!isStarting && !document.querySelector(UPLOADING)) return;
    isStarting = false; // Streamlit may ignore all of the files, and then never shows any.
    event.preventDefault();
    event.stopImmediatePropagation();
  }

  /** @param {MouseEvent} event */
  function clicked(event) {
    // An overlay is the menu, or the list of a select box in it.
    const overlay = event.target instanceof Element && event.target.closest(OVERLAY);
    if (!overlay) refuseToClose(event);
  }

  addEventListener("change", filesChosen, { capture: true });
  addEventListener("click", clicked, { capture: true });
  addEventListener("keydown", (event) => event.key === "Escape" && refuseToClose(event), {
    capture: true,
  });
}
