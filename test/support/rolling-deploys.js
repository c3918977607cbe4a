// Replaces every `meanwhile serve` and `meanwhile worker`, again and again, while conversations make calls that must not run twice.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { open } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';
import { readCallEnd, readToolBox } from '../../dist/state/index.js';
import { call, calls, script, scriptedModel } from '../../dist/testing/index.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.cjs', import.meta.url));
const TOKEN = 'a-token-for-deploys';
const NAMES = ['local', 'remote', 'local', 'remote'];

const TOOLS = `import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
let state = 'working';
process.on('SIGTERM', () => { state = 'draining'; });
async function run({ ms }, { signal }) {
  await sleep(ms, undefined, { signal });
  appendFileSync(new URL('runs', import.meta.url), state + '\\n');
}
export default ['local', 'remote'].map((name) => ({ name, description: name, input: {}, remote: name === 'remote', run }));`;

/** A conversation with an odd number writes scripts, and any other makes lists. */
function modelFor({ rounds, longestCallMs }) {
  return ({ boxes }) => {
    const number = Number(boxes.find(({ type }) => type === 'User Message').contents);
    const round = boxes.filter(({ type }) => type === 'Tool Result').length / (number % 2 ? 1 : NAMES.length);
    if (round >= rounds) return 'Done.';
    // The golden ratio spreads the durations evenly.
    const inputOf = (at) => ({
      ms: Math.ceil(longestCallMs * ((((number * rounds + round) * 4 + at + 1) * 0.618034) % 1)),
    });
    if (number % 2 === 0) return calls(NAMES.map((name, at) => call(name, inputOf(at))));
    return script(`await Promise.all([${NAMES.map((name, at) => `tools.${name}(${JSON.stringify(inputOf(at))})`)}]);`);
  };
}

export async function deployUnderLoad({ database, conversations, ...load }) {
  const model = await scriptedModel(modelFor(load));
  const folder = join(model.data, '..');
  await writeFile(join(folder, 'tools.mjs'), TOOLS);
  const env = { ...process.env, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data, MEANWHILE_TOKEN: TOKEN };
  const children = [];

  async function start(role) {
    const flags = role === 'serve' ? ['--port', '0'] : ['--concurrency', `${conversations * NAMES.length}`];
    const args = [
      MAIN,
      role,
      '--tools',
      join(folder, 'tools.mjs'),
      ...flags,
      ...(database ? ['--store', database] : []),
    ];
    const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
    const exited = once(child, 'exit');
    children.push({ child, exited });
    let log = '';
    const port = await new Promise((resolve, reject) => {
      child.stderr.on('data', (text) => {
        log = log.slice(-2000) + text;
        const [line, port] = /"port":(\d+).*"msg":"listening"|"msg":"working"/.exec(log) ?? [];
        if (line) resolve(port);
      });
      exited.then(() => reject(new Error(`${role} ended at its start:\n${log}`)));
    });
    const end = async () => {
      child.kill('SIGTERM');
      if ((await exited)[0] !== 0) throw new Error(`${role} did not end cleanly:\n${log}`);
    };
    return { role, port, end };
  }

  const reader = await open(database ? { store: postgres(database, { capacity: 0 }) } : { data: model.data });
  try {
    const fleet = await Promise.all(['serve', ...(database ? ['worker'] : [])].map(start));
    const ids = Array.from({ length: conversations }, (_, number) => `${number}`);
    const began = Date.now();
    for (const id of ids) await send(fleet[0].port, id);

    let replaced = 0;
    const isOver = async () => (await reader.list({ state: 'quiet', limit: conversations })).length === conversations;
    const keepReplacing = async (first) => {
      for (let old = first; !(await isOver()); replaced += 1) {
        const next = await start(old.role);
        await old.end();
        // A new process needs a moment to take work, or none would ever have a call to finish.
        await sleep(1000 + load.longestCallMs / 10);
        old = next;
        const [stalled] = await reader.list({ state: 'stalled' });
        if (stalled) throw new Error(stalled.status.stall.message);
      }
    };
    await Promise.all(fleet.map(keepReplacing));
    const ms = Date.now() - began;

    const boxes = (await Promise.all(ids.map((id) => reader.read(id)))).flat().map(readToolBox);
    const scripts = new Set(boxes.flatMap((box) => (box?.kind === 'call' && box.name === 'script' ? box.callId : [])));
    const endings = boxes.flatMap((box) =>
      box?.kind === 'result' && !scripts.has(box.callId) ? readCallEnd(box).ending : [],
    );
    const runs = (await readFile(join(folder, 'runs'), 'utf8')).trim().split('\n');
    const count = (list, value) => list.filter((each) => each === value).length;
    return {
      ms,
      replaced,
      done: count(endings, 'done'),
      unknown: count(endings, 'unknown'),
      runs: runs.length,
      drained: count(runs, 'draining'),
    };
  } finally {
    for (const { child } of children) child.kill('SIGKILL');
    await Promise.all([reader.close(), ...children.map(({ exited }) => exited)]);
    await model.close();
  }
}

async function send(port, id) {
  const url = `http://127.0.0.1:${port}/v1/conversations/${id}`;
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  for (const [method, path, body] of [
    ['PUT', '', '{}'],
    ['POST', '/messages', JSON.stringify({ text: id })],
  ]) {
    const response = await fetch(url + path, { method, headers, body });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
  }
}
