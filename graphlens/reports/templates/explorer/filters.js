// Which findings and parts the filters in the address leave.

const isEndOf = (path, end) => `/${path.toLowerCase()}`.endsWith(`/${end}`);
const KNOWN_FILES = Object.keys(reviewFile.spellings);

/** What each filter compares its value with. */
const FACETS = {
  severity: (finding) => [finding.severity],
  rule: (finding) => [finding.rule, ...finding.also],
  file: (finding) => finding.files,
  input: (finding) => [finding.input],
  status: (finding) => [statusOf(finding)],
};

/** A word that is a file's name means that file, so `executor.js` leaves out `mmExecutor.js`. */
function searchTest(query) {
  const tests = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const [, name, line] = word.match(/^(.*?)(?::(\d+))?$/);
    if (!name.includes(".") || !KNOWN_FILES.some((file) => isEndOf(file, name))) return (item) => item.words.includes(word);
    return (item) => (item.steps ?? [item]).some((place) => isEndOf(place.file, name) && (!line || place.line === Number(line)));
  });
  return (item) => tests.every((test) => test(item));
}

/** `spared` names a filter to pass over, for counting what each of its choices would leave. */
function visibleFindings(spared) {
  const wanted = address();
  const set = Object.entries(FACETS).filter(([name]) => wanted[name] && name !== spared);
  const isSought = searchTest(wanted.q);
  return findings.filter((each) => isSought(each) && set.every(([name, values]) => values(each).includes(wanted[name])));
}

/** How many findings each choice of a filter would leave. */
function facetCounts(name) {
  const counts = new Map(findings.flatMap(FACETS[name]).map((value) => [value, 0]));
  for (const value of visibleFindings(name).flatMap(FACETS[name])) counts.set(value, counts.get(value) + 1);
  return counts;
}

const openFolder = () => (address().folder ? map.boxes[address().folder] : null);

function visibleParts() {
  const { q, file, input } = address();
  const [isSought, folder] = [searchTest(q), openFolder()];
  if (folder) return folder.parts.map((index) => parts[index]);
  return parts.filter((part) => isSought(part) && (!file || part.file === file) && (!input || part.input === input));
}

/** The parts that the search or the file filter names: by their whole name or file if any has it, else by a piece. */
function soughtParts() {
  const { q, file } = address();
  const query = q.trim().toLowerCase();
  const fileOf = (part) => (part.kind === "resource" ? "" : part.file); // a resource lies in none of the files that use it
  if (!query) return parts.filter((part) => file && fileOf(part) === file);
  const names = (part) => [part.name, ...part.aliases].map((name) => name.toLowerCase());
  const tests = [
    (part) => names(part).includes(query),
    (part) => isEndOf(fileOf(part), query),
    (part) => names(part).some((name) => name.includes(query)),
    (part) => fileOf(part).toLowerCase().includes(query),
  ];
  return tests.map((test) => parts.filter(test)).find((matching) => matching.length) ?? [];
}
