// What the stage shows: the whole map, or one part's blast radius.

const GAP = { across: 40, down: 12 };
/** No more boxes than this stand out as the worst, or none would. */
const MOST_WORST = 3;

/** A bow between two boxes that no edge joins. */
function leap(start, end) {
  const [from, to] = [start, end].map((box) => [box.x + box.width / 2, box.y + box.height / 2]);
  const bend = [(from[0] + to[0]) / 2 + (to[1] - from[1]) / 5, (from[1] + to[1]) / 2 - (to[0] - from[0]) / 5];
  const rim = (box, [x, y]) => {
    const share = Math.min(box.width / Math.abs(bend[0] - x), box.height / Math.abs(bend[1] - y)) / 2;
    return `${x + (bend[0] - x) * share} ${y + (bend[1] - y) * share}`;
  };
  return `M${rim(start, from)}Q${bend.join(" ")} ${rim(end, to)}`;
}

function litParts({ finding, part }) {
  if (finding) return finding.parts;
  if (part) return [...part.sources, ...blastOf(part).reached.map((each) => each.hop.end.index)];
  return openFolder()?.parts ?? soughtParts().map((each) => each.index);
}

/** The laid-out map, coloured by the findings that pass the filters. What is selected or sought is lit. */
function mapScene(visible, { finding, part }) {
  const shown = new Set(finding ? [finding] : visible);
  const chainsOf = (item) => item.findings.map((index) => found[index]).filter((each) => shown.has(each));
  const lit = new Set(litParts({ finding, part }));
  const isLit = (box) => box.parts.some((index) => lit.has(index));
  const anyLit = map.boxes.some(isLit);
  const [worst, ...others] = map.boxes.map(chainsOf).sort(worseFirst);
  const [[worstTone, most] = []] = tally(worst ?? []);
  const heatOf = (chains) => chains.filter((each) => each.severity === worstTone).length / most;
  const boxes = map.boxes.map((box, index) => {
    const [chains, members] = [chainsOf(box), box.parts.map((each) => parts[each])];
    const counts = tally(chains);
    return {
      ...box,
      counts,
      tone: counts[0]?.[0],
      heat: heatOf(chains),
      worst: !anyLit && chains.length > 1 && worseFirst(chains, others[MOST_WORST - 1] ?? []) < 0,
      hint: `${box.name} (${box.kind}): ${counts.map(([severity, number]) => `${number} ${severity}`).join(", ") || "no chain"}`,
      faded: anyLit && !isLit(box),
      chosen: part ? box.parts.includes(part.index) : !finding && isLit(box),
      described: MIXED && members.every((each) => each.input === "documents"),
      ...(box.kind === "folder" ? { action: () => go({ ...NO_SELECTION, list: "parts", folder: String(index) }) } : { link: members[0].link }),
    };
  });
  const drawn = map.arrows.filter((arrow) => arrow.path || (finding && chainsOf(arrow).length));
  const arrows = drawn.map((arrow) => {
    const [[tone] = []] = tally(chainsOf(arrow));
    const ends = [boxes[arrow.start], boxes[arrow.end]];
    const faded = finding ? !tone : part ? ends.some((box) => box.faded) : ends.every((box) => box.faded);
    const heat = heatOf(chainsOf(arrow));
    const style = { tone: tone ?? (arrow.silent && !arrow.findings.length ? "silence" : null), heat, faded, both: arrow.both && !finding };
    return { path: leap(...ends), ...arrow, ...style };
  });
  const isSought = !finding && !part && !openFolder() && lit.size > 0;
  const isUnseen = isSought && boxes.every((box) => !box.chosen || box.kind === "folder");
  const where = `What was sought ${anyLit ? "is in a folded box" : "has no link to draw"}. It is listed under Components.`;
  return { ...map, boxes, arrows, captions: isUnseen ? [where] : map.captions };
}

/** Places columns of boxes side by side, each as wide as its longest name, and joins the pairs that `links` names. */
function columnScene(columns, links) {
  const height = 2 * TEXT.line + 2 * TEXT.padding;
  const tallest = Math.max(...columns.map((column) => column.length));
  let x = 0;
  for (const column of columns) {
    const widths = column.flatMap((box) => [widthOf(box.lines[0], FONTS.name), widthOf(box.qualifier, FONTS.qualifier)]);
    const width = Math.ceil(Math.max(...widths)) + 4 * TEXT.padding;
    column.forEach((box, down) => Object.assign(box, { x, y: (down + (tallest - column.length) / 2) * (height + GAP.down), width, height }));
    x += width + GAP.across;
  }
  const arrows = links.map(({ start, end, ...style }) => {
    const [from, to, middle] = [start.y + height / 2, end.y + height / 2, end.x - GAP.across / 2];
    return { path: `M${start.x + start.width} ${from}C${middle} ${from} ${middle - 6} ${to} ${end.x - 8} ${to}H${end.x}`, ...style };
  });
  return { boxes: columns.flat(), arrows, width: x - GAP.across, height: tallest * (height + GAP.down) - GAP.down, captions: [] };
}

function blastScene(source) {
  const [MOST_COLUMNS, MOST_ROWS] = [5, 6];
  const { sources, reached } = blastOf(source);
  const partBox = (part, state) => {
    const qualifier = [state, part.qualifier].filter(Boolean).join(" · ") || part.kind;
    return { kind: part.kind, name: part.name, lines: [part.name], qualifier, link: part.link, described: MIXED && part.input === "documents" };
  };
  const first = { ...partBox(source, "if this fails"), tone: "critical", heat: 0.4, chosen: true };
  const boxes = new Map(sources.map((part) => [part, first]));
  const [columns, links] = [[[first]], []];
  for (let depth = 1; depth < MOST_COLUMNS; depth++) {
    const level = reached.filter((each) => each.depth === depth);
    const drawable = level.filter((each) => boxes.has(each.hop.start));
    const ranked = drawable.toSorted((a, b) => worseFirst(a.hop.end.chains, b.hop.end.chains) || b.unnoticed - a.unnoticed);
    const telling = new Set(ranked.slice(0, MOST_ROWS - (level.length > MOST_ROWS ? 1 : 0)));
    if (!telling.size) break;
    const column = drawable.filter((each) => telling.has(each)).map(({ hop, unnoticed }) => {
      boxes.set(hop.end, unnoticed ? { ...partBox(hop.end, "not told"), tone: "silence", heat: 0.2 } : partBox(hop.end));
      links.push({ start: boxes.get(hop.start), end: boxes.get(hop.end), silent: hop.silent, tone: hop.silent ? "silence" : null, heat: 0.4 });
      return boxes.get(hop.end);
    });
    columns.push(column);
  }
  const more = reached.length + sources.length - boxes.size;
  if (more) {
    if (columns.at(-1).length === MOST_ROWS) columns.push([]);
    const action = () => byId("detail").querySelector("table").scrollIntoView();
    columns.at(-1).push({ kind: "folder", name: `${more} more`, lines: [`${more} more`], qualifier: "listed below", action });
  }
  return columnScene(columns, links);
}
