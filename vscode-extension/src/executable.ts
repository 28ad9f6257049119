// Finds `nadya-ls`.
import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import path from "node:path";

const SERVER = "nadya-ls";
const ENVIRONMENT_FOLDERS = [".venv", "venv", "env", ".conda"];

export const HOW_TO_INSTALL =
  "Run `pip install .` in a clone of the Nadya repository, in this workspace's .venv or an environment on PATH.";

/** A setting that names nothing is an error, and no reason to start another program. */
export function findServer(setting: string, folders: string[], environment: NodeJS.ProcessEnv): string | undefined {
  // A relative entry would mean whatever the current folder happens to hold.
  const onPath = (environment.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  if (setting) {
    const bases = setting === path.basename(setting) ? onPath : folders;
    const named = setting.replace(/^~(?=\/)/, homedir).replace(/^\$\{workspaceFolder\}/, ".");
    return (path.isAbsolute(named) ? [named] : bases.map((base) => path.join(base, named))).find(isProgram);
  }
  const own = folders.flatMap((folder) => ENVIRONMENT_FOLDERS.map((name) => path.join(folder, name)));
  const environments = [...own, environment.VIRTUAL_ENV, environment.CONDA_PREFIX];
  const inEnvironments = environments.flatMap((folder) => (folder ? [path.join(folder, "bin")] : []));
  return [...inEnvironments, ...onPath].map((folder) => path.join(folder, SERVER)).find(isProgram);
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
