// The panel under the stage: a finding's steps, or a part's blast radius and chains.

const AFTERWORDS = { fix: "Fix", ask: "Ask the architect", note: "Also known", doubt: "Why it may be less" };
const FIRST_SHOWN = 30;

const section = (title, ...content) => [html("h3", {}, title), content];
const partLink = (part) => html("a", { href: part.link }, MIXED && part.input === "documents" ? html("i", {}, part.name) : part.name);

function revealStep(step) {
  if (step.item.matches("details")) step.item.open = true;
  step.item.scrollIntoView({ behavior: "smooth", block: "nearest" });
}

/** A role's first step is told in full. Its further ones open on a click. */
function stepItem([step, ...others], finding, before) {
  const otherItem = (other) => {
    const line = code[other.file].lines[other.line] ?? "";
    const gist = other.text === step.text ? html("span", {}, String(line).trim()) : html("span", {}, prose(other.text));
    other.item = html("details", {}, html("summary", {}, gist, placeLink(other, baseName(other.file))), excerpt(other));
    return other.item;
  };
  step.item = html(
    "li",
    { class: classes("step", step.role, step.role === "impact" && finding.severity) },
    html("span", { class: "mark", "aria-hidden": true }, marks[step.role]),
    html("div", { class: "facts" }, html("span", { class: "severity" }, step.role), holderOf(step), placeLink(step)),
    html("p", {}, prose(step.text)),
    (before?.file !== step.file || before.line !== step.line) && excerpt(step),
    others.map(otherItem),
  );
  return step.item;
}

function copyLinkButton() {
  const onclick = async ({ target }) => {
    const copied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Copy it from the address bar";
  };
  return html("button", { onclick }, "Copy link");
}

function afterwords(finding) {
  return Object.entries(AFTERWORDS).map(([label, title]) => {
    const texts = finding.afterwords.filter((each) => each[0] === label).map((each) => html("p", {}, prose(each[1])));
    if (!texts.length) return null;
    return html("div", { class: label === "fix" || label === "ask" ? "remedy" : null }, section(title, texts));
  });
}

function findingDetail(finding) {
  const plot = byId(`plot-${finding.fingerprint}`)?.content.cloneNode(true);
  const facts = [
    finding.rule,
    `${finding.confidence} confidence`,
    finding.witnessed && "witnessed in a ledger",
    finding.also.length > 0 && `also ${finding.also.join(", ")}`,
  ];
  const involved = finding.parts.map((index) => partLink(parts[index]));
  return [
    html("div", { class: "facts" }, severityLabel(finding), facts.map((fact) => fact && html("span", {}, fact)), copyLinkButton()),
    html("h2", {}, prose(finding.title)),
    html(
      "div",
      { class: "columns" },
      html("div", {}, plot && html("figure", {}, plot), html("ol", { class: "steps" }, finding.beats.map((beat, index) => stepItem(beat, finding, finding.beats[index - 1]?.[0])))),
      html(
        "div",
        { class: "margin" },
        afterwords(finding),
        involved.length > 0 && section("Passes through", html("div", { class: "chips" }, involved)),
        finding.summary && section("The rule", html("p", { class: "soft" }, prose(finding.summary))),
      ),
    ),
  ];
}

function blastTable(reached) {
  const row = ({ part, hop, unnoticed }) => [
    partLink(part),
    `${hop.relation} ${hop.start.name}`,
    unnoticed && html("span", { class: "untold" }, hop.silent ? "silent hop" : "not told"),
    placeLink(hop, baseName(hop.file)),
  ];
  return firstOf(reached, html("table", {}), (each) => html("tr", {}, row(each).map((cell) => html("td", {}, cell))));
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
  const reached = blastRadius(part).slice(1);
  const unnoticed = reached.filter((each) => each.unnoticed).length;
  const reach = reached.length ? count(reached.length, "part") : "no other part that was recognised";
  const chain = (finding) => {
    const where = html("span", { class: "place soft" }, ` ${baseName(finding.silence.file)}:${finding.silence.line}`);
    return html("a", { class: "chain", href: finding.link }, html("div", {}, severityLabel(finding), where), prose(finding.title));
  };
  const aliases = part.aliases.length > 0 && html("span", {}, `also ${part.aliases.join(", ")}`);
  return [
    html("div", { class: "facts" }, html("span", { class: "severity" }, part.kind), placeLink(part), aliases, copyLinkButton()),
    html("h2", {}, part.name),
    html(
      "div",
      { class: "columns" },
      html("div", {}, html("p", {}, `Its failure reaches ${reach}${unnoticed ? `, ${unnoticed} with nobody told` : ""}.`), blastTable(reached)),
      html("div", { class: "margin" }, section(`${count(part.chains.length, "chain")} through it`, firstOf(part.chains, html("div", {}), chain))),
    ),
  ];
}
