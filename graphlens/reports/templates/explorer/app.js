// The address holds what is selected, so that every view has a link and Back works.

let wholeMap = false;

function selection() {
  const address = new URLSearchParams(location.hash.slice(1));
  return {
    finding: findings.find((each) => each.fingerprint === address.get("finding")),
    part: parts.find((each) => each.id === address.get("part")),
    coverage: address.has("coverage"),
  };
}

/** `preview` is a finding that the pointer rests on. */
function showStage(preview) {
  const { finding, part } = selection();
  const focused = Boolean(finding || part) && !wholeMap;
  const openFolder = (name, members) => sidebar.choose("parts", { name, parts: new Set(members) });
  if (!focused) stage.show(mapScene(sidebar.visible.findings, { finding: finding ?? preview, part }, openFolder));
  else stage.show(finding ? pathScene(finding) : blastScene(part));
  byId("stage").classList.toggle("focused", focused);
  byId("stage").style.setProperty("--wanted", `${stage.scene.height + ROOM.top + ROOM.bottom + 2}px`);
  const [own, whole] = byId("views").children;
  own.textContent = finding ? "This chain" : "Blast radius";
  own.setAttribute("aria-pressed", focused);
  whole.setAttribute("aria-pressed", !focused);
}

function show() {
  const { finding, part, coverage } = selection();
  const showing = finding ? "finding" : part ? "part" : coverage ? "coverage" : "overview";
  const content = {
    finding: () => findingDetail(finding),
    part: () => partDetail(part),
    coverage: () => [byId("coverage").content.cloneNode(true)],
    overview: () => [],
  };
  document.querySelector("main").dataset.showing = showing;
  byId("detail").replaceChildren(...content[showing]());
  showStage();
  stage.fit();
  byId("detail").scrollTop = 0;
  sidebar.mark(finding ?? part);
}

function switchView(whole) {
  wholeMap = whole;
  showStage();
  stage.fit();
}

function switchTheme() {
  const current = preferences.get("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  document.documentElement.dataset.theme = current === "dark" ? "light" : "dark";
  preferences.set("theme", document.documentElement.dataset.theme);
}

function listenToKeys() {
  const advance = (step) => () => sidebar.advance(selection()[sidebar.list === "parts" ? "part" : "finding"], step);
  const keys = {
    j: advance(1),
    k: advance(-1),
    "/": () => byId("search").select(),
    m: () => switchView(!wholeMap),
    t: switchTheme,
    "+": () => stage.zoom(ZOOM.step),
    "=": () => stage.zoom(ZOOM.step),
    "-": () => stage.zoom(1 / ZOOM.step),
    0: () => stage.fit(),
    "?": () => byId("help").togglePopover(),
    Escape: () => (location.hash = ""),
  };
  const inList = { ArrowDown: keys.j, ArrowUp: keys.k };
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("help").matches(":popover-open")) return;
    const typing = event.target.matches("input, select");
    if (typing && event.key === "Escape") event.target.blur();
    const walking = event.target.matches("body, .list a, #search") && inList[event.key];
    const action = walking || (!typing && keys[event.key]);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

function listenToPreferences() {
  document.documentElement.dataset.theme = preferences.get("theme") ?? "";
  byId("theme").addEventListener("click", switchTheme);
  byId("editor").append(...Object.keys(EDITORS).map((name) => html("option", {}, name)));
  byId("editor").value = chosenEditor();
  byId("folder").value = decodeURIComponent(projectFolder().pathname);
  for (const [id, name] of [["editor", "editor"], ["folder", FOLDER_PREFERENCE]]) {
    byId(id).addEventListener("input", ({ target }) => {
      preferences.set(name, target.value);
      show();
    });
  }
}

function previewChains() {
  const preview = (finding) => () => document.querySelector("main").dataset.showing === "overview" && showStage(finding);
  for (const finding of findings) finding.row.addEventListener("pointerenter", preview(finding));
  byId("findings").addEventListener("pointerleave", preview());
}

function shapeKey(kind) {
  const shape = svg("path", { class: "shape", d: outline({ kind, width: 46, height: 28 }) });
  return html("span", {}, svg("svg", { class: `box ${kind}`, viewBox: "0 0 46 28" }, shape), kind);
}

byId("shapes").append(...[...new Set(map.boxes.map((box) => box.kind))].sort().map(shapeKey), MIXED ? html("i", {}, "in a document") : "");
byId("captions").textContent = map.captions.join(" ");
for (const tab of byId("views").children) tab.addEventListener("click", () => switchView(tab.dataset.view === "map"));
window.addEventListener("hashchange", show);
sidebar.build(showStage);
previewChains();
listenToPreferences();
listenToKeys();
show();
listenToStage();
