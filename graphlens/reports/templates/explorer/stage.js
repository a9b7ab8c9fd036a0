// Draws a scene of boxes and arrows, and lets the reader pan and zoom it.

const canvas = byId("canvas");
const SANS = getComputedStyle(document.documentElement).getPropertyValue("--sans");
const FONTS = { name: `500 13px ${SANS}`, qualifier: `12px ${SANS}` };
const TEXT = { line: 15, padding: 7 };
/** `top` is for the controls, which a scene may run under if it needs the height. */
const ROOM = { side: 20, top: 52, bottom: 14 };
/** Unless the reader asks, the stage shrinks no further than `legible`, at which a name is 10 px high. */
const ZOOM = { least: 0.1, legible: 0.78, fitted: 1.2, most: 3, step: 1.3 };
/** A hand that trembles by fewer pixels is clicking, not dragging. */
const TREMBLE = 4;
/** Browsers refuse a page that changes its history many times a second. */
const REMEMBER_AFTER_MS = 200;

/** Each kind has its own outline, so that it can be told without colour. */
function outline({ kind, width: w, height: h }) {
  if (kind === "resource") return `M8 0H${w - 8}L${w} ${h / 2}L${w - 8} ${h}H8L0 ${h / 2}Z`;
  if (kind === "mirror") return `M0 0H${w}V${h - 8}L${w - 8} ${h}H0ZM${w - 8} ${h}V${h - 8}H${w}`;
  if (kind === "folder") return `M0 -4H34L38 0H${w}V${h}H0Z`;
  return `M7 0H${w - 7}q7 0 7 7V${h - 7}q0 7 -7 7H7q-7 0 -7 -7V7q0 -7 7 -7Z`;
}

/** A text is never cut. In a font that is wider than the layout allowed for, it is set narrower. */
function drawText([text, style], row, box) {
  const room = box.width - 2 * TEXT.padding;
  const squeezed = widthOf(text, FONTS[style]) > room && { textLength: room, lengthAdjust: "spacingAndGlyphs" };
  return svg("text", { class: style, x: box.width / 2, y: TEXT.padding + (row + 0.8) * TEXT.line, ...squeezed }, text);
}

function drawBox(box) {
  const states = ["faded", "chosen", "described", "worst"].filter((name) => box[name]);
  const rows = [...box.lines.map((line) => [line, "name"]), ...(box.qualifier ? [[box.qualifier, "qualifier"]] : [])];
  const onclick = (event) => {
    if (!box.action) return;
    event.preventDefault();
    box.action();
  };
  const look = { class: classes("box", box.kind, box.tone, box.tone && "toned", ...states), style: `--heat: ${box.heat || 0}` };
  return svg(
    "a",
    { ...look, href: box.link ?? "#", transform: `translate(${box.x} ${box.y})`, onclick },
    svg("title", {}, box.hint ?? box.name),
    svg("path", { class: "shape", d: outline(box) }),
    rows.map((row, index) => drawText(row, index, box)),
    !box.faded && drawBadges(box.counts ?? [], box.width + 7),
  );
}

/** One for each severity, the worst on the left. */
function drawBadges(counts, right) {
  return counts.toReversed().map(([severity, number]) => {
    const width = 19 + 8 * String(number).length;
    right -= width + 2;
    const [pill, label] = [svg("rect", { width, height: 16, rx: 8 }), svg("text", { x: width / 2, y: 12 }, `${SEVERITY_MARKS[severity]}${number}`)];
    return svg("g", { class: `badge ${severity}`, transform: `translate(${right} -11)` }, pill, label);
  }).reverse();
}

function drawArrow({ path, tone, heat, silent, faded, both }) {
  const style = classes("arrow", tone, tone && "toned", silent && "silent", faded && "faded");
  const tips = { "marker-end": `url(#tip-${tone ?? "plain"})`, "marker-start": both ? "url(#tip-plain)" : null };
  return svg("path", { class: style, style: `--heat: ${heat || 0}`, d: path, ...tips });
}

function boundsOf(boxes) {
  const [x, y] = ["x", "y"].map((side) => Math.min(...boxes.map((box) => box[side])));
  return { x, y, width: Math.max(...boxes.map((box) => box.x + box.width)) - x, height: Math.max(...boxes.map((box) => box.y + box.height)) - y };
}

const stage = {
  scene: { boxes: [], width: 0, height: 0 },
  view: { x: 0, y: 0, scale: 1 },
  /** Whether the reader chose the view. It then stays, and the history keeps it. */
  isSteered: false,

  show(scene) {
    this.scene = scene;
    const prominence = (arrow) => (arrow.faded ? 0 : arrow.tone ? 2 : 1);
    const arrows = scene.arrows.toSorted((a, b) => prominence(a) - prominence(b));
    const blank = svg("text", { class: "blank" }, "No component was recognised, so there is no map.");
    replace(byId("world"), arrows.map(drawArrow), scene.boxes.length ? scene.boxes.map(drawBox) : blank);
    byId("captions").textContent = scene.captions.join(" ");
  },

  /** Takes up the view that the reader left at this address, if any. */
  restore() {
    clearTimeout(this.timer);
    this.isSteered = Boolean(history.state?.view);
    if (this.isSteered) this.move(history.state.view);
    else this.frame();
  },

  remember() {
    clearTimeout(this.timer);
    history.replaceState(this.isSteered ? { view: this.view } : null, "");
  },

  /** Centres what is lit, or else everything. Of what does not fit, it shows the part around the box that matters most. */
  frame(least = ZOOM.legible) {
    const top = this.scene.height * ZOOM.legible > canvas.clientHeight - ROOM.top - ROOM.bottom ? ROOM.bottom : ROOM.top;
    const room = { width: canvas.clientWidth - 2 * ROOM.side, height: canvas.clientHeight - top - ROOM.bottom };
    if (room.width <= 0 || room.height <= 0) return;
    const lit = this.scene.boxes.filter((box) => !box.faded);
    const all = lit.length === this.scene.boxes.length ? { x: 0, y: 0, width: this.scene.width, height: this.scene.height } : boundsOf(lit);
    const focus = lit.find((box) => box.chosen) ?? lit.find((box) => box.worst) ?? lit[0] ?? all;
    const scale = Math.max(least, Math.min(ZOOM.fitted, room.width / all.width, room.height / all.height));
    const shift = (start, size) => {
      const seen = room[size] / scale;
      const wanted = focus[start] + (focus[size] - seen) / 2;
      return -scale * (seen >= all[size] ? all[start] + (all[size] - seen) / 2 : Math.min(Math.max(wanted, all[start]), all[start] + all[size] - seen));
    };
    this.move({ x: ROOM.side + shift("x", "width"), y: top + shift("y", "height"), scale });
  },

  move(view) {
    this.view = view;
    byId("world").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  },

  steer(view) {
    this.move(view);
    this.isSteered = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.remember(), REMEMBER_AFTER_MS);
  },

  fit() {
    this.frame(ZOOM.least);
    this.steer(this.view);
  },

  pan(right, down) {
    this.steer({ ...this.view, x: this.view.x + right, y: this.view.y + down });
  },

  zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const scale = Math.min(ZOOM.most, Math.max(ZOOM.least, this.view.scale * factor));
    const change = scale / this.view.scale;
    this.steer({ x: x - (x - this.view.x) * change, y: y - (y - this.view.y) * change, scale });
  },
};

function pointOf({ clientX, clientY }) {
  const { left, top } = canvas.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

/** One pointer drags, and two pinch. */
function listenToPointers() {
  const held = new Map();
  const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  canvas.addEventListener("dragstart", (event) => event.preventDefault());
  canvas.addEventListener("pointerdown", (event) => event.button === 0 && held.set(event.pointerId, pointOf(event)));
  for (const end of ["pointerup", "pointercancel"]) window.addEventListener(end, (event) => held.delete(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [held.get(event.pointerId), pointOf(event)];
    if (!before || (event.target !== canvas && apart(before, now) < TREMBLE)) return;
    canvas.setPointerCapture(event.pointerId); // which swallows the click
    const [, other] = [...held].find(([id]) => id !== event.pointerId) ?? [];
    if (other && apart(before, other)) stage.zoom(apart(now, other) / apart(before, other), (before.x + other.x) / 2, (before.y + other.y) / 2);
    stage.pan((now.x - before.x) / held.size, (now.y - before.y) / held.size);
    held.set(event.pointerId, now);
  });
}

function listenToStage() {
  const onWheel = (event) => {
    event.preventDefault();
    const { x, y } = pointOf(event);
    stage.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), x, y);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
  listenToPointers();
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
  new ResizeObserver(() => stage.isSteered || stage.frame()).observe(canvas);
}
