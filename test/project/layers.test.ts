import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/command.js';

// The linter checks the order of the layers, as biome.layers.json gives it, and that no imports run in a circle.

const files = readdirSync(join(ROOT, 'src'), { recursive: true })
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => /\.c?ts$/.test(file) && !file.endsWith('.test.ts'));

const folderOf = (file) => file.split('/')[0];
const source = (file) => readFileSync(join(ROOT, 'src', file), 'utf8');

/** Each import of a file: `local` is a path under src, and `eager` says that loading the file loads it too. */
function importsOf(file) {
  const pattern = /^(?:import|export) (type )?(?:[^;'=]*?from )?'([^']+)'|\bimport\('([^']+)'\)/gm;
  return [...source(file).matchAll(pattern)].map(([, typeOnly, fixed, dynamic]) => {
    const name = fixed ?? dynamic;
    const local = name.startsWith('.') && posix.join(posix.dirname(file), name).replace(/\.js$/, '.ts');
    return { file, name, local, eager: !typeOnly && !dynamic };
  });
}

test('the linter has a rule for every folder but the last layer', () => {
  const { overrides } = JSON.parse(readFileSync(join(ROOT, 'biome.layers.json'), 'utf8'));
  const ruled = overrides.map(({ includes }) => includes[0]);
  const folders = new Set(files.filter((file) => file.includes('/')).map(folderOf));
  expect([...folders].filter((folder) => !ruled.includes(`src/${folder}/**`))).toEqual(['cli']);
});

test('base, boxes, state and view use no package, nothing of Node, no clock and no chance', () => {
  const pure = files.filter((file) => ['base', 'boxes', 'state', 'view'].includes(folderOf(file)));
  expect(pure.flatMap(importsOf).filter(({ local }) => !local)).toEqual([]);
  const impure = /\b(?:process|Buffer|Date|performance|crypto)\.\w|\b(?:setTimeout|fetch|Date|Math\.random)\(/;
  expect(pure.filter((file) => impure.test(source(file)))).toEqual([]);
});

test('importing the root loads no standard tool, MCP, server, PostgreSQL or test kit', () => {
  const loaded = new Set(['index.ts']);
  for (const file of loaded) {
    if (files.includes(file))
      for (const { name, local, eager } of importsOf(file)) if (eager) loaded.add(local || name);
  }
  expect(loaded).toContain('runtime/api/runtime.ts');
  const optional = /^(?:server|testing|cli)\/|^tools\/(?:index|standard)|mcp|modelcontext|postgres|^pg$|graphile|hono/;
  expect([...loaded].filter((name) => optional.test(name))).toEqual([]);
});
