import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/command.js';

/** A folder or entry point imports only from its own row and those before it. */
const LAYERS = [
  ['base'],
  ['boxes'],
  ['state'],
  ['codex'],
  ['store'],
  ['tools'],
  ['runtime'],
  ['view'],
  ['index.ts'],
  ['server', 'postgres.ts'],
  ['testing'],
  ['cli'],
];

const files = readdirSync(join(ROOT, 'src'), { recursive: true })
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => /\.c?ts$/.test(file) && !file.endsWith('.test.ts'));

const folderOf = (file) => file.split('/')[0];
const layerOf = (file) => LAYERS.findIndex((folders) => folders.includes(folderOf(file)));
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

const imports = files.flatMap(importsOf);

test('every source file belongs to a layer', () => {
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
});

test('no layer imports from a later one', () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(({ file, local }) => local && layerOf(local) > layerOf(file))).toEqual([]);
});

test('boxes, state and view use no package, nothing of Node, no clock and no chance', () => {
  const pure = files.filter((file) => ['boxes', 'state', 'view'].includes(folderOf(file)));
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
