import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { readToolBox } from '../../src/state/index.js';
import { call, calls } from '../../src/testing/index.js';
import { deferred, openOn, startModel } from '../support/harness.js';

/** Things that have happened, and a way to wait for one. */
function record() {
  const items = [];
  const changes = new EventEmitter().setMaxListeners(0);
  return {
    items,
    add: (item) => changes.emit('add', items.push(item)),
    async find(matches) {
      while (!items.some(matches)) await once(changes, 'add');
      return items.find(matches);
    },
  };
}

async function startGate() {
  const runs = record();
  const server = createServer((request, response) => {
    const query = Object.fromEntries(new URL(request.url, 'http://gate').searchParams);
    const closed = deferred();
    response.on('close', closed.resolve);
    runs.add({ ...query, pid: Number(query.pid), finish: (text) => response.end(text), aborted: closed.promise });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const run = (nth = 0) => runs.find((_run, index) => index === nth);
  return { url: `http://127.0.0.1:${server.address().port}`, runs: runs.items, run };
}

/**
 * Calls the tool that a message such as `run local` names. Otherwise it repeats the results and the message, which reach
 * the model in one request or in two, as their timing has it.
 */
export function obedient({ message, results }) {
  const [verb, name] = message?.split(' ') ?? [];
  if (verb === 'run') return calls([call(name)]);
  return (
    [...results.map(({ status, text }) => `${status}: ${text}`), ...(message ? [message] : [])].join('\n') || undefined
  );
}

/** A new database, a scripted model, and ways to start members. `client` is a runtime that owns nothing. */
export async function startCluster(server, script = obedient) {
  const [url, model, gate] = await Promise.all([server.database(), startModel(script), startGate()]);

  async function start(role, options) {
    const settings = JSON.stringify({ role, url, home: model.codex.home, leaseMs: 60_000, ...options });
    const child = fork(new URL('member.js', import.meta.url), [settings], {
      execArgv: [],
      env: { ...process.env, GATE: gate.url },
    });
    const exited = once(child, 'exit');
    const end = (signal) => {
      child.kill(signal);
      return exited;
    };
    onTestFinished(() => end('SIGKILL'));
    const messages = record();
    child.on('message', messages.add);
    let tickets = 0;
    const answer = async (ticket) => {
      const died = exited.then(() => ({ error: { message: `The ${role} exited.` } }));
      const { value, error } = await Promise.race([messages.find((message) => message.ticket === ticket), died]);
      if (error) throw Object.assign(new Error(error.message), error);
      return value;
    };
    await answer(0);
    return {
      child,
      end,
      logged: (text) => messages.find(({ log }) => log?.message === text),
      /** Calls a method of a conversation in that process. */
      on(id, method, ...args) {
        tickets += 1;
        child.send({ ticket: tickets, id, method, args });
        return answer(tickets);
      },
    };
  }

  const client = await openOn(model, { store: postgres(url, { capacity: 0 }) });
  return {
    url,
    model,
    gate,
    client,
    startServer: (options = {}) => start('server', options),
    startWorker: (options = {}) => start('worker', options),
  };
}

/** The IDs of the conversations that have an owner. */
export async function ownedIn(server, url) {
  const rows = await server.sql(
    url,
    'SELECT name FROM meanwhile.conversations WHERE owner_id IS NOT NULL ORDER BY name',
  );
  return rows.map(({ name }) => name);
}

/** A short lease, for a member that the test kills. Other members get a long one, so a slow machine cannot lose it. */
export const MORTAL = { leaseMs: 3000 };

/** With this lease a node has no heartbeat, and so no chores, within a test. */
export const STILL = { leaseMs: 3_600_000 };

/** Checks what must hold after any fault, and returns the history. */
export async function expectSound(chat, messages: string[]) {
  await chat.settled();
  const boxes = await chat.boxes();
  expect(boxes.map(({ id }) => id)).toEqual(boxes.map((_box, index) => index + 1));
  const sent = boxes.filter(({ type }) => type === 'User Message').map(({ contents }) => contents);
  expect(sent.toSorted()).toEqual(messages.toSorted());
  const callIds = (kind) => boxes.map(readToolBox).flatMap((parts) => (parts?.kind === kind ? parts.callId : []));
  expect(callIds('result').toSorted()).toEqual(callIds('call').toSorted());
  expect(boxes.at(-1).type).toBe('Agent Response');
  return boxes;
}
