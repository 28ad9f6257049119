// Bundles the extension, or with --tests its tests, and copies in the files that it shares with the compiler.
import { copyFile } from "node:fs/promises";
import { argv } from "node:process";

import { build } from "esbuild";

const target = argv.includes("--tests")
  ? { entryPoints: ["test/*.test.ts"], outdir: "dist/test", packages: "external" }
  : { entryPoints: ["src/extension.ts"], outdir: "dist", external: ["vscode"], minify: true };

await build({ ...target, bundle: true, platform: "node", format: "cjs", target: "node20" });
await copyFile("../grammars/nadya.tmLanguage.json", "dist/nadya.tmLanguage.json");
await copyFile("../compiler/nadya/ide/assist/snippets.json", "dist/snippets.json");
