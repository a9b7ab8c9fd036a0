// The lists of findings and parts, and the controls of the filters. They show the address, and keep nothing themselves.

const INPUT_NAMES = { source: "Source", documents: "Documents", ledgers: "Ledgers", joins: "Across inputs", custom: "Own rules", review: "The review" };
const STATUS_NAMES = { open: "Not reviewed", ...STATUSES, stale: "Stale mark" };
/** Each menu's first entry, and how it names a value. */
const MENUS = {
  file: ["All files", String],
  rule: ["All rules", String],
  status: ["Any status", (value) => STATUS_NAMES[value] ?? value],
  input: ["All inputs", (value) => INPUT_NAMES[value] ?? value],
};

const statusLabel = (finding) =>
  statusOf(finding) !== "open" && html("span", { class: `status ${statusOf(finding)}` }, STATUS_NAMES[statusOf(finding)]);

function listItem(item, tone, top, title, where) {
  const content = [html("div", { class: "top" }, top), html("div", { class: "title" }, title), html("div", { class: "where" }, where)];
  item.row = html("li", {}, html("a", { href: item.link, class: tone, tabindex: -1 }, content));
  return item.row;
}

function findingItem(finding, index) {
  const { file, line, holder } = finding.silence;
  const top = [severityLabel(finding), html("span", {}, finding.rule), statusLabel(finding), html("span", {}, index + 1)];
  return listItem(finding, finding.severity, top, prose(finding.title), [`${baseName(file)}:${line}`, holder].filter(Boolean).join(" · "));
}

function partItem(part) {
  const counts = tally(part.chains).map(([severity, number]) =>
    html("span", { class: `severity ${severity}`, title: `${number} ${severity}` }, `${SEVERITY_MARKS[severity]} ${number} `),
  );
  const kind = part.kind + (MIXED && part.input === "documents" ? " in a document" : "");
  return listItem(part, null, [html("span", {}, kind), html("span", {}, counts)], part.name, part.file);
}

const sidebar = {
  /** The items of each list in its order, and those of them that the filters leave. */
  ranked: {},
  visible: {},

  get list() {
    return address().list === "parts" ? "parts" : "findings";
  },

  build() {
    for (const part of parts) part.chains = chainsThrough(part);
    this.ranked = { findings, parts: parts.toSorted((a, b) => worseFirst(a.chains, b.chains)) };
    for (const [list, draw] of [["findings", findingItem], ["parts", partItem]]) {
      const { scrollTop } = byId(list);
      replace(byId(list), this.ranked[list].map(draw)).scrollTop = scrollTop;
    }
  },

  listen() {
    const narrow = (changes, options) => go({ folder: "", ...changes }, options);
    // A search leaves the selection for the map, where it lights what it names. Back undoes a search, not a letter.
    byId("search").addEventListener("input", ({ target }) => {
      const isGoingOn = Boolean(address().q) && selection().showing === "overview";
      narrow({ ...NO_SELECTION, q: target.value }, { inPlace: isGoingOn });
    });
    for (const name of Object.keys(MENUS)) byId(name).addEventListener("change", ({ target }) => narrow({ [name]: target.value }));
    for (const chip of byId("severities").children) {
      chip.addEventListener("click", () => narrow({ list: "", severity: address().severity === chip.value ? "" : chip.value }));
    }
    for (const tab of document.querySelectorAll("[data-list]")) {
      tab.addEventListener("click", () => narrow({ list: tab.dataset.list === "parts" ? "parts" : "" }));
    }
    byId("clear").addEventListener("click", () => go(NO_FILTERS));
    byId("filters").addEventListener("submit", (event) => {
      event.preventDefault();
      const [first] = this.visible[this.list];
      if (first) follow(first.link);
    });
  },

  show(chosen) {
    const shown = { findings: new Set(visibleFindings()), parts: new Set(visibleParts()) };
    for (const [list, items] of Object.entries(this.ranked)) {
      this.visible[list] = items.filter((item) => shown[list].has(item));
      // A list is one stop for Tab, and the arrow keys move within it.
      const stop = shown[list].has(chosen) ? chosen : this.visible[list][0];
      for (const item of items) {
        update(item.row, { hidden: !shown[list].has(item) });
        update(item.row.firstChild, { tabIndex: item === stop ? 0 : -1, ariaCurrent: String(item === chosen) });
      }
      const tab = document.querySelector(`[data-list="${list}"]`);
      tab.setAttribute("aria-pressed", list === this.list);
      tab.lastChild.textContent = shown[list].size < items.length ? `${shown[list].size}/${items.length}` : items.length;
      byId(list).hidden = list !== this.list;
    }
    this.showControls();
    if (byId(this.list).scrollHeight > byId(this.list).clientHeight) chosen?.row.scrollIntoView({ block: "nearest" });
  },

  showControls() {
    const wanted = address();
    if (byId("search").value !== wanted.q) byId("search").value = wanted.q;
    for (const [name, [all, nameOf]] of Object.entries(MENUS)) {
      const counts = facetCounts(name);
      if (wanted[name] && !counts.has(wanted[name])) counts.set(wanted[name], 0);
      const options = [...counts.keys()].sort().map((value) => html("option", { value }, `${nameOf(value)} (${counts.get(value)})`));
      replace(byId(name), html("option", { value: "" }, all), options).value = wanted[name];
    }
    const counts = facetCounts("severity");
    for (const chip of byId("severities").children) {
      chip.hidden = !counts.has(chip.value) && wanted.severity !== chip.value;
      chip.textContent = `${SEVERITY_MARKS[chip.value]} ${chip.value} ${counts.get(chip.value) ?? 0}`;
      chip.setAttribute("aria-pressed", wanted.severity === chip.value);
    }
    const reviewed = findings.filter((each) => !["open", "stale"].includes(statusOf(each))).length;
    const empty = this.ranked[this.list].length ? "Nothing matches the filters." : "None was found.";
    const state = openFolder() ? `Folded into ${openFolder().name}` : `${reviewed} of ${findings.length} reviewed`;
    byId("state").textContent = this.visible[this.list].length ? state : empty;
    byId("clear").hidden = !Object.keys(NO_FILTERS).some((name) => wanted[name]);
  },

  /** Selects the item after or before the current one, which a mark may just have hidden. */
  advance(step) {
    const { finding, part } = selection();
    const items = this.ranked[this.list];
    const at = items.indexOf(finding ?? part);
    const onward = step > 0 ? items.slice(at + 1) : items.slice(0, Math.max(at, 0)).reverse();
    const next = onward.find((item) => !item.row.hidden);
    if (next) go({ ...NO_SELECTION, view: address().view, ...parsed(next.link) });
    return next;
  },
};
