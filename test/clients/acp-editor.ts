import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { MAIN } from '../support/command.js';

export const choose = (optionId: string) => ({ outcome: { outcome: 'selected', optionId } });

export async function newFolder(model) {
  return realpath(await mkdtemp(join(model.data, '..', 'project-')));
}

/** Starts the built command as an editor does, and talks to it through the SDK's client. */
export async function startEditor(model, args: string[] = [], clientCapabilities = {}) {
  const child = spawn(process.execPath, [MAIN, 'acp', ...args], {
    env: { ...process.env, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data, MEANWHILE_STORE: '' },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  const done = once(child, 'close');
  const updates = [];
  const questions = [];
  const { agent } = acp
    .client({ name: 'test' })
    .onNotification('session/update', ({ params }) => void updates.push(params))
    .onRequest(
      'session/request_permission',
      ({ params, signal }) => new Promise((answer) => questions.push({ ...params, signal, answer })),
    )
    .onRequest('elicitation/create', ({ params }) => new Promise((answer) => questions.push({ ...params, answer })))
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  const introduction = await agent.request('initialize', { protocolVersion: 1, clientCapabilities });

  function session(sessionId: string, cwd: string) {
    const own = (kind?: string) =>
      updates
        .filter((sent) => sent.sessionId === sessionId && (!kind || sent.update.sessionUpdate === kind))
        .map(({ update }) => update);
    return {
      sessionId,
      cwd,
      updates: own,
      questions: () => questions.filter((question) => question.sessionId === sessionId),
      text: (kind = 'agent_message_chunk') => own(kind).reduce((text, { content }) => text + (content.text ?? ''), ''),
      /** Each call as the editor shows it, with its updates applied. */
      calls: () =>
        own('tool_call').map((call) =>
          Object.assign({}, ...own().filter(({ toolCallId }) => toolCallId === call.toolCallId)),
        ),
      async prompt(prompt, options?) {
        const blocks = typeof prompt === 'string' ? [{ type: 'text', text: prompt }] : prompt;
        return (await agent.request('session/prompt', { sessionId, prompt: blocks }, options)).stopReason;
      },
      cancel: () => agent.notify('session/cancel', { sessionId }),
    };
  }

  return {
    agent,
    introduction,
    output,
    async open(mcpServers = [], folder?: string) {
      const cwd = folder ?? (await newFolder(model));
      return session((await agent.request('session/new', { cwd, mcpServers })).sessionId, cwd);
    },
    async load({ sessionId, cwd }) {
      await agent.request('session/load', { sessionId, cwd, mcpServers: [] });
      return session(sessionId, cwd);
    },
    descendants: () => descendantsOf(child.pid),
    /** Closes stdin, and returns the exit code. */
    async quit() {
      child.stdin.end();
      return (await done)[0];
    },
  };
}

/** The live processes, as pairs of an ID and the parent's ID. */
export function processes() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' }).trim().split('\n');
  return rows.filter((row) => !row.includes('Z')).map((row) => row.trim().split(/\s+/, 2).map(Number));
}

function descendantsOf(root: number, all = processes()): number[] {
  return all.filter(([, parent]) => parent === root).flatMap(([pid]) => [pid, ...descendantsOf(pid, all)]);
}
