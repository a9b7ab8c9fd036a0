// The controls of the review: marking a finding, writing one's own, and saving.

const REVIEW_NAME = baseName(reviewFile.file);
const reviewer = () => preferences.get("reviewer")?.trim() ?? "";

function setMark(finding, changes) {
  const { status = "real", reason, severity } = finding.mark ?? {};
  const record = { status, reason, severity, ...changes, pin: finding.pin, title: finding.title, by: reviewer() };
  review.setMark(finding, record);
}

/** Choosing the status that a finding has takes the mark off. Setting it aside asks for the reason. */
function chooseStatus(finding, status) {
  const isUndone = finding.mark?.status === status && !finding.mark.stale;
  if (isUndone) review.setMark(finding, null);
  else setMark(finding, { status });
  showEdit();
  document.querySelector(isUndone || status === "real" ? `[data-status="${status}"]` : "#reason").focus();
}

function markControls(finding) {
  const { mark } = finding;
  const holds = Boolean(mark) && !mark.stale;
  const button = ([status, name]) =>
    html("button", { "data-status": status, "aria-pressed": holds && mark.status === status, onclick: () => chooseStatus(finding, status) }, name);
  const onchange = ({ target }) => {
    setMark(finding, { severity: target.value, ...(!holds && { status: "real" }) });
    showEdit();
    byId("rating").focus();
  };
  const oninput = ({ target }) => {
    setMark(finding, { reason: target.value });
    showUnsaved();
  };
  const placeholder = mark?.status === "real" ? "Optional. The client's report shows it." : "Needed, to set it aside.";
  const option = (value, name) => html("option", { value, selected: (holds && mark.severity) === value ? "" : null }, name);
  const ratings = [option("", `As found: ${finding.found_severity}`), SEVERITIES.map((each) => option(each, each))];
  const stale = mark?.stale && `It was marked “${STATUSES[mark.status]}”${mark.reason ? ` (${mark.reason})` : ""}. The code has changed since, so mark it again.`;
  return [
    stale && html("p", { class: "stale" }, stale),
    html("div", { class: "tabs", role: "group", "aria-label": "Your verdict" }, Object.entries(STATUSES).map(button)),
    (!holds || mark.status === "real") && html("label", {}, "Severity", html("select", { id: "rating", onchange }, ratings)),
    holds && html("label", {}, mark.by ? `Reason, by ${mark.by}` : "Reason", html("textarea", { id: "reason", rows: 3, oninput, placeholder }, mark.reason)),
    holds && mark.reason && html("p", { class: "printed" }, mark.reason),
  ];
}

function triagePanel(finding) {
  const remove = () => {
    if (!confirm("Remove this finding?")) return;
    review.set("findings", finding.ownKey, null);
    showEdit();
    go(NO_SELECTION);
  };
  const own = [html("button", { onclick: () => writeOwn(finding.ownKey) }, "Edit"), " ", html("button", { onclick: remove }, "Remove")];
  return html("div", { id: "triage" }, section("Review", !finding.isDraft && markControls(finding), finding.ownKey && html("p", {}, own)));
}

function citationRow({ role, file, line, text } = {}) {
  const row = byId("citation").content.firstElementChild.cloneNode(true);
  const field = (name) => row.querySelector(`[name="${name}"]`);
  for (const [name, value] of Object.entries({ role, file: file && shownName(file), line, text })) if (value) field(name).value = value;
  field("file").addEventListener("input", ({ target }) =>
    target.setCustomValidity(Object.hasOwn(reviewFile.spellings, target.value) ? "" : "Choose one of the files that were analysed."),
  );
  row.querySelector("button").addEventListener("click", () => row.parentElement.children.length > 1 && row.remove());
  return row;
}

/** A cited line is found again by its text. The page knows that only of the lines that it shows. */
function citationIn(row, before) {
  const [role, shown, line, text] = ["role", "file", "line", "text"].map((name) => row.querySelector(`[name="${name}"]`).value.trim());
  const step = { role, file: reviewFile.spellings[shown] ?? shown, line: Number(line), text };
  const known = code[shown]?.lines[line];
  const earlier = before?.steps.find((each) => each.file === step.file && each.line === step.line);
  return { ...step, quote: earlier?.quote ?? (typeof known === "string" ? known.trim() : "") };
}

function writeOwn(key) {
  const [form, before] = [byId("own").querySelector("form"), review.record("findings", key)];
  const FIELDS = ["title", "severity", "reason", "fix"];
  form.reset();
  for (const name of before ? FIELDS : []) form.elements[name].value = before[name] ?? "";
  replace(byId("citations"), (before?.steps ?? [{ role: "silence" }]).map(citationRow));
  form.onsubmit = () => {
    const roles = Object.keys(roleMarks);
    const steps = [...byId("citations").children].map((row) => citationIn(row, before));
    steps.sort((a, b) => roles.indexOf(a.role) - roles.indexOf(b.role));
    const said = Object.fromEntries(FIELDS.map((name) => [name, form.elements[name].value.trim()]));
    const own = { ...before, ...said, steps, by: reviewer() || before?.by };
    if (before) review.set("findings", key, null);
    review.set("findings", keyOf(own), own);
    showEdit();
    follow(findings.find((each) => each.ownKey === keyOf(own)).link);
  };
  byId("own").showModal();
}

function showUnsaved() {
  byId("save").lastChild.textContent = review.unsaved || "";
  byId("save").classList.toggle("due", review.unsaved > 0);
}

function checkReasons() {
  const lacks = ({ fingerprint, mark }) => review.editOf("marks", fingerprint)?.record && mark.status !== "real" && !mark.reason?.trim();
  const numbers = findings.flatMap((finding, index) => (lacks(finding) ? [index + 1] : []));
  if (numbers.length) throw new Error(`To set a finding aside, give a reason. It is missing for number ${numbers.join(", ")}.`);
}

function contentOf(text) {
  const content = JSON.parse(text.replace(/^\uFEFF/, ""));
  if (content?.version !== review.content.version) throw new Error(`It is not a review file of version ${review.content.version}.`);
  return content;
}

/** Reads the file as it is now, so that what others have put into it since this page was written stays. */
async function writeIntoFolder() {
  const folder = await showDirectoryPicker({ id: "graphlens", mode: "readwrite" });
  const file = await folder.getFileHandle(REVIEW_NAME, { create: true });
  const current = await (await file.getFile()).text();
  const text = review.text(current ? contentOf(current) : review.content);
  const stream = await file.createWritable();
  await stream.write(text);
  await stream.close();
  return `Saved in ${folder.name}/${REVIEW_NAME}.`;
}

async function download() {
  const [current] = byId("current").files;
  const text = review.text(current ? contentOf(await current.text()) : review.content);
  html("a", { href: URL.createObjectURL(new Blob([text], { type: "application/json" })), download: REVIEW_NAME }).click();
  return `Downloaded. Move it to ${reviewFile.file} in the project.`;
}

function listenToTriage() {
  const saveBy = (way) => async () => {
    try {
      checkReasons();
      byId("saved").textContent = await way();
      review.markSaved();
      showUnsaved();
    } catch (error) {
      byId("saved").textContent = `Nothing was saved. ${error.name === "AbortError" ? "" : error.message}`;
    }
  };
  byId("in-place").hidden = !window.showDirectoryPicker;
  byId("write").addEventListener("click", saveBy(writeIntoFolder));
  byId("download").addEventListener("click", saveBy(download));
  byId("save").addEventListener("click", () => {
    byId("saved").textContent = `${count(review.unsaved, "change")} to save.`;
    byId("saving").showModal();
  });
  byId("review-path").textContent = reviewFile.file;
  byId("add").addEventListener("click", () => writeOwn());
  byId("cite").addEventListener("click", () => byId("citations").append(citationRow({ role: "impact" })));
  byId("files").append(...KNOWN_FILES.map((file) => html("option", { value: file })));
  for (const button of document.querySelectorAll("dialog .close")) button.addEventListener("click", () => button.closest("dialog").close());
  window.addEventListener("beforeunload", (event) => review.unsaved && !review.isKept && event.preventDefault());
  // The same page in another tab keeps its edits under the same name.
  window.addEventListener("storage", () => {
    delete preferences.values[EDITS_PREFERENCE];
    review.load();
    showEdit();
  });
}
