import { USER_MESSAGE } from '../../boxes/box.js';
import { type Attachment, type ConversationEvent, type ConversationInfo, MeanwhileError } from '../../index.js';
import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { attachIfRunning, attachOrStart, type HostConnection } from '../detached/attach.js';
import { HostFiles } from '../detached/host-files.js';
import { untilIdle } from '../detached/idleness.js';
import { readStore } from '../detached/store-queries.js';
import type { ConversationFlags } from '../host/flags.js';
import { approvalLabel, someOf } from '../output/call-text.js';
import { attachCommand, reportStall } from '../output/report.js';
import { note, plain, print } from '../output/terminal.js';
import { responder } from './approver.js';
import { canAsk } from './dialogue.js';
import { openRequestOf, showOutput, wasHosted, withHostedChat } from './hosted.js';
import { printerOf } from './printer.js';
import { promptNoter } from './prompts.js';
import { noteRequests } from './requests.js';

/** The last question is usually in the first page of history. If it is not, a script may have put thousands of boxes after it. */
const LONG_PAGE = 1000;

export interface RunFlags extends ConversationFlags {
  readonly retry?: boolean;
  readonly json?: boolean;
  readonly background?: boolean;
}

export interface Message {
  readonly text: string;
  readonly attachments: readonly Attachment[];
}

/** Does a `run` whose conversation belongs in a host. Returns false, having done nothing, if it belongs in this process. */
export async function runInHost(id: string, message: Message | undefined, flags: RunFlags): Promise<boolean> {
  const request = openRequestOf(flags, message !== undefined);
  const files = new HostFiles(flags, id);
  let host = await (flags.background
    ? attachOrStart(id, request, showOutput)
    : attachIfRunning(files, request, showOutput));
  if (!host) {
    if (message || !files.read()) return false;
    const info = await readStore(flags, (runtime) => runtime.describe(id));
    if (!wasHosted(flags, info)) return false;
    if (hasEnded(info) && !changesAnything(flags)) {
      await readStore(flags, async (runtime) => follow(runtime, id, await lastQuestion(runtime, id), flags));
      return true;
    }
    host = await attachOrStart(id, request, showOutput);
  }
  await runWith(host, message, flags);
  return true;
}

function hasEnded({ status, paused }: ConversationInfo): boolean {
  return !paused && status.state !== 'running' && status.calls.length === 0;
}

function changesAnything({ retry, budget, model, effort }: RunFlags): boolean {
  return (retry ?? budget ?? model ?? effort) !== undefined;
}

function runWith(host: HostConnection, message: Message | undefined, flags: RunFlags): Promise<void> {
  const { id, boxCount } = host.info;
  return withHostedChat(host, flags, async (runtime, chat, interrupted) => {
    if (message) await chat.send(message.text, { attachments: message.attachments });
    else if (flags.retry) await chat.retry();
    if (flags.background) {
      await print(`${plain(id)}\n`);
      return note(`It runs in the background. To wait for the answer: ${attachCommand('run', id, flags)}`);
    }
    const after = message || flags.retry ? boxCount : await lastQuestion(runtime, id);
    await follow(runtime, id, after, flags, { chat, interrupted });
  });
}

/** The ID of the last User Message, or 0. What follows it is the answer. */
async function lastQuestion(runtime: RuntimeApi, id: string): Promise<number> {
  for (let before: number | undefined; before === undefined || before > 1; ) {
    const page = await runtime.history(id, { before, limit: before === undefined ? undefined : LONG_PAGE });
    const question = page.findLast(({ box }) => box.type === USER_MESSAGE);
    if (question) return question.box.id;
    before = page[0]?.box.id ?? 0;
  }
  return 0;
}

/** Prints what follows box `after` until the conversation is quiet or needs a person, and sets the exit code. */
async function follow(
  runtime: RuntimeApi,
  id: string,
  after: number,
  flags: RunFlags,
  live?: { readonly chat: ConversationApi; readonly interrupted: AbortSignal },
): Promise<void> {
  const show = printerOf(id, flags);
  // With nobody to ask, a call stays undecided: somebody may be attached, or may attach later.
  const decide = live && canAsk() ? responder(live.chat, live.interrupted) : undefined;
  const notePrompts = promptNoter(id, flags);
  const done = new AbortController();
  const stuck = live && !decide ? untilOnlyRequests(runtime, id, done) : undefined;
  // Programs that read `--json` expect a whole status in each status event.
  const events = await runtime.events(id, { after, changes: !flags.json, signal: done.signal });
  try {
    for await (const event of events) {
      show(event);
      (decide ?? notePrompts)(event);
      if (isLast(event)) break;
    }
  } finally {
    done.abort();
    await stuck;
  }
  const { stall, calls } = (await runtime.describe(id)).status;
  if (stall) return reportStall(new MeanwhileError(stall.code, stall.message), id);
  const undecided = calls.filter(({ approval }) => approval).map(approvalLabel);
  const questions = calls.filter(({ question }) => question);
  if (undecided.length + questions.length > 0) process.exitCode = 1;
  noteRequests(id, questions, flags);
  if (undecided.length > 0)
    note(`It waits for approval of ${someOf(undecided)}. To decide: ${attachCommand('chat', id, flags)}`);
}

function isLast(event: ConversationEvent): boolean {
  if (event.type !== 'status' && event.type !== 'statusChange') return false;
  return event.status.state === 'quiet' || event.status.stall !== undefined;
}

/** Aborts `done` once a call waits for a person and nothing else is at work. */
async function untilOnlyRequests(runtime: RuntimeApi, id: string, done: AbortController): Promise<void> {
  try {
    do await untilIdle(runtime, id, { deadlines: true, viewer: true }, done.signal);
    while (!(await runtime.describe(id)).status.calls.some(({ approval, question }) => approval ?? question));
    done.abort();
  } catch {
    // The wait is over, or the stream of events meets the same fault and reports it.
  }
}
