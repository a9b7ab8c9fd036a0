// Shows what the address names, and listens to the keys and the preferences.

const DETAILS = {
  finding: ({ finding }) => findingDetail(finding),
  part: ({ part }) => partDetail(part),
  missing: missingDetail,
  coverage: () => byId("coverage").content.cloneNode(true),
  overview: () => [],
};
/** What the detail shows, so that a change of filter leaves it alone. */
let detailed = null;
/** In a narrow window the list scrolls with the page, and is taken up again where it was left. */
let listScrolled = 0;

/** `preview` is a finding that the pointer rests on. */
function showStage(preview) {
  const { finding, part, showing, wholeMap } = selection();
  if (!part && !wholeMap && showing !== "overview") return;
  const isBlast = Boolean(part) && !wholeMap;
  stage.show(isBlast ? blastScene(part) : mapScene(sidebar.visible.findings, { finding: finding ?? preview, part }));
  if (isBlast) byId("stage").style.setProperty("--wanted", `${stage.scene.height + ROOM.top + ROOM.bottom + 2}px`);
}

function showDetail() {
  const chosen = selection();
  replace(byId("detail"), DETAILS[chosen.showing](chosen));
}

function show() {
  const { finding, part, showing, wholeMap } = selection();
  const subject = [showing, address().finding, address().part].join();
  if (document.body.dataset.showing === "overview") listScrolled = scrollY;
  Object.assign(document.body.dataset, { showing, view: wholeMap ? "map" : "own" });
  const [own, whole] = byId("views").children;
  own.textContent = finding ? "This chain" : part ? "Blast radius" : "List";
  own.setAttribute("aria-pressed", !wholeMap);
  whole.setAttribute("aria-pressed", wholeMap);
  sidebar.show(finding ?? part);
  if (subject !== detailed) {
    detailed = subject;
    showDetail();
    byId("detail").scrollTop = 0;
    scrollTo(0, showing === "overview" ? listScrolled : 0);
    byId("detail").focus({ preventScroll: true });
  }
  showStage();
  stage.restore();
}

/** After a mark or an own finding. */
function showEdit() {
  const { finding, part } = selection();
  sidebar.build();
  sidebar.show(finding ?? part);
  showDetail();
  showStage();
  showUnsaved();
}

const switchView = (wholeMap) => go({ view: wholeMap ? "map" : "" });

function switchTheme() {
  const current = preferences.get("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  document.documentElement.dataset.theme = current === "dark" ? "light" : "dark";
  preferences.set("theme", document.documentElement.dataset.theme);
}

function listenToKeys() {
  const mark = (status) => () => selection().finding?.pin && chooseStatus(selection().finding, status);
  const keys = {
    j: () => sidebar.advance(1),
    k: () => sidebar.advance(-1),
    r: mark("real"),
    f: mark("false-alarm"),
    a: mark("accepted"),
    "/": () => byId("search").select(),
    m: () => switchView(!selection().wholeMap),
    t: switchTheme,
    "+": () => stage.zoom(ZOOM.step),
    "=": () => stage.zoom(ZOOM.step),
    "-": () => stage.zoom(1 / ZOOM.step),
    0: () => stage.fit(),
    "?": () => byId("help").togglePopover(),
    Escape: () => go(selection().showing === "overview" ? { ...NO_SELECTION, ...NO_FILTERS } : NO_SELECTION),
  };
  const walk = (step) => () => sidebar.advance(step)?.row.firstChild.focus();
  const inList = { ArrowDown: walk(1), ArrowUp: walk(-1) };
  const leaveField = (field) => () => {
    if (field.id === "search") go({ q: "" });
    field.blur();
    byId("detail").focus({ preventScroll: true });
  };
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":popover-open, dialog[open]")) return;
    const typed = target.matches("input, select, textarea") ? { Escape: leaveField(target) } : keys;
    const action = (target.matches("body, .list a, #search") && inList[key]) || typed[key];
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
  byId("reviewer").value = reviewer();
  for (const [id, name] of [["editor", "editor"], ["folder", FOLDER_PREFERENCE], ["reviewer", "reviewer"]]) {
    byId(id).addEventListener("input", ({ target }) => {
      preferences.set(name, target.value);
      showDetail();
    });
  }
}

function previewChains() {
  let previewed;
  const preview = (finding) => {
    if (finding !== previewed && selection().showing === "overview") showStage(finding);
    previewed = finding;
  };
  byId("findings").addEventListener("pointermove", ({ target }) => preview(findings.find((each) => each.row.contains(target))));
  byId("findings").addEventListener("pointerleave", () => preview());
}

function shapeKey(kind) {
  const shape = svg("path", { class: "shape", d: outline({ kind, width: 46, height: 28 }) });
  return html("span", {}, svg("svg", { class: `box ${kind}`, viewBox: "0 0 46 28" }, shape), kind);
}

replace(byId("shapes"), [...new Set(map.boxes.map((box) => box.kind))].sort().map(shapeKey), MIXED && html("i", {}, "in a document"));
for (const tab of byId("views").children) tab.addEventListener("click", () => switchView(tab.dataset.view === "map"));
window.addEventListener("beforeprint", () => document.querySelectorAll("#detail details").forEach((each) => (each.open = true)));
review.load();
sidebar.build();
sidebar.listen();
previewChains();
listenToAddress();
listenToPreferences();
listenToKeys();
listenToTriage();
showUnsaved();
show();
listenToStage();
