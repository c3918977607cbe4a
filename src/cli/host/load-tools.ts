import { Console } from 'node:console';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../../base/errors.js';
import type { Tool, ToolSource } from '../../index.js';
import { usageError } from '../output/report.js';

/** Imports the modules named by `--tools`. */
export async function loadTools(files: readonly string[] = []): Promise<(Tool | ToolSource)[]> {
  // What a tool logs must not end up in the reply, or among the JSON lines.
  globalThis.console = new Console(process.stderr);
  const tools: (Tool | ToolSource)[] = [];
  for (const file of files) {
    if (!existsSync(file)) throw usageError(`The tools module ${resolve(file)} does not exist.`);
    const module: { default?: unknown } = await import(pathToFileURL(resolve(file)).href).catch((cause) => {
      throw usageError(`The tools module ${file} could not be loaded: ${messageOf(cause)}`, cause);
    });
    if (!Array.isArray(module.default)) throw usageError(`${file} must have an array of tools as its default export.`);
    tools.push(...module.default);
  }
  return tools;
}
