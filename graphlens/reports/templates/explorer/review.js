// The reader's marks and own findings: edits to graphlens-review.json, which the browser keeps until that file has them.

const STATUSES = { real: "Real", "false-alarm": "False alarm", accepted: "Accepted" };
const EDITS_PREFERENCE = `review.${location.pathname}`;

/** JSON with sorted keys and no empty texts, as the review file has it, so that equal records give equal text. */
function canonical(value, indent) {
  const tidy = (_, each) =>
    each?.constructor === Object
      ? Object.fromEntries(Object.entries(each).filter(([, held]) => held !== "" && held !== null).sort(([a], [b]) => (a < b ? -1 : 1)))
      : each;
  return JSON.stringify(value ?? null, tidy, indent);
}

/** An own finding is known by its title and its lines. */
const keyOf = (own) => JSON.stringify([own.title, ...own.steps.map((step) => [step.role, step.file, step.line])]);
const recordsIn = (content) => ({
  marks: new Map(Object.entries(content.marks ?? {})),
  findings: new Map((content.findings ?? []).map((own) => [keyOf(own), own])),
});

const review = {
  content: JSON.parse(reviewFile.text),
  /** `{table, key, record, earlier, saved}`. A null record is a removal. `earlier` are the records that it may replace. */
  edits: [],
  isKept: true,

  /** An edit ends when the file has it, or has since been given something else. */
  load() {
    this.filed = recordsIn(this.content);
    const filed = ({ table, key }) => canonical(this.filed[table].get(key));
    const stored = JSON.parse(preferences.get(EDITS_PREFERENCE) ?? "[]");
    this.edits = stored.filter((edit) => edit.earlier.includes(filed(edit)) && canonical(edit.record) !== filed(edit));
    if (this.edits.length < stored.length) this.keep();
    this.apply();
  },

  get unsaved() {
    return this.edits.filter((edit) => !edit.saved).length;
  },

  editOf(table, key) {
    return this.edits.find((edit) => edit.table === table && edit.key === key);
  },

  record(table, key) {
    const edit = this.editOf(table, key);
    return edit ? edit.record : this.filed[table].get(key);
  },

  set(table, key, record) {
    const before = this.editOf(table, key);
    const earlier = before?.earlier ?? [canonical(this.filed[table].get(key))];
    const isUndone = earlier.length === 1 && earlier[0] === canonical(record);
    this.edits = [...this.edits.filter((edit) => edit !== before), ...(isUndone ? [] : [{ table, key, record, earlier }])];
    this.keep();
    this.apply();
  },

  /** A null record takes the mark off. */
  setMark(finding, record) {
    const earlier = this.earlierKey(finding);
    if (earlier) this.set("marks", earlier, null);
    this.set("marks", finding.fingerprint, record);
  },

  /** When its file was moved or a cited line edited, a finding's mark is filed under the fingerprint that it had. */
  earlierKey(finding) {
    const { mark } = finding.asFound;
    if (!mark || this.filed.marks.has(finding.fingerprint)) return null;
    const isGone = (key) => !Object.hasOwn(unlisted, key) && !found.some((each) => each.fingerprint === key);
    const isSame = ({ title, status, reason = "", pin }) =>
      title === finding.title && status === mark.status && (mark.stale ? reason === mark.reason : pin === finding.pin);
    return [...this.filed.marks].find(([key, record]) => isSame(record) && isGone(key))?.[0];
  },

  markSaved() {
    for (const edit of this.edits) Object.assign(edit, { saved: true, earlier: [...edit.earlier, canonical(edit.record)] });
    this.keep();
  },

  keep() {
    this.isKept = preferences.set(EDITS_PREFERENCE, JSON.stringify(this.edits));
  },

  /** The review file's text: `content` with the edits made. All else in it stays as it is. */
  text(content = this.content) {
    const records = recordsIn(content);
    for (const { table, key, record } of this.edits) {
      if (record) records[table].set(key, JSON.parse(canonical(record)));
      else records[table].delete(key);
    }
    return `${JSON.stringify({ ...content, findings: [...records.findings.values()], marks: Object.fromEntries(records.marks) }, null, 2)}\n`;
  },

  apply() {
    for (const finding of found) {
      finding.asFound ??= { mark: finding.mark, severity: finding.severity };
      const own = this.content.findings?.[reviewFile.own.indexOf(finding.fingerprint)];
      const edit = this.editOf("marks", finding.fingerprint) ?? this.editOf("marks", this.earlierKey(finding));
      Object.assign(finding, { ownKey: own && keyOf(own) }, edit ? marked(finding, edit.record) : finding.asFound);
    }
    const added = this.edits.filter((edit) => edit.table === "findings" && edit.record).map(({ record }) => draft(record));
    findings = [...found.filter((finding) => !this.editOf("findings", finding.ownKey)), ...added];
  },
};

/** As in `chains`, a finding that is set aside counts as a note, and a stale mark changes nothing. */
function marked(finding, record) {
  const mark = record && { ...record, stale: record.pin !== finding.pin };
  if (!mark || mark.stale) return { mark, severity: finding.found_severity };
  return { mark, severity: mark.status === "real" ? mark.severity || finding.found_severity : "note" };
}

const statusOf = ({ mark, ownKey }) => (mark?.stale ? "stale" : (mark?.status ?? (ownKey ? "real" : "open")));
const shownName = (spelling) => Object.keys(reviewFile.spellings).find((file) => reviewFile.spellings[file] === spelling) ?? spelling;

/** An own finding that no run has seen yet. */
function draft(own) {
  const digest = [...keyOf(own)].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) >>> 0, 0);
  const steps = own.steps.map((step) => ({ ...step, file: shownName(step.file), text: step.text || "", context: 0, holder: "" }));
  const afterwords = [["note", own.reason], ["fix", own.fix]].filter(([, text]) => text).map(([label, text]) => [label, [{ text }]]);
  return prepared({
    ...{ title: own.title, severity: own.severity, rule: own.rule || "own-finding", input: "review", steps, afterwords },
    ...{ fingerprint: `draft-${digest.toString(16).padStart(8, "0")}`, ownKey: keyOf(own), isDraft: true, readers: [own.by || "a person"] },
    ...{ beats: steps.map((_, index) => [index]), also: [], components: [], parts: [] },
  });
}
