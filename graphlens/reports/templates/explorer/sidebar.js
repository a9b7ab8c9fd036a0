// The lists of findings and parts, and the filters over them.

const INPUT_NAMES = { source: "Source", documents: "Documents", ledgers: "Ledgers", joins: "Across inputs", custom: "Own rules" };

function listItem(item, tone, top, title, where) {
  const content = [html("div", { class: "top" }, top), html("div", { class: "title" }, title), html("div", { class: "where" }, where)];
  item.row = html("li", {}, html("a", { href: item.link, class: tone }, content));
  return item.row;
}

function findingItem(finding) {
  const { file, line } = finding.silence;
  const top = [severityLabel(finding), html("span", {}, finding.rule), html("span", {}, finding.index + 1)];
  const where = [`${baseName(file)}:${line}`, holderOf(finding.silence)].filter(Boolean).join(" · ");
  return listItem(finding, finding.severity, top, prose(finding.title), where);
}

function partItem(part) {
  const tone = part.chains[0]?.severity;
  const chains = html("span", { class: "severity" }, tone && `${SEVERITY_MARKS[tone]} ${count(part.chains.length, "chain")}`);
  return listItem(part, tone, [html("span", {}, part.kind + (MIXED && part.input === "documents" ? " in a document" : "")), chains], part.name, part.file);
}

const sidebar = {
  list: "findings",
  hiddenSeverities: new Set(),
  /** The parts of the folded box that the reader opened. */
  folder: null,
  ranked: { findings, parts: [...parts].sort((a, b) => b.chains.length - a.chains.length) },
  visible: { findings, parts },

  build(onChange) {
    this.onChange = onChange;
    byId("findings").append(...findings.map(findingItem));
    byId("parts").append(...this.ranked.parts.map(partItem));
    const options = (values, name) => [...new Set(values)].sort().map((value) => html("option", { value }, name(value)));
    byId("rule").append(...options(findings.flatMap((each) => [each.rule, ...each.also]), String));
    byId("input").append(...options([...findings, ...parts].map((each) => each.input).filter(Boolean), (each) => INPUT_NAMES[each] ?? each));
    for (const severity of new Set(findings.map((each) => each.severity))) byId("severities").append(this.severityButton(severity));
    byId("filters").addEventListener("input", () => this.choose(this.list));
    byId("filters").addEventListener("submit", (event) => {
      event.preventDefault();
      this.visible[this.list][0]?.row.firstChild.click();
      byId("search").blur();
    });
    for (const tab of document.querySelectorAll("[data-list]")) tab.addEventListener("click", () => this.choose(tab.dataset.list));
    this.filter();
  },

  severityButton(severity) {
    const onclick = ({ currentTarget }) => {
      const shown = this.hiddenSeverities.delete(severity);
      if (!shown) this.hiddenSeverities.add(severity);
      currentTarget.setAttribute("aria-pressed", shown);
      this.choose("findings");
    };
    const label = `${SEVERITY_MARKS[severity]} ${severity} ${findings.filter((each) => each.severity === severity).length}`;
    return html("button", { type: "button", class: severity, "aria-pressed": true, onclick }, label);
  },

  choose(list, folder = null) {
    Object.assign(this, { list, folder });
    this.filter();
    this.onChange();
  },

  filter() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const [rule, input] = [byId("rule").value, byId("input").value];
    const sought = (item) => words.every((word) => item.words.includes(word)) && (!input || item.input === input);
    const wanted = (finding) => !this.hiddenSeverities.has(finding.severity) && (!rule || [finding.rule, ...finding.also].includes(rule));
    this.visible = {
      findings: findings.filter((each) => sought(each) && wanted(each)),
      parts: this.ranked.parts.filter((each) => (this.folder ? this.folder.parts.has(each) : sought(each))),
    };
    for (const [list, items] of Object.entries(this.ranked)) {
      const shown = new Set(this.visible[list]);
      for (const item of items) item.row.hidden = !shown.has(item);
      const tab = document.querySelector(`[data-list="${list}"]`);
      tab.setAttribute("aria-pressed", list === this.list);
      tab.lastChild.textContent = shown.size < items.length ? `${shown.size}/${items.length}` : items.length;
      byId(list).hidden = list !== this.list;
    }
    const empty = this.ranked[this.list].length ? "Nothing matches the search and the filters." : "None was found.";
    const folded = this.folder ? `These are folded into ${this.folder.name}` : "";
    byId("nothing").textContent = this.visible[this.list].length ? folded : empty;
  },

  mark(item) {
    document.querySelector(".list [aria-current]")?.removeAttribute("aria-current");
    item?.row.firstChild.setAttribute("aria-current", true);
    item?.row.scrollIntoView({ block: "nearest" });
  },

  /** Selects the item after or before the current one. */
  advance(current, step) {
    const items = this.visible[this.list];
    const link = items[Math.min(Math.max(items.indexOf(current) + step, 0), items.length - 1)]?.row.firstChild;
    link?.focus();
    link?.click();
  },
};
