import { Readable } from 'node:stream';
import { ndJsonStream } from '@agentclientprotocol/sdk';
import { serveAcp } from '../../acp/server.js';
import { DEFINING_FLAGS, refuseFlags } from '../host/default-agent.js';
import { EditorHost } from '../host/editor.js';
import type { EditorFlags } from '../host/editor-agents.js';
import { isMadeOfFlags, loadModules, pickAgent } from '../host/modules.js';
import { interruption } from '../host/signals.js';
import { login } from './login.js';

export async function acp(flags: EditorFlags & { readonly login?: boolean }, version: string): Promise<void> {
  if (flags.login) return login([]);
  const stdout = reserveStdout();
  const modules = await loadModules(flags.tools);
  const agent = pickAgent(modules, flags.agent);
  if (!isMadeOfFlags(modules, agent)) refuseFlags({ ...flags, workspace: undefined }, DEFINING_FLAGS, agent);

  const stdin = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  await serveAcp(new EditorHost(flags, modules, version), ndJsonStream(stdout, stdin), interruption());
}

/** Returns the only way left to write to stdout. What a tool writes there goes to stderr, and cannot break the protocol. */
function reserveStdout(): WritableStream<Uint8Array> {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new WritableStream({
    write: (chunk) => new Promise((resolve, reject) => write(chunk, (error) => (error ? reject(error) : resolve()))),
  });
}
