import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { MeanwhileError, type Runtime } from '../../index.js';
import { TOOL_MESSAGE } from '../../state/index.js';
import { openConversation, WITH_A_PERSON } from '../host/conversation.js';
import type { ConversationFlags } from '../host/flags.js';
import { readAttachmentFile } from '../host/input.js';
import { loginIsReady } from '../host/login.js';
import { isMadeOfFlags, loadModules, pickAgent } from '../host/modules.js';
import { newConversationId } from '../host/names.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { note, shellWord } from '../output/terminal.js';
import { ChatScreen } from './chat-screen.js';
import { prefixed, prose } from './layout.js';
import { Log } from './log.js';
import { withScreen } from './screen.js';
import { bold, dim } from './style.js';

/** How many boxes of a resumed conversation are shown, not counting progress messages. */
const SHOWN_BOXES = 100;
/** How far back from the end those boxes are looked for. */
const SEARCHED_BOXES = 5000;

interface ChatFlags extends Omit<ConversationFlags, 'workspace'> {
  readonly workspace?: string | false;
  readonly continue?: boolean;
}

export async function chat(prompt: string | undefined, flags: ChatFlags): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    throw usageError('The chat needs a terminal. In a script or a pipe, use `meanwhile run`.');
  }
  const attachments = await Promise.all((flags.attach ?? []).map(readAttachmentFile));
  if (!(await loginIsReady())) {
    throw new MeanwhileError('not_signed_in', 'Codex is not signed in. Run `meanwhile login` first.');
  }
  const modules = await loadModules(flags.tools);
  // A mistyped name would otherwise make `--continue` say that there is no conversation.
  pickAgent(modules, flags.agent);
  // The standard tools go to the agent `default` alone, and never to an agent from a module.
  const workspace = flags.workspace === false ? undefined : resolve(flags.workspace ?? '.');
  const serverFailures: string[] = [];
  const onServerFailure = (error: unknown) => void serverFailures.push(messageOf(error));
  // This can take a while, since `npx` may first have to install a server.
  if (flags.mcp) note('Connecting to the MCP servers…');

  const work = async (runtime: Runtime, interrupted: AbortSignal) => {
    const id = flags.continue
      ? await lastConversation(runtime, flags.agent)
      : (flags.conversation ?? newConversationId());
    const typed = { ...flags, workspace: flags.workspace || undefined };
    const { chat: conversation } = await openConversation(runtime, id, typed, { modules, create: true });
    const { agent, model = flags.model, boxCount } = await runtime.describe(id);
    const after = await firstShown(runtime, id, boxCount);
    const log = new Log();
    const folder = workspace?.replace(`${homedir()}/`, '~/') ?? 'no workspace';
    const about = [id, model, isMadeOfFlags(modules, agent) ? folder : `agent ${agent}`];
    log.add(prefixed(`${bold('Meanwhile')} `, prose(about.filter(Boolean).join(' · '), dim)));
    for (const failure of serverFailures) log.error(`${failure}\nThe chat goes on without its tools.`);
    if (after > 0) log.note(`Older history is not shown. \`meanwhile export ${shellWord(id)}\` prints all of it.`);

    await withScreen(
      (text) => text.trim() && log.note(text.trimEnd()),
      (tui) => {
        const screen = new ChatScreen(tui, conversation, log, after);
        screen.attachments.push(...attachments);
        if (prompt) screen.submit(prompt);
        return screen.run();
      },
    );

    if (!interrupted.aborted && (await runtime.describe(id)).boxCount === 0) {
      if (flags.conversation === undefined) await runtime.delete(id);
    } else {
      const sources = isMadeOfFlags(modules, agent) ? [] : (flags.tools ?? []).flatMap((file) => ['--tools', file]);
      note(`To continue: meanwhile chat ${['--conversation', id, ...sources].map(shellWord).join(' ')}`);
    }
  };
  await withRuntime({ ...flags, workspace, onServerFailure }, work, { modules, limits: WITH_A_PERSON });
}

/** The conversation that changed last, among those that have a history and are not a sub-agent's. */
async function lastConversation(runtime: Runtime, agent: string | undefined): Promise<string> {
  for (let after: string | undefined; ; ) {
    const page = await runtime.list({ agent, after, limit: 100 });
    const last = page.find(({ boxCount, parent }) => boxCount > 0 && parent === undefined);
    if (last) return last.id;
    after = page.at(-1)?.cursor;
    if (after === undefined) throw new MeanwhileError('not_found', 'There is no conversation to continue yet.');
  }
}

/** The box after which the log starts, so that a long history opens as quickly as a short one. */
async function firstShown(runtime: Runtime, id: string, boxCount: number): Promise<number> {
  let after = boxCount;
  for (let found = 0; after > 0 && found < SHOWN_BOXES && boxCount - after < SEARCHED_BOXES; ) {
    const limit = Math.min(after, SHOWN_BOXES);
    after -= limit;
    found += (await runtime.read(id, { after, limit })).filter(({ type }) => type !== TOOL_MESSAGE).length;
  }
  return after;
}
