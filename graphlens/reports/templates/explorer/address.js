// The address holds the selection and the filters, and nothing else does. So every view has a link, and Back works.

const NO_SELECTION = { finding: "", part: "", coverage: "", view: "" };
const NO_FILTERS = { q: "", severity: "", rule: "", file: "", input: "", status: "", folder: "" };

const parsed = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const address = () => ({ ...NO_SELECTION, ...NO_FILTERS, list: "", ...parsed(location.hash) });

/** Changes the address, and shows it. With `inPlace`, Back passes over the address before. */
function go(changes, { inPlace = false } = {}) {
  const hash = `#${new URLSearchParams(Object.entries({ ...address(), ...changes }).filter(([, value]) => value))}`;
  stage.remember();
  if (inPlace || hash === (location.hash || "#")) history.replaceState(null, "", hash);
  else history.pushState(null, "", hash);
  show();
}

/** Follows a link within the page. The filters stay. */
const follow = (link) => go({ ...NO_SELECTION, ...parsed(link) });

function selection() {
  const { finding, part, coverage, view } = address();
  const chosen = {
    finding: finding && findings.find((each) => each.fingerprint.startsWith(finding)),
    part: part && parts.find((each) => each.id === part),
  };
  const showing = chosen.finding ? "finding" : chosen.part ? "part" : finding || part ? "missing" : coverage ? "coverage" : "overview";
  return { finding: chosen.finding || null, part: chosen.part || null, showing, wholeMap: view === "map" };
}

function listenToAddress() {
  window.addEventListener("popstate", show);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(link.getAttribute("href"));
  });
}
