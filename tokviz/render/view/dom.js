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

const grouped = (number) => number.toLocaleString("en-US");

const statusClass = (status) => status.replace(" ", "-");
