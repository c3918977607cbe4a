// Writes the whole source of the threads that run scripts and read PDFs, libraries included, as strings. An app's bundler
// can take those along like any other module, which it could not do with a worker's file or a WebAssembly file.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

function bundle(entry) {
  const { outputFiles } = buildSync({
    entryPoints: [pathOf(entry)],
    bundle: true,
    platform: 'node',
    target: 'node20',
    loader: { '.wasm': 'base64' },
    minifyWhitespace: true,
    // PDF.js uses `import.meta` only to find fonts and a canvas to draw with.
    logOverride: { 'empty-import-meta': 'silent' },
    write: false,
  });
  return outputFiles[0].text;
}

/** Writes a module that exports the bundle of each entry, with the licences of what those hold. */
function write(name, entries, packages, inside) {
  const licences = packages.map(
    (each) => `${each}\n\n${readFileSync(pathOf(`../node_modules/${each}/LICENSE`), 'utf8')}`,
  );
  const notice = `/*! This holds the packages below, and ${inside}.\n\n${licences.join('\n')}*/\n`;
  const sources = Object.entries(entries).map(([key, entry]) => `exports.${key} = ${JSON.stringify(bundle(entry))};\n`);
  const types = Object.keys(entries).map((key) => `export const ${key}: string;\n`);
  writeFileSync(pathOf(`../dist/${name}.cjs`), notice + sources.join(''));
  writeFileSync(pathOf(`../dist/${name}.d.cts`), types.join(''));
}

mkdirSync(pathOf('../dist'), { recursive: true });
write(
  'engine-source',
  { source: 'worker.ts' },
  ['quickjs-wasi', 'acorn'],
  'QuickJS (MIT, Fabrice Bellard, Charlie Gordon and the QuickJS-NG authors)',
);
write(
  'pdf-source',
  { main: 'pdf/main.ts', reader: 'pdf/reader.ts' },
  ['unpdf'],
  'PDF.js (Copyright Mozilla Foundation, under the Apache License 2.0: https://www.apache.org/licenses/LICENSE-2.0)',
);
