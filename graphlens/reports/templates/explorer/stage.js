// Draws a scene of boxes and arrows, and lets the reader pan and zoom it.

const canvas = byId("canvas");
const theme = getComputedStyle(document.documentElement);
const NAME_FONT = `600 13px ${theme.getPropertyValue("--sans")}`;
const PLACE_FONT = `11px ${theme.getPropertyValue("--mono")}`;
const ROOM = { side: 20, top: 48, bottom: 16 };
const ZOOM = { least: 0.1, most: 3, fitted: 1.2, step: 1.3 };

/** Each kind has its own outline, so that it can be told without colour. */
function outline({ kind, width: w, height: h }) {
  if (kind === "resource") return `M8 0H${w - 8}L${w} ${h / 2}L${w - 8} ${h}H8L0 ${h / 2}Z`;
  if (kind === "mirror") return `M0 0H${w}V${h - 10}L${w - 10} ${h}H0ZM${w - 10} ${h}V${h - 10}H${w}`;
  if (kind === "folder") return `M0 -4H34L38 0H${w}V${h}H0Z`;
  return `M7 0H${w - 7}q7 0 7 7V${h - 7}q0 7 -7 7H7q-7 0 -7 -7V7q0 -7 7 -7Z`;
}

function drawBox(box) {
  const style = classes("box", box.kind, box.tone, box.tone && "toned", ...["faded", "chosen", "described"].filter((name) => box[name]));
  const room = box.width - 22;
  const nameAt = box.eyebrow ? { x: 13, y: 33 } : { x: box.width / 2, y: box.height / 2 + 5, "text-anchor": "middle" };
  const onclick = (event) => {
    if (!box.action) return;
    event.preventDefault();
    box.action();
  };
  return svg(
    "a",
    { class: style, href: box.link ?? location.hash, transform: `translate(${box.x} ${box.y})`, onclick },
    svg("title", {}, box.hint ?? box.name),
    svg("path", { class: "shape", d: outline(box) }),
    box.eyebrow && svg("text", { class: "eyebrow", x: 13, y: 17 }, box.eyebrow.toUpperCase()),
    svg("text", { class: "name", ...nameAt }, fitted(box.name, NAME_FONT, room)),
    box.place && svg("text", { class: "place", x: 13, y: 49 }, fitted(box.place, PLACE_FONT, room)),
    box.badge && drawBadge(box.badge, box.width),
  );
}

function drawBadge(text, right) {
  const width = 8 + 7 * text.length;
  return svg(
    "g",
    { class: "badge", transform: `translate(${right - width + 7} -9)` },
    svg("rect", { width, height: 16, rx: 8 }),
    svg("text", { x: width / 2, y: 12 }, text),
  );
}

function drawArrow({ path, tone, silent, faded, both }) {
  const style = classes("arrow", tone, tone && "toned", silent && "silent", faded && "faded");
  const tips = { "marker-end": `url(#tip-${tone ?? "plain"})`, "marker-start": both ? "url(#tip-plain)" : null };
  return svg("path", { class: style, d: path, ...tips });
}

const stage = {
  scene: null,
  view: { x: 0, y: 0, scale: 1 },

  show(scene) {
    this.scene = scene;
    const prominence = (arrow) => (arrow.faded ? 0 : arrow.tone ? 2 : 1);
    const arrows = [...scene.arrows].sort((a, b) => prominence(a) - prominence(b));
    const blank = svg("text", { class: "blank" }, "No component was recognised, so there is no map.");
    byId("world").replaceChildren(...arrows.map(drawArrow), ...(scene.boxes.length ? scene.boxes.map(drawBox) : [blank]));
  },

  /** Brings into view the boxes that stand out, or all of them. */
  fit() {
    const lit = this.scene.boxes.filter((box) => !box.faded);
    const whole = lit.length === 0 || lit.length === this.scene.boxes.length;
    const boxes = whole ? [{ x: 0, y: 0, width: this.scene.width, height: this.scene.height }] : lit;
    const [left, top] = ["x", "y"].map((side) => Math.min(...boxes.map((box) => box[side])));
    const width = Math.max(...boxes.map((box) => box.x + box.width)) - left;
    const height = Math.max(...boxes.map((box) => box.y + box.height)) - top;
    const across = canvas.clientWidth - 2 * ROOM.side;
    const down = canvas.clientHeight - ROOM.top - ROOM.bottom;
    if (across <= 0 || down <= 0) return;
    const scale = Math.min(ZOOM.fitted, across / width, down / height);
    const x = ROOM.side + (across - width * scale) / 2 - left * scale;
    this.move({ x, y: ROOM.top + (down - height * scale) / 2 - top * scale, scale });
  },

  move(view) {
    this.view = view;
    byId("world").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  },

  pan(right, down) {
    this.move({ ...this.view, x: this.view.x + right, y: this.view.y + down });
  },

  zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const scale = Math.min(ZOOM.most, Math.max(ZOOM.least, this.view.scale * factor));
    const change = scale / this.view.scale;
    this.move({ x: x - (x - this.view.x) * change, y: y - (y - this.view.y) * change, scale });
  },
};

function listenToStage() {
  const onWheel = (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    stage.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event.clientX - left, event.clientY - top);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  let held = null;
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  canvas.addEventListener("pointerdown", (event) => (held = event));
  window.addEventListener("pointerup", () => (held = null));
  canvas.addEventListener("pointermove", (event) => {
    if (!held) return;
    const [right, down] = [event.clientX - held.clientX, event.clientY - held.clientY];
    // Capturing the pointer swallows the click, so a trembling hand must not count as a drag.
    if (!canvas.hasPointerCapture(event.pointerId) && Math.hypot(right, down) < 4) return;
    canvas.setPointerCapture(event.pointerId);
    stage.pan(right, down);
    held = event;
  });

  const pans = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
  canvas.addEventListener("keydown", (event) => {
    if (!pans[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    stage.pan(...pans[event.key]);
  });
  byId("zoom-in").addEventListener("click", () => stage.zoom(ZOOM.step));
  byId("zoom-out").addEventListener("click", () => stage.zoom(1 / ZOOM.step));
  byId("zoom-fit").addEventListener("click", () => stage.fit());
  new ResizeObserver(() => stage.fit()).observe(canvas);
}
