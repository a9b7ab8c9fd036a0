// The report's data. Whatever takes analysis, such as a blast radius, comes worked out.

const { root, roleMarks, findings: found, unlisted, code, parts, hops, map, review: reviewFile } = JSON.parse(byId("data").textContent);
const SEVERITY_MARKS = { critical: "▲", warning: "◆", note: "●" };
const SEVERITIES = Object.keys(SEVERITY_MARKS);
const EDITORS = {
  "VS Code": (path, line) => `vscode://file${path}:${line}`,
  Cursor: (path, line) => `cursor://file${path}:${line}`,
  Zed: (path, line) => `zed://file${path}:${line}`,
  "IntelliJ IDEA": (path, line) => `idea://open?file=${path}&line=${line}`,
  PyCharm: (path, line) => `pycharm://open?file=${path}&line=${line}`,
  "The browser": (path) => `file://${path}`,
};
/** With source beside them, a document's parts are set in italics. */
const MIXED = ["source", "documents"].every((input) => parts.some((part) => part.input === input));

parts.forEach((part, index) => {
  const words = [part.name, part.kind, part.file, ...part.aliases].join(" ").toLowerCase();
  Object.assign(part, { index, words, link: `#part=${encodeURIComponent(part.id)}` });
});

/** Adds what the views ask of a finding. */
function prepared(finding) {
  const told = finding.steps.flatMap((step) => [step.text, step.holder, `${step.file}:${step.line}`]);
  const words = [finding.fingerprint, finding.title, finding.rule, ...finding.also, ...finding.components, ...told];
  return Object.assign(finding, {
    words: words.join(" ").toLowerCase(),
    silence: finding.steps.find((step) => step.role === "silence") ?? finding.steps[0],
    files: [...new Set(finding.steps.map((step) => step.file))],
    beats: finding.beats.map((beat) => beat.map((step) => finding.steps[step])),
    link: `#finding=${finding.fingerprint}`,
  });
}

/** The findings as the reader's marks and additions leave them. `found` keeps those of the run, for the map. */
let findings = found.map(prepared);

function hopAt(index) {
  const [start, end, silent, relation, file, line] = hops[index];
  return { index, start: parts[start], end: parts[end], silent, relation, file, line };
}

const blastOf = (part) => ({
  sources: part.sources.map((index) => parts[index]),
  reached: part.reached.map(([hop, depth, unnoticed]) => ({ hop: hopAt(hop), depth, unnoticed: Boolean(unnoticed) })),
  silent: part.silent.map(hopAt),
});

const chainsThrough = (part) => findings.filter((finding) => finding.parts.some((index) => part.sources.includes(index)));

/** `[["critical", 3], ["note", 1]]`, worst first. */
const tally = (chains) =>
  SEVERITIES.map((severity) => [severity, chains.filter((each) => each.severity === severity).length]).filter(([, number]) => number);

/** Sorts lists of chains, the one with most criticals first. */
function worseFirst(these, those) {
  const more = (severity) => [those, these].map((chains) => chains.filter((each) => each.severity === severity).length);
  return SEVERITIES.map(more).map(([a, b]) => a - b).find(Boolean) ?? 0;
}

const encodedPath = (path) => path.split(/[\\/]/).map(encodeURIComponent).join("/").replace(/^(\/?\w)%3A/, "$1:");
const FOLDER_PREFERENCE = `folder.${location.pathname}`;

/** The project's top folder, as a URL: what the reader chose, or else where it lay relative to this page. */
function projectFolder() {
  const chosen = preferences.get(FOLDER_PREFERENCE)?.trim();
  if (chosen) return new URL(`file:///${encodedPath(chosen).replace(/^\/+|\/+$/g, "")}/`);
  return new URL(`${encodedPath(root)}/`, `file://${location.pathname}`);
}

const chosenEditor = () => (Object.hasOwn(EDITORS, preferences.get("editor")) ? preferences.get("editor") : "VS Code");
const editorLink = (file, line) => EDITORS[chosenEditor()](new URL(`./${encodedPath(file)}`, projectFolder()).pathname, line);

const placeLink = ({ file, line }, label = file) =>
  file && html("a", { class: "place", href: editorLink(file, line), title: `Open ${file}` }, `${label}:${line}`);

const severityLabel = ({ severity }) =>
  html("span", { class: `severity ${severity}` }, `${SEVERITY_MARKS[severity]} ${severity}`);
