import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/command.js';
import { expectFirstAgentToRun, FIRST_AGENT } from '../support/first-agent.js';
import { installedApp } from './app.js';

test("installed from its git URL, the package runs the README's first agent and a script", async () => {
  await writeFile(join(installedApp(), 'first-agent.js'), FIRST_AGENT);
  await expectFirstAgentToRun(installedApp(), 'first-agent.js');
});

test("the install has the Next.js of the example's lockfile, which names no registry", async () => {
  const packagesIn = async (app) => JSON.parse(await readFile(join(app, 'package-lock.json'), 'utf8')).packages;
  const [locked, installed] = [await packagesIn(join(ROOT, 'examples/next-app')), await packagesIn(installedApp())];
  expect(installed['node_modules/next'].version).toBe(locked['node_modules/next'].version);
  expect(Object.values(locked).filter(({ resolved }) => resolved)).toEqual([]);
});
