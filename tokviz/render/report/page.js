// Mounts each token view of a saved page.

for (const host of document.querySelectorAll("[data-tokens]")) {
  const root = host.attachShadow({ mode: "open" });
  root.append(document.getElementById("view-style").content.cloneNode(true));
  new TokenView(root).show(Uint8Array.from(atob(host.dataset.tokens), (c) => c.charCodeAt(0)));
}

// In a notebook, the frame takes the height of its content.
if (window.frameElement) {
  const fit = () => (frameElement.style.height = `${document.body.offsetHeight}px`);
  new ResizeObserver(fit).observe(document.body);
}
