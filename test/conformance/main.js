// Runs the client scenarios of the MCP conformance suite against `dist`, on Node 22 or later:
//   npm --prefix test/conformance/suite ci
//   node test/conformance/main.js
// The suite starts a process for each scenario. Loading the client would be most of the cost, so this process plays them all.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { play } from './client.js';
import { COMPLETED, NOT_OFFERED, REFUSED } from './scenarios.js';

const SUITE = join(import.meta.dirname, 'suite/node_modules/@modelcontextprotocol/conformance/dist/index.js');
const VERSION_MS = 120_000;

const ended = new AbortController();
process.on('exit', () => ended.abort());

function conformance(args, env = {}) {
  // Node reads the extra certificates at each start, and no scenario needs them.
  const options = { cwd: import.meta.dirname, env: { ...process.env, NODE_EXTRA_CA_CERTS: '', ...env } };
  const command = ['--import', './listen-on-loopback.js', SUITE, ...args];
  return promisify(execFile)(process.execPath, command, { ...options, signal: ended.signal });
}

/** The versions of the protocol at which the suite runs each scenario. */
async function versionsByScenario() {
  const { stdout } = await conformance(['list', '--client']);
  return new Map([...stdout.matchAll(/^ +- (\S+)(?: \[(.*)\])?/gm)].map(([, name, at = '']) => [name, at.split(',')]));
}

/** Resolves with the error of each scenario that ends in one. The suite's summary leaves those out. */
async function playAll(server, count) {
  const requests = [];
  // One scenario measures a delay, so none is played while the processes of the others are still starting.
  await new Promise((resolve) =>
    server.on('connection', async (socket) => {
      const [line] = await once(createInterface(socket), 'line');
      if (requests.push({ socket, ...JSON.parse(line) }) === count) resolve();
    }),
  );
  const errors = new Map();
  for (const request of requests) {
    await play(request).catch((error) => errors.set(request.scenario, error));
    request.socket.end();
  }
  return errors;
}

/** Runs the scenarios of one version, and resolves with how many have passed. */
async function runVersion(version, scenarios) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const playing = playAll(server, scenarios.length);
  const args = ['--command', 'exec "$CLIENT_NODE" hand-over.js', '--suite', 'all', '--spec-version', version];
  const { stdout } = await conformance(['client', ...args, '--verbose', '--timeout', `${VERSION_MS}`], {
    CLIENT_NODE: process.execPath,
    CLIENT_PORT: server.address().port,
  }).catch((failure) => failure);
  server.close();
  // If the suite has ended before every scenario was played, none counts as passed.
  const errors = await Promise.race([playing, undefined]);
  const failed = scenarios.filter((scenario) => {
    const verdict = stdout.split('\n').find((line) => line.startsWith(`✓ ${scenario}: `));
    const isChecked = verdict !== undefined && !verdict.includes(': 0 passed');
    return !isChecked || errors?.has(scenario) !== REFUSED.includes(scenario);
  });
  if (failed.length > 0) console.log(stdout);
  for (const scenario of failed)
    console.log(`FAILED ${scenario} at ${version}. The client's error:`, errors?.get(scenario) ?? 'none');
  console.log(`${version}: ${scenarios.length - failed.length} of ${scenarios.length} scenarios passed.`);
  return scenarios.length - failed.length;
}

const versionsOf = await versionsByScenario();
const offered = [...COMPLETED, ...REFUSED];
const listed = [...offered, ...NOT_OFFERED];
const unmatched = [...new Set(listed).symmetricDifference(new Set(versionsOf.keys()))];
if (unmatched.length > 0)
  throw new Error(`These are only in the suite, or only in scenarios.js: ${unmatched.join(', ')}.`);

let hasFailed = false;
for (const version of [...new Set(offered.flatMap((scenario) => versionsOf.get(scenario)))].sort()) {
  const scenarios = offered.filter((scenario) => versionsOf.get(scenario).includes(version));
  if ((await runVersion(version, scenarios)) < scenarios.length) hasFailed = true;
}
process.exit(hasFailed ? 1 : 0);
