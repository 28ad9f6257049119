// A tensor and its subviews as HTML. Each subview has a letter as well as a colour, and a conflict a cross.
import type { Subview, Tensor } from "./ownership";

const CELL = 24;
const MARGIN = 18;
const DIGIT_WIDTH = 6;
const COLOURS = 7;
const SOME = 1;

export function drawTensor(tensor: Tensor | null): string {
  if (!tensor) {
    return `<p class="quiet">Put the cursor on a tensor, or on a line where a subview is live.</p>`;
  }
  const subviews = tensor.subviews.map(describeSubview);
  const conflicts = tensor.conflicts.map(({ message, line }) =>
    row(`<span class="swatch collision">✕</span>`, `${prose(message)} ${lineNumber(line)}`),
  );
  const isScaled = tensor.subviews.some(({ cells }) => cells?.flat().includes(SOME));
  const notes = [...tensor.notes, ...(isScaled ? ["A small mark with a small letter covers only some of them."] : [])];
  return [
    `<h1><code>${escape(tensor.name)}</code> <code class="quiet">${escape(tensor.type)}</code></h1>`,
    notes.length ? `<p class="quiet">${prose(notes.join(" "))}</p>` : "",
    tensor.rowEdges.length ? drawGrid(tensor) : `<p class="quiet">This one cannot be drawn.</p>`,
    subviews.length ? "" : `<p class="quiet">No subview of it is live on this line.</p>`,
    `<ul>${[...subviews, ...conflicts].join("")}</ul>`,
  ].join("");
}

function describeSubview(subview: Subview, number: number): string {
  const swatch = `<span class="swatch colour${number % COLOURS}">${letter(number)}</span>`;
  const kind = `${subview.exclusive ? "exclusive" : "shared"}${subview.cells ? "" : ", not drawn"}`;
  const name = `<code>${escape(subview.name)}</code> ${kind} <code>${escape(subview.selection)}</code>`;
  return row(swatch, `${name} ${lineNumber(subview.line)}`);
}

function drawGrid(tensor: Tensor): string {
  const rows = tensor.rowEdges.slice(0, -1);
  const columns = tensor.columnEdges.slice(0, -1);
  const left = MARGIN + DIGIT_WIDTH * (String(rows.at(-1)).length - 1);
  const every = Math.ceil((DIGIT_WIDTH * (String(columns.at(-1)).length + 1)) / CELL);
  const parts = [
    ...rows.map((start, at) => `<text class="axis row" x="-5" y="${CELL * (at + 0.5)}">${start}</text>`),
    ...columns.map((start, at) =>
      at % every ? "" : `<text class="axis" x="${CELL * (at + 0.5)}" y="-9">${start}</text>`,
    ),
    ...rows.flatMap((_, y) =>
      columns.map((_, x) => `<g transform="translate(${CELL * x} ${CELL * y})">${drawCell(tensor, y, x)}</g>`),
    ),
  ];
  const [width, height] = [left + CELL * columns.length + MARGIN, MARGIN + CELL * rows.length + 2];
  const box = `${-left} ${-MARGIN} ${width} ${height}`;
  return `<svg role="img" aria-label="The elements of ${escape(tensor.name)}" width="${1.5 * width}" viewBox="${box}">${parts.join("")}</svg>`;
}

/** Subviews that share a cell each get a stripe of it. The letters are those of the last two. */
function drawCell(tensor: Tensor, y: number, x: number): string {
  const covering = tensor.subviews.flatMap(({ name, cells }, number) => {
    const cover = cells?.[y]?.[x];
    return cover ? [{ name, number, isPartial: cover === SOME }] : [];
  });
  const collides = tensor.conflicts.some(({ cells }) => cells?.[y]?.[x]);
  const width = (CELL - 2) / covering.length;
  const stripes = covering.map(({ number, isPartial }, at) => {
    const inset = isPartial ? 5 : 1;
    const size = `x="${1 + width * at}" y="${inset}" width="${width}" height="${CELL - 2 * inset}"`;
    return `<rect class="colour${number % COLOURS}" ${size}/>`;
  });
  const letters = covering
    .slice(-2)
    .map(({ number, isPartial }) => (isPartial ? letter(number).toLowerCase() : letter(number)));
  const whole = `x="1" y="1" width="${CELL - 2}" height="${CELL - 2}"`;
  return [
    `<title>${escape([...covering.map(({ name }) => name), ...(collides ? ["conflict"] : [])].join(", "))}</title>`,
    `<rect class="cell" ${whole}/>`,
    ...stripes,
    collides
      ? `<rect class="collision" ${whole}/><path class="cross" d="M7 7L17 17M17 7L7 17"/>`
      : `<text class="letter" x="${CELL / 2}" y="${CELL / 2}">${letters.join("")}</text>`,
  ].join("");
}

function row(swatch: string, text: string): string {
  return `<li>${swatch}<span>${text}</span></li>`;
}

function lineNumber(line: number): string {
  return `<span class="quiet">line&nbsp;${line + 1}</span>`;
}

function letter(number: number): string {
  return String.fromCharCode("A".charCodeAt(0) + number);
}

function prose(text: string): string {
  return escape(text).replace(/`([^`]*)`/g, "<code>$1</code>");
}

function escape(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
