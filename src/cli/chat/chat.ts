import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { MeanwhileError, type Runtime } from '../../index.js';
import { TOOL_MESSAGE } from '../../state/index.js';
import type { AgentFlags } from '../host/flags.js';
import { readAttachmentFile } from '../host/input.js';
import { loginIsReady } from '../host/login.js';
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

interface ChatFlags extends Omit<AgentFlags, 'workspace'> {
  readonly workspace?: string | false;
  readonly conversation?: string;
  readonly continue?: boolean;
  readonly attach?: readonly string[];
}

export async function chat(prompt: string | undefined, flags: ChatFlags): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    throw usageError('The chat needs a terminal. In a script or a pipe, use `meanwhile run`.');
  }
  const attachments = await Promise.all((flags.attach ?? []).map(readAttachmentFile));
  if (!(await loginIsReady())) {
    throw new MeanwhileError('not_signed_in', 'Codex is not signed in. Run `meanwhile login` first.');
  }
  const workspace = flags.workspace === false ? undefined : resolve(flags.workspace ?? '.');
  const serverFailures: string[] = [];
  const onServerFailure = (error: unknown) => void serverFailures.push(messageOf(error));
  // This can take a while, since `npx` may first have to install a server.
  if (flags.mcp) note('Connecting to the MCP servers…');

  await withRuntime({ ...flags, workspace, onServerFailure }, async (runtime, interrupted) => {
    const id = flags.continue ? await lastConversation(runtime) : (flags.conversation ?? newConversationId());
    const conversation = await runtime.conversation(id);
    const after = await firstShown(runtime, id);
    const log = new Log();
    const about = [id, flags.model, workspace?.replace(`${homedir()}/`, '~/') ?? 'no workspace'];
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
      note(`To continue: meanwhile chat --conversation ${shellWord(id)}`);
    }
  });
}

async function lastConversation(runtime: Runtime): Promise<string> {
  const last = (await runtime.list({ limit: 100 })).find(({ boxCount }) => boxCount > 0);
  if (!last) throw new MeanwhileError('not_found', 'There is no conversation to continue yet.');
  return last.id;
}

/** The box after which the log starts, so that a long history opens as quickly as a short one. */
async function firstShown(runtime: Runtime, id: string): Promise<number> {
  const { boxCount } = await runtime.describe(id);
  let after = boxCount;
  for (let found = 0; after > 0 && found < SHOWN_BOXES && boxCount - after < SEARCHED_BOXES; ) {
    const limit = Math.min(after, SHOWN_BOXES);
    after -= limit;
    found += (await runtime.read(id, { after, limit })).filter(({ type }) => type !== TOOL_MESSAGE).length;
  }
  return after;
}
