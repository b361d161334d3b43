// Mounts each token view of a saved page.

for (const host of document.querySelectorAll("[data-tokens]")) {
  const root = host.attachShadow({ mode: "open" });
  root.append(document.getElementById("view-style").content.cloneNode(true));
  const view = new TokenView(root);
  view.show(Uint8Array.from(atob(host.dataset.tokens), (c) => c.charCodeAt(0)));
  if (view.model.state) view.state = view.model.state;
}

// In a notebook, the frame takes the height of its content.
if (window.frameElement) {
  const fit = () => (frameElement.style.height = `${document.body.offsetHeight}px`);
  new ResizeObserver(fit).observe(document.body);
}
