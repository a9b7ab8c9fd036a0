// The report's data, and the questions that the views ask of it.

const { root, marks, findings, code, parts, hops, map } = JSON.parse(byId("data").textContent);
const SEVERITY_MARKS = { critical: "▲", warning: "◆", note: "●" };
const EDITORS = {
  "VS Code": (path, line) => `vscode://file${path}:${line}`,
  Cursor: (path, line) => `cursor://file${path}:${line}`,
  Zed: (path, line) => `zed://file${path}:${line}`,
  "IntelliJ IDEA": (path, line) => `idea://open?file=${path}&line=${line}`,
  PyCharm: (path, line) => `pycharm://open?file=${path}&line=${line}`,
  "The browser": (path) => `file://${path}`,
};

parts.forEach((part, index) => {
  const words = [part.name, part.kind, part.file, ...part.aliases].join(" ").toLowerCase();
  Object.assign(part, { index, words, link: `#part=${encodeURIComponent(part.id)}`, chains: [], hops: [] });
});
for (const [start, end, silent, relation, file, line] of hops) {
  parts[start].hops.push({ start: parts[start], end: parts[end], silent, relation, file, line });
}
findings.forEach((finding, index) => {
  const told = finding.steps.flatMap((step) => [step.text, step.scope, `${step.file}:${step.line}`, parts[step.part]?.name]);
  const words = [finding.title, finding.rule, ...finding.also, ...finding.components, ...told].join(" ").toLowerCase();
  const silence = finding.steps.find((step) => step.role === "silence") ?? finding.steps[0];
  const beats = finding.beats.map((beat) => beat.map((step) => finding.steps[step]));
  Object.assign(finding, { index, words, silence, beats, link: `#finding=${finding.fingerprint}` });
  for (const part of finding.parts) parts[part].chains.push(finding);
});

/** What a part's failure reaches, nearest first, each with the last hop of a shortest way to it. */
function blastRadius(source) {
  const reached = new Map([[source, { part: source, depth: 0, unnoticed: false }]]);
  for (const from of reached.values()) {
    for (const hop of from.part.hops) {
      const unnoticed = from.unnoticed || hop.silent;
      if (!reached.has(hop.end)) reached.set(hop.end, { part: hop.end, hop, depth: from.depth + 1, unnoticed });
    }
  }
  return [...reached.values()];
}

/** The function or the part that a step lies in, where that says more than its file does. */
const holderOf = ({ scope, part, file }) => scope || (parts[part] && parts[part].name !== baseName(file) ? parts[part].name : "");

const encodedPath = (path) => path.split(/[\\/]/).map(encodeURIComponent).join("/").replace(/^(\/?\w)%3A/, "$1:");
const FOLDER_PREFERENCE = `folder.${location.pathname}`;

/** The project's folder, as a URL: what the reader chose, or else where it lay relative to this page. */
function projectFolder() {
  const chosen = preferences.get(FOLDER_PREFERENCE);
  if (chosen) return new URL(`file:///${encodedPath(chosen).replace(/^\/+|\/+$/g, "")}/`);
  return new URL(`${encodedPath(root)}/`, `file://${location.pathname}`);
}

const chosenEditor = () => (Object.hasOwn(EDITORS, preferences.get("editor")) ? preferences.get("editor") : "VS Code");

function placeLink({ file, line }, label = file) {
  if (!file) return null;
  const href = EDITORS[chosenEditor()](new URL(`./${encodedPath(file)}`, projectFolder()).pathname, line);
  return html("a", { class: "place", href, title: `Open ${file}` }, `${label}:${line}`);
}

const severityLabel = ({ severity }) =>
  html("span", { class: `severity ${severity}` }, `${SEVERITY_MARKS[severity]} ${severity}`);
