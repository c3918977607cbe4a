// Runs the client scenarios of the MCP conformance suite against `dist`. The suite needs Node 22, so it is no dependency:
//   npm install --prefix FOLDER @modelcontextprotocol/conformance@0.2.0-alpha.12
//   node test/conformance/main.js FOLDER [PATTERN]
import { execFile } from 'node:child_process';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';

const [folder = '.', pattern = ''] = process.argv.slice(2);
const suite = resolve(folder, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
const preload = join(import.meta.dirname, 'listen-on-loopback.js');
const conformance = (...args) =>
  promisify(execFile)(process.execPath, ['--import', preload, suite, ...args], { cwd: import.meta.dirname });

// The scenarios of extensions are left out, as we offer none of those that the suite has.
const { stdout } = await conformance('list', '--client');
const runs = [...stdout.matchAll(/- (\S+) \[(\d.*)\]/g)]
  .flatMap(([, scenario, versions]) =>
    versions
      .split(',')
      .slice(-2)
      .map((version) => ({ scenario, version })),
  )
  .filter(({ scenario, version }) => new RegExp(pattern).test(`${scenario} ${version}`));

const passed = await pLimit(2).map(runs, async ({ scenario, version }) => {
  const args = ['--command', `${process.execPath} client.js`, '--scenario', scenario, '--spec-version', version];
  const failure = await conformance('client', ...args).then(
    () => undefined,
    (error) => error.stderr,
  );
  console.log(failure === undefined ? `passed ${scenario} ${version}` : `FAILED ${scenario} ${version}\n${failure}`);
  return failure === undefined;
});
console.log(`${passed.filter(Boolean).length} of ${runs.length} passed.`);
process.exitCode = runs.length > 0 && passed.every(Boolean) ? 0 : 1;
