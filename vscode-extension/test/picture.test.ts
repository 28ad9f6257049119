import assert from "node:assert/strict";
import { test } from "node:test";

import { drawTensor } from "../src/picture";

const HOSTILE = '<img src="x">';
const html = drawTensor({
  name: HOSTILE,
  type: "tensor<i32, (4,)>",
  rowEdges: [0, 1],
  columnEdges: [0, 1, 2, 3, 4],
  notes: [HOSTILE],
  subviews: [
    { name: HOSTILE, exclusive: true, selection: HOSTILE, line: 0, cells: [[2, 2, 2, 0]] },
    { name: "b", exclusive: false, selection: "[1:]", line: 1, cells: [[0, 2, 2, 1]] },
  ],
  conflicts: [{ message: `\`${HOSTILE}\``, line: 1, cells: [[0, 0, 2, 0]] }],
});

test("letters and a cross say all that the colours do", () => {
  const marks = [...html.matchAll(/class="letter"[^>]*>(\w*)|class="(cross)"/g)].map((found) => found[1] ?? found[2]);
  assert.deepEqual(marks, ["A", "AB", "cross", "b"]);
});

test("a program's text stays text", () => {
  assert.ok(!html.includes("<img") && !html.includes('"x"') && html.includes("tensor&#60;i32"));
});
