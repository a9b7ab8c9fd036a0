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
const replace = (element, ...children) => (element.replaceChildren(), fill(element, {}, children));
/** Sets only the properties that differ, so that a long list is not styled again for one row. */
const update = (element, properties) => Object.entries(properties).forEach(([name, value]) => element[name] !== value && (element[name] = value));
const classes = (...names) => names.filter(Boolean).join(" ");

/** A sentence whose `code spans` and calls() are set as code. */
const prose = (text) =>
  text.split(/(`[^`]+`|[\w.$#]+\(\))/).map((piece, index) => (index % 2 ? html("code", {}, piece.replaceAll("`", "")) : piece));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const baseName = (file) => file.slice(file.lastIndexOf("/") + 1);

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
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
  /** Whether it was stored. If not, it holds for this visit only. */
  set(name, value) {
    this.values[name] = value;
    try {
      localStorage.setItem(`graphlens.${name}`, value);
      return true;
    } catch {
      return false;
    }
  },
};
