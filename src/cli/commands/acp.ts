import { Readable } from 'node:stream';
import { ndJsonStream } from '@agentclientprotocol/sdk';
import { type Host, serveAcp } from '../../acp/server.js';
import { DEFINING_FLAGS, refuseFlags } from '../host/default-agent.js';
import { type EditorFlags, openForEditor } from '../host/editor.js';
import { loginIsReady } from '../host/login.js';
import { isMadeOfFlags, loadModules, pickAgent } from '../host/modules.js';
import { interruption } from '../host/signals.js';
import { login } from './login.js';

export async function acp(flags: EditorFlags & { readonly login?: boolean }, version: string): Promise<void> {
  if (flags.login) return login([]);
  const stdout = reserveStdout();
  const modules = await loadModules(flags.tools);
  const agent = pickAgent(modules, flags.agent);
  if (!isMadeOfFlags(modules, agent)) refuseFlags({ ...flags, workspace: undefined }, DEFINING_FLAGS, agent);

  let signedIn = false;
  const host: Host = {
    version,
    // A check starts a Codex of its own. A login that is lost later shows as a stall.
    async isSignedIn() {
      signedIn ||= await loginIsReady();
      return signedIn;
    },
    open: (setup, id, ask) => openForEditor(flags, modules, setup, id, ask),
  };
  const stdin = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
  await serveAcp(host, ndJsonStream(stdout, stdin), interruption());
}

/** Returns the only way left to write to stdout. What a tool writes there goes to stderr, and cannot break the protocol. */
function reserveStdout(): WritableStream<Uint8Array> {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new WritableStream({
    write: (chunk) => new Promise((resolve, reject) => write(chunk, (error) => (error ? reject(error) : resolve()))),
  });
}
