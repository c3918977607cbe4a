import { fileURLToPath } from 'node:url';
import { runnerImport } from 'vite';

/** Imports a TypeScript file of this folder, which Node 20 cannot do by itself. */
export async function load(file) {
  const { module } = await runnerImport(fileURLToPath(new URL(file, import.meta.url)));
  return module;
}
