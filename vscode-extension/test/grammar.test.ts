import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { loadWASM, OnigScanner, OnigString } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";

const FILE = "../grammars/nadya.tmLanguage.json";
const grammar = new Registry({
  onigLib: loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"))).then(() => ({
    createOnigScanner: (patterns) => new OnigScanner(patterns),
    createOnigString: (text) => new OnigString(text),
  })),
  loadGrammar: () => Promise.resolve(parseRawGrammar(readFileSync(FILE, "utf8"), FILE)),
}).loadGrammar("source.nadya");

/** The pieces of a text whose innermost scope starts so. */
async function scoped(text: string, scope: string): Promise<string[]> {
  const found = [];
  let state = INITIAL;
  for (const line of text.split("\n")) {
    const result = (await grammar)?.tokenizeLine(line, state);
    assert.ok(result);
    state = result.ruleStack;
    const tokens = result.tokens.filter(({ scopes }) => scopes.at(-1)?.startsWith(scope));
    found.push(...tokens.map(({ startIndex, endIndex }) => line.slice(startIndex, endIndex)));
  }
  return found;
}

const CASES: [string, string, string[]][] = [
  ["/// doc\nlet a // plain /*\nb", "comment.line", ["/// doc", "// plain /*"]],
  ["a /* fun\nlet */ b", "variable", ["a", "b"]],
  [String.raw`"\n\u{e9}\q // x"`, "constant.character", ["\\n", "\\u{e9}"]],
  ['print("open\nlet x', "storage", ["let"]],
  ["1_000 0xFFu8 1.5e-3f 2.f x1 t[0:2]", "constant.numeric", ["1_000", "0xFFu8", "1.5e-3f", "2.f", "0", "2"]],
  ["for (i from f(0) to n step -1) { let step = from }", "keyword.control", ["for", "from", "to", "step"]],
  ["opt:(a) + opt[fma]: { noopt:(b) } + opt", "keyword.control.fast-math", ["opt", "opt", "noopt"]],
  ["fun größe(x : f32) { cast<i8>(x) + a < b }", "entity.name.function", ["größe", "cast"]],
  ["t : tensor<bf16, (n,)>, if32", "support.type", ["tensor", "bf16"]],
  ["type Shape = | Circle of f32", "entity.name.type", ["Shape", "Circle"]],
  ["module core::Vector as v", "entity.name.namespace", ["core::Vector", "v"]],
  ["attr[Parallel : true, Unroll : n]", "entity.other.attribute-name", ["Parallel", "Unroll"]],
  ["let mut r = &mut t\nr <- a == b", "keyword.operator.assignment", ["=", "<-"]],
  ["!{ ${x} } + !y", "keyword.control.staging", ["!", "$"]],
  ["template </T/>", "punctuation.definition.template", ["</", "/>"]],
];

for (const [text, scope, expected] of CASES) {
  test(`${scope} in ${JSON.stringify(text)}`, async () => {
    assert.deepEqual(await scoped(text, scope), expected);
  });
}
