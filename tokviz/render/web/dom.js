// Every string reaches the page as a text node, so nothing in a text or a piece is ever markup.

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function button(className, label, title, onclick) {
  const node = withAttributes(el("button", className, label), { type: "button", title });
  node.onclick = onclick;
  return node;
}

/** Like `replaceChildren`, but keeps what is unchanged, so that it needs no new layout or paint. */
function update(parent, children) {
  const old = [...parent.childNodes];
  children.forEach((fresh, number) => {
    const node = old[number];
    if (!node) return parent.append(fresh);
    if (node === fresh) return;
    if (fresh.tagName === "DIV" && node.cloneNode().isEqualNode(fresh.cloneNode())) {
      update(node, [...fresh.childNodes]);
    } else if (!node.isEqualNode(fresh)) return node.replaceWith(fresh);
    Object.assign(node, { mark: fresh.mark, onclick: fresh.onclick });
  });
  for (const node of old.slice(children.length)) node.remove();
}

const grouped = new Intl.NumberFormat("en-US").format;

const statusClass = (status) => status.replace(" ", "-");
