// Writes a thread's whole source, QuickJS included, as one string. An app's bundler can take that along like any other
// module, which it could not do with a worker's file or a WebAssembly file.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));

const { outputFiles } = buildSync({
  entryPoints: [pathOf('worker.ts')],
  bundle: true,
  platform: 'node',
  target: 'node20',
  loader: { '.wasm': 'base64' },
  minifyWhitespace: true,
  write: false,
});
const licences = ['quickjs-wasi', 'acorn'].map(
  (name) => `${name}\n\n${readFileSync(pathOf(`../node_modules/${name}/LICENSE`), 'utf8')}`,
);
const notice = `/*! This holds the packages below, and QuickJS (MIT, Fabrice Bellard, Charlie Gordon and the QuickJS-NG authors).\n\n${licences.join('\n')}*/`;

mkdirSync(pathOf('../dist'), { recursive: true });
writeFileSync(
  pathOf('../dist/engine-source.cjs'),
  `${notice}\nexports.source = ${JSON.stringify(outputFiles[0].text)};\n`,
);
writeFileSync(pathOf('../dist/engine-source.d.cts'), 'export const source: string;\n');
