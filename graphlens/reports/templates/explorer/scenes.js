// What the stage shows: the whole map, one finding's path, or one part's blast radius.

const GAP = { across: 28, down: 12 };
/** With source beside them, a document's parts are set in italics: each may have a namesake in the code. */
const MIXED = ["source", "documents"].every((input) => parts.some((part) => part.input === input));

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

/** The laid-out map, coloured by the findings that pass the filters. What is not selected fades. */
function mapScene(visible, { finding, part }, openFolder) {
  const shown = new Set((finding ? [finding] : visible).map((each) => each.index));
  const chainsOf = (item) => item.findings.filter((index) => shown.has(index)).map((index) => findings[index]);
  const lit = new Set(finding?.parts ?? (part ? blastRadius(part).map((each) => each.part.index) : []));
  const boxes = map.boxes.map((box) => {
    const chains = chainsOf(box);
    const severity = chains[0]?.severity;
    const members = box.parts.map((index) => parts[index]);
    return {
      ...box,
      tone: severity,
      badge: severity && `${SEVERITY_MARKS[severity]} ${chains.length}`,
      hint: `${box.name} (${box.kind}): ${count(chains.length, "chain")}`,
      faded: lit.size > 0 && !box.parts.some((index) => lit.has(index)),
      described: MIXED && members.every((each) => each.input === "documents"),
      chosen: members.includes(part),
      ...(box.kind === "folder" ? { action: () => openFolder(box.name, members) } : { link: members[0].link }),
    };
  });
  const drawn = map.arrows.filter((arrow) => arrow.path || (finding && chainsOf(arrow).length));
  const arrows = drawn.map((arrow) => {
    const tone = chainsOf(arrow)[0]?.severity ?? (arrow.silent && !arrow.findings.length ? "silence" : null);
    const faded = finding ? !chainsOf(arrow).length : boxes[arrow.start].faded || boxes[arrow.end].faded;
    return { path: leap(boxes[arrow.start], boxes[arrow.end]), ...arrow, tone, faded, both: arrow.both && !finding };
  });
  return { ...map, boxes, arrows };
}

/** Places columns of boxes side by side, each centred, and joins the pairs that `links` names. */
function columnScene(columns, links, height) {
  const share = (canvas.clientWidth - 2 * ROOM.side + GAP.across) / columns.length - GAP.across;
  const width = Math.min(Math.max(share, 132), 230);
  const tallest = Math.max(...columns.map((column) => column.length));
  columns.forEach((column, across) =>
    column.forEach((box, down) => {
      const y = (down + (tallest - column.length) / 2) * (height + GAP.down);
      Object.assign(box, { x: across * (width + GAP.across), y, width, height });
    }),
  );
  const arrows = links.map(({ start, end, ...style }) => {
    const [from, to, middle] = [start.y + height / 2, end.y + height / 2, end.x - GAP.across / 2];
    return { path: `M${start.x + width} ${from}C${middle} ${from} ${middle - 6} ${to} ${end.x - 8} ${to}H${end.x}`, ...style };
  });
  return {
    boxes: columns.flat(),
    arrows,
    width: columns.length * (width + GAP.across) - GAP.across,
    height: tallest * (height + GAP.down) - GAP.down,
  };
}

const partBox = (part) => ({ kind: part.kind, eyebrow: part.kind, name: part.name, link: part.link });
const ownName = ({ kind, input, name }) => (kind === "mirror" && input === "source" ? name.split(".").at(-1) : name);
const moreBox = (name, action) => ({ kind: "folder", eyebrow: "listed below", name, action });

function pathScene(finding) {
  const MOST_ROWS = 2;
  const stepBox = (step) => ({
    kind: "step",
    tone: step.role === "impact" ? finding.severity : step.role,
    eyebrow: `${marks[step.role]} ${step.role}`,
    name: (step.scope ? step.scope.split(".").at(-1) : holderOf(step)) || `line ${step.line}`,
    place: baseName(step.file) + (holderOf(step) ? `:${step.line}` : ""),
    hint: step.text,
    action: () => revealStep(step),
  });
  // A further step gets a box of its own only where it lies in another part. The steps on the way share one.
  const stepsIn = (role) => {
    const steps = finding.beats.flat().filter((step) => step.role === role);
    const apart = (step, index) =>
      !["via", "witness"].includes(role) &&
      parts[step.part]?.input === finding.input &&
      steps.findIndex((each) => each.part === step.part) === index;
    const boxes = steps.filter((step, index) => index === 0 || apart(step, index)).slice(0, MOST_ROWS).map(stepBox);
    if (steps.length > boxes.length) boxes.at(-1).badge = `+${steps.length - boxes.length}`;
    return boxes;
  };
  const end = (part) => (part ? [{ ...partBox(part), name: ownName(part), place: part.file && `${baseName(part.file)}:${part.line}` }] : []);
  const before = [end(parts[finding.resource]), stepsIn("origin"), stepsIn("silence")].filter((each) => each.length);
  const after = [stepsIn("via"), stepsIn("impact"), end(parts[finding.mirror]), stepsIn("witness")];
  const columns = [...before, ...after.filter((each) => each.length)];
  const links = columns.slice(1).flatMap((ends, index) => {
    const style = { tone: finding.severity, silent: index + 1 >= before.length };
    const [first, ...others] = columns[index];
    return [...ends.map((end) => ({ start: first, end, ...style })), ...others.map((start) => ({ start, end: ends[0], ...style }))];
  });
  return columnScene(columns, links, 60);
}

function blastScene(source) {
  const [MOST_COLUMNS, MOST_ROWS] = [5, 6];
  const reached = blastRadius(source);
  const boxes = new Map([[source, { ...partBox(source), eyebrow: "if this fails", tone: "critical", chosen: true }]]);
  const columns = [[boxes.get(source)]];
  const links = [];
  for (let depth = 1; depth < MOST_COLUMNS; depth++) {
    const level = reached.filter((each) => each.depth === depth);
    const drawable = level.filter((each) => boxes.has(each.hop.start));
    const ranked = [...drawable].sort((a, b) => b.part.chains.length - a.part.chains.length || b.unnoticed - a.unnoticed);
    const telling = new Set(ranked.slice(0, MOST_ROWS - (level.length > MOST_ROWS)));
    if (!telling.size) break;
    const column = drawable.filter((each) => telling.has(each)).map(({ part, hop, unnoticed }) => {
      boxes.set(part, { ...partBox(part), ...(unnoticed && { tone: "silence", eyebrow: "not told" }) });
      links.push({ start: boxes.get(hop.start), end: boxes.get(part), silent: hop.silent, tone: hop.silent ? "silence" : null });
      return boxes.get(part);
    });
    columns.push(column);
  }
  if (reached.length > boxes.size) {
    const shortest = columns.at(-1).length < MOST_ROWS && columns.length > 1 ? columns.at(-1) : columns[columns.push([]) - 1];
    shortest.push(moreBox(`${reached.length - boxes.size} more`, () => byId("detail").querySelector("table").scrollIntoView()));
  }
  return columnScene(columns, links, 44);
}
