// What a reader would see of a page, measured in the browser.
({
  /** The visible texts, each with its element. */
  texts(selector = "body") {
    const walker = document.createTreeWalker(document.querySelector(selector), NodeFilter.SHOW_TEXT);
    const found = [];
    while (walker.nextNode()) {
      const element = walker.currentNode.parentElement;
      const text = walker.currentNode.data.trim();
      if (text && element.checkVisibility() && element.getBoundingClientRect().width) found.push({ text, element });
    }
    return found;
  },

  /** The texts that are drawn smaller than this many pixels. */
  smallerThan(least, selector) {
    const size = (element) => parseFloat(getComputedStyle(element).fontSize) * (element.getScreenCTM?.().a ?? 1);
    return this.texts(selector).filter(({ element }) => size(element) < least).map(({ text }) => text);
  },

  /** The texts whose contrast with what lies behind them is below WCAG AA. */
  faint() {
    const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
      for (const [colour, opacity] of [["white", 1], ...layers]) {
        Object.assign(pen, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
      }
      const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((each) => each / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
      return 0.2126 * r + 0.7152 * g + 0.0722 * b;
    };
    const contrast = (element) => {
      const styles = [];
      for (let at = element; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
      const shape = element.matches("text") && element.parentElement.querySelector(":scope > :is(.shape, rect)");
      const behind = [...styles.map((style) => [style.backgroundColor, 1]), ...(shape ? [[getComputedStyle(shape).fill, 1]] : [])];
      const ink = [styles.at(-1)[element.matches("text") ? "fill" : "color"], styles.reduce((all, style) => all * style.opacity, 1)];
      const [dark, light] = [luminance(behind), luminance([...behind, ink])].sort((a, b) => a - b);
      return (light + 0.05) / (dark + 0.05);
    };
    const seen = new Map(this.texts().map(({ text, element }) => [element, text]));
    return [...seen].filter(([element]) => contrast(element) < 4.5).map(([element, text]) => `${text}: ${contrast(element)}`);
  },

  /** The names on the stage that run over the edge of their box. */
  overrunning() {
    return [...document.querySelectorAll("#world .box > text")].filter((text) => {
      const [inner, outer] = [text, text.parentElement.querySelector(".shape")].map((each) => each.getBoundingClientRect());
      return inner.left < outer.left || inner.right > outer.right;
    }).map((text) => text.textContent);
  },

  /** Whether the page must be scrolled sideways. */
  isTooWide: () => document.documentElement.scrollWidth > innerWidth,
})
