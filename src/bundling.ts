import { createRequire } from 'node:module';
import type { Ajv } from 'ajv';

// What it takes to run inside an app's bundle as well as from `node_modules`.

/** The path of a file in an installed package. A CommonJS bundle has no `import.meta.url`, but has `__filename`. */
export function resolveInstalled(specifier: string): string {
  return createRequire(import.meta.url ?? __filename).resolve(specifier);
}

/**
 * Call it before importing a CommonJS package. In an ES module bundle, such a package gets a `require` that fails for
 * Node's own modules unless there is a global one. Anywhere else this does nothing.
 */
export function allowBuiltins(): void {
  try {
    if (typeof require === 'function') require('node:path');
  } catch {
    Object.assign(globalThis, { require: process.getBuiltinModule });
  }
}

/** Loaded on first use, so that programs with no plain JSON Schema do not pay for it. A bundler follows only a plain `require`. */
export function loadAjv(oldDraft: boolean): typeof Ajv {
  const bundled = typeof require === 'function' && require !== globalThis.require;
  if (bundled) return oldDraft ? require('ajv') : require('ajv/dist/2020.js');
  return createRequire(import.meta.url)(oldDraft ? 'ajv' : 'ajv/dist/2020.js');
}
