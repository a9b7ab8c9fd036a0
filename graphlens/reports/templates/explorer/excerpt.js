// A step's lines: code with its syntax marked, a document's prose, or a ledger's rows under their heading.

const KEYWORDS =
  "and|as|async|await|break|case|catch|class|const|continue|def|del|elif|else|except|export|finally|for|function|if|import|in|is|" +
  "let|new|not|of|or|pass|private|raise|return|switch|throw|try|var|void|while|with|yield";
const tokens = (comment) =>
  new RegExp(
    `(?<comment>${comment})|(?<literal>"(?:\\\\.|[^"])*"|'(?:\\\\.|[^'])*'|\`[^\`]*\`|` +
      `\\b(?:\\d[\\d_.]*|true|false|null|undefined|True|False|None)\\b)|(?<![.\\w])(?<keyword>${KEYWORDS})\\b`,
    "g",
  );
const TOKENS = { ts: tokens("//.*|/\\*.*?(?:\\*/|$)|^\\s*\\*.*"), python: tokens("#.*") };

function highlighted(line, syntax) {
  const pieces = [];
  let done = 0;
  for (const match of TOKENS[syntax] ? line.matchAll(TOKENS[syntax]) : []) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    pieces.push(line.slice(done, match.index), html("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  return [...pieces, line.slice(done)];
}

/** The numbers of the lines around a step, less the blank ones at either end. */
function numbersAround(step, lines) {
  const around = Array.from({ length: 2 * step.context + 1 }, (_, offset) => step.line - step.context + offset);
  const numbers = around.filter((number) => number in lines);
  for (const end of [0, -1]) {
    while (numbers.length && numbers.at(end) !== step.line && !lines[numbers.at(end)].length) numbers.splice(end, 1);
  }
  return numbers;
}

function excerpt(step) {
  const { lines = {}, syntax, heading } = code[step.file] ?? {};
  const numbers = numbersAround(step, lines);
  if (!numbers.length) return null;
  const cited = (number) => (number === step.line ? "cited" : null);
  const gutter = (number) => html("i", {}, `${cited(number) ? "▸ " : ""}${number}`);
  if (heading) {
    const filled = heading.map((_, column) => numbers.some((number) => lines[number][column]));
    const cells = (tag, row) => row.map((cell, column) => filled[column] !== false && html(tag, {}, cell));
    const rows = numbers.map((number) => html("tr", { class: cited(number) }, html("td", {}, gutter(number)), cells("td", lines[number])));
    return html("div", { class: "code", tabindex: 0 }, html("table", {}, html("tr", {}, html("th", {}), cells("th", heading)), rows));
  }
  const indent = Math.min(...numbers.filter((number) => lines[number]).map((number) => lines[number].search(/\S|$/)));
  const drawn = numbers.some((number) => /[│┌└├─]|\+--/.test(lines[number]));
  const row = (number) =>
    html("div", { class: cited(number) }, gutter(number), html("span", {}, highlighted(lines[number].slice(indent), syntax)));
  const style = `--gutter: ${String(numbers.at(-1)).length + 5}ch`;
  return html("div", { class: classes("code", drawn && "drawn"), style, tabindex: drawn ? 0 : null }, numbers.map(row));
}
