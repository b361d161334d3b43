// Saves what is in sight as a PNG, at twice the resolution.

const PICTURE_SCALE = 2;
const PICTURE_COLOURS = ["--st-background-color", "--st-text-color", "--st-primary-color", "--tokviz-type", "color-scheme"];

async function savePicture(root) {
  const copy = root.cloneNode(true);
  const theme = getComputedStyle(root);
  copy.classList.add("picture");
  copy.style.width = `${Math.max(root.offsetWidth, root.querySelector(".frame").scrollWidth + 2)}px`;
  for (const name of PICTURE_COLOURS) copy.style.setProperty(name, theme.getPropertyValue(name));
  keepRowsInSight(root.querySelector(".scroller"), copy);
  copy.querySelector(".tooltip").remove();
  root.after(copy);
  const { offsetWidth: width, offsetHeight: height } = copy;
  copy.remove();

  const { styleSheets, adoptedStyleSheets } = root.getRootNode();
  const rules = [...styleSheets, ...adoptedStyleSheets].flatMap((sheet) => [...sheet.cssRules]);
  copy.prepend(el("style", "", rules.map((rule) => rule.cssText).join("\n")));
  const markup = new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}"><foreignObject width="100%" height="100%">${markup}</foreignObject></svg>`;
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(svg.toWellFormed())}` });
  await image.decode();

  const canvas = Object.assign(el("canvas"), { width: width * PICTURE_SCALE, height: height * PICTURE_SCALE });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  Object.assign(el("a"), { href: canvas.toDataURL(), download: "tokens.png" }).click();
}

/** Rows at the edges stay whole. */
function keepRowsInSight({ children, scrollTop, clientHeight }, copy) {
  const rows = [...children].flatMap((block) => [...block.children]);
  copy.querySelectorAll(".row").forEach((node, n) => {
    const { offsetTop, offsetHeight } = rows[n];
    if (offsetTop + offsetHeight <= scrollTop || offsetTop >= scrollTop + clientHeight) node.remove();
  });
  for (const block of copy.querySelectorAll(".block:empty")) block.remove();
}
