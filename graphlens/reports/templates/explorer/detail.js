// What is selected: a finding's picture and steps, a part's blast radius and chains, or why neither is there.

const AFTERWORDS = { fix: "Fix", ask: "Ask the architect", note: "Also known", reader: "A second reader", doubt: "Why it may be less" };
const UNLISTED = {
  baseline: "The baseline accepts this finding, so the page leaves it out.",
  ignored: "An ignore comment sets this finding aside. Coverage lists the comments.",
  rule: "This finding is of a rule that --rule leaves out.",
  severity: "This finding is below --min-severity.",
};
const FIRST_SHOWN = 100;

const section = (title, ...content) => [html("h3", {}, title), content];
const toneOf = (step, finding) => classes(step.role, step.role === "impact" && finding.severity);

function partLink(part) {
  const name = MIXED && part.input === "documents" ? html("i", {}, part.name) : part.name;
  return html("a", { href: part.link }, name, part.qualifier && html("span", { class: "soft" }, ` (${part.qualifier})`));
}

/** A tile for each role, from the origin on. The way past the silence is dashed. */
function chainPicture(finding) {
  const tile = ([step, ...others]) => {
    const concerns = { origin: finding.resource, impact: finding.mirror }[step.role];
    const onclick = () => step.item.scrollIntoView({ behavior: "smooth", block: "start" });
    const content = [
      html("span", { class: "role" }, `${roleMarks[step.role]} ${step.role}`, others.length > 0 && ` +${others.length}`),
      step.holder && html("b", {}, step.holder),
      html("span", { class: "place" }, `${baseName(step.file)}:${step.line}`),
      concerns && html("span", {}, step.role === "origin" ? `with ${concerns}` : `on ${concerns}`),
    ];
    return html("li", { class: toneOf(step, finding) }, html("button", { class: "tile", onclick }, content));
  };
  return html("ol", { class: "picture", "aria-label": "The chain" }, finding.beats.map(tile));
}

/** A role's first step is told in full. Its further ones open on a click. */
function stepItem([step, ...others], finding, before) {
  const otherItem = (other) => {
    const line = code[other.file].lines[other.line] ?? "";
    const gist = html("span", {}, other.text === step.text ? String(line).trim() : prose(other.text));
    return html("details", {}, html("summary", {}, gist, placeLink(other, baseName(other.file))), excerpt(other));
  };
  step.item = html(
    "li",
    { class: `step ${toneOf(step, finding)}` },
    html("span", { class: "mark", "aria-hidden": true }, roleMarks[step.role]),
    html("div", { class: "facts" }, html("span", { class: "severity" }, step.role), step.holder, placeLink(step)),
    html("p", {}, prose(step.text)),
    (before?.file !== step.file || before.line !== step.line) && excerpt(step),
    others.map(otherItem),
  );
  return step.item;
}

function copyLinkButton({ link }) {
  const onclick = async ({ target }) => {
    const copied = await navigator.clipboard?.writeText(new URL(link, location.href)).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Copy it from the address bar";
  };
  return html("button", { onclick }, "Copy link");
}

/** A stretch of a note, which links to the finding or the line that it names. */
function notePiece({ text, finding, file, line }) {
  const href = finding ? `#finding=${finding}` : file && editorLink(file, line);
  return href ? html("a", { href }, prose(text)) : prose(text);
}

function afterwords(finding) {
  return Object.entries(AFTERWORDS).map(([label, title]) => {
    const texts = finding.afterwords.filter((each) => each[0] === label).map((each) => html("p", {}, each[1].map(notePiece)));
    if (!texts.length) return null;
    return html("div", { class: label === "fix" || label === "ask" ? "remedy" : "remarks" }, section(title, texts));
  });
}

function findingDetail(finding) {
  const plot = byId(`plot-${finding.fingerprint}`)?.content.cloneNode(true);
  const facts = [
    finding.rule,
    finding.confidence && `${finding.confidence} confidence`,
    finding.witnessed && "witnessed in a ledger",
    finding.also.length > 0 && `also ${finding.also.join(", ")}`,
    String(finding.readers) !== "graphlens" && `found by ${finding.readers.join(" and ")}`,
    !finding.isDraft && html("code", { title: "Its fingerprint" }, finding.fingerprint.slice(0, 8)),
  ];
  const involved = finding.parts.map((index) => partLink(parts[index]));
  const steps = finding.beats.map((beat, index) => stepItem(beat, finding, finding.beats[index - 1]?.[0]));
  return [
    html("div", { class: "facts" }, severityLabel(finding), statusLabel(finding), facts.map((fact) => fact && html("span", {}, fact)), copyLinkButton(finding)),
    html("h2", {}, prose(finding.title)),
    chainPicture(finding),
    html(
      "div",
      { class: "columns" },
      html("div", {}, plot && html("figure", { tabindex: 0 }, plot), html("ol", { class: "steps" }, steps)),
      html(
        "div",
        { class: "margin" },
        triagePanel(finding),
        afterwords(finding),
        involved.length > 0 && section("Passes through", html("div", { class: "chips" }, involved)),
        finding.summary && section("The rule", html("p", { class: "soft" }, prose(finding.summary))),
      ),
    ),
  ];
}

function hopTable(id, rows) {
  const cells = ({ hop, unnoticed }) => [
    partLink(hop.end),
    [`${hop.relation} `, partLink(hop.start)],
    (hop.silent || unnoticed) && html("span", { class: "untold" }, hop.silent ? "silent hop" : "not told"),
    placeLink(hop, baseName(hop.file)),
  ];
  return firstOf(rows, html("table", { id, class: "hops" }), (row) => html("tr", {}, cells(row).map((cell) => html("td", {}, cell))));
}

/** A long list shows its start, and the rest on a click. */
function firstOf(items, holder, draw) {
  holder.append(...items.slice(0, FIRST_SHOWN).map(draw));
  const onclick = ({ target }) => {
    holder.append(...items.slice(FIRST_SHOWN).map(draw));
    target.remove();
  };
  return [holder, items.length > FIRST_SHOWN && html("button", { class: "more", onclick }, `Show all ${items.length}`)];
}

function partDetail(part) {
  const { sources, reached, silent } = blastOf(part);
  const others = silent.filter((hop) => !reached.some((each) => each.hop.index === hop.index)).map((hop) => ({ hop }));
  const reach = reached.length ? count(reached.length, "part") : "no other part that was recognised";
  const chain = (finding) => {
    const where = html("span", { class: "place soft" }, ` ${baseName(finding.silence.file)}:${finding.silence.line}`);
    return html("a", { class: "chain", href: finding.link }, html("div", {}, severityLabel(finding), where), prose(finding.title));
  };
  const aliases = part.aliases.length > 0 && html("span", {}, `also ${part.aliases.join(", ")}`);
  const twins = sources.filter((each) => each !== part).map((twin) => html("span", {}, `the same as ${twin.name} in `, placeLink(twin)));
  const partial = Object.keys(unlisted).length > 0 && html("p", { class: "soft" }, "The hops also rest on the findings that this page leaves out.");
  return [
    html("div", { class: "facts" }, html("span", { class: "severity" }, part.kind), placeLink(part), aliases, twins, copyLinkButton(part)),
    html("h2", {}, part.name),
    html(
      "div",
      { class: "columns" },
      html(
        "div",
        {},
        html("p", { id: "reach" }, `Its failure reaches ${reach}${silent.length ? `, over ${count(silent.length, "silent hop")}` : ""}.`),
        hopTable("reached", reached),
        others.length > 0 && section("Other silent hops on the way", hopTable("other-hops", others)),
      ),
      html("div", { class: "margin" }, section(`${count(part.chains.length, "chain")} through it`, partial, firstOf(part.chains, html("div", {}), chain))),
    ),
  ];
}

function missingDetail() {
  const { finding, part } = address();
  const [, why] = Object.entries(unlisted).find(([fingerprint]) => finding && fingerprint.startsWith(finding)) ?? [];
  const gone = finding ? "It was mended, or the lines that it cites have changed." : "It was renamed or removed.";
  return [
    html("h2", {}, finding ? "This finding is not in the report" : "This part is not in the report"),
    html("p", { role: "status" }, UNLISTED[why] ?? `Nothing here is called ${finding || part}. ${gone} Or the link is to another project.`),
    html("p", {}, html("a", { href: "#" }, "Go to the overview")),
  ];
}
