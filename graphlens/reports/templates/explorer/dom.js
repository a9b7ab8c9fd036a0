// Building elements. Text only ever becomes a text node, so nothing that was analysed can turn into markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("canvas").namespaceURI, tag), attributes, children);
const classes = (...names) => names.filter(Boolean).join(" ");

/** A sentence whose `code spans` and calls() are set as code. */
const prose = (text) =>
  text.split(/(`[^`]+`|[\w.$#]+\(\))/).map((piece, index) => (index % 2 ? html("code", {}, piece.replaceAll("`", "")) : piece));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const baseName = (file) => file.slice(file.lastIndexOf("/") + 1);

const ruler = document.createElement("canvas").getContext("2d");

/** The text, cut in the middle to fit a width: names and places differ at their ends. */
function fitted(text, font, width) {
  ruler.font = font;
  let shown = text;
  for (let keep = Math.min(text.length, 60) - 1; keep > 2 && ruler.measureText(shown).width > width; keep--) {
    shown = `${text.slice(0, Math.ceil(keep / 2))}…${text.slice(-Math.floor(keep / 2))}`;
  }
  return shown;
}

/** Choices that outlive the page, where the browser lets a file keep any. */
const preferences = {
  values: {},
  get(name) {
    try {
      return this.values[name] ?? localStorage.getItem(`graphlens.${name}`);
    } catch {
      return null;
    }
  },
  set(name, value) {
    this.values[name] = value;
    try {
      localStorage.setItem(`graphlens.${name}`, value);
    } catch {
      // It then holds for this visit only.
    }
  },
};
