import { hasCode } from '../../base/errors.js';
import type { Conversation, ConversationEvent, Runtime } from '../../index.js';
import type { AgentFlags } from '../host/flags.js';
import { pipedText, readAttachmentFile } from '../host/input.js';
import { newConversationId } from '../host/names.js';
import { withRuntime } from '../host/with-runtime.js';
import { report, usageError } from '../output/report.js';
import { note, safeJson, shellWord } from '../output/terminal.js';
import { Transcript } from '../output/transcript.js';
import { approver } from './approver.js';

interface RunFlags extends AgentFlags {
  readonly conversation?: string;
  readonly attach?: readonly string[];
  readonly retry?: boolean;
  readonly json?: boolean;
}

export async function run(prompt: string | undefined, flags: RunFlags): Promise<void> {
  const text = prompt ?? (flags.retry ? '' : await pipedText());
  const attachments = await Promise.all((flags.attach ?? []).map(readAttachmentFile));
  const sends = text.trim() !== '' || attachments.length > 0;
  if (!sends && prompt !== undefined) throw usageError('The prompt is empty.');
  if (!sends && flags.conversation === undefined)
    throw usageError('Give a prompt, or piped input that is not empty, or a --conversation to resume.');
  const id = flags.conversation ?? newConversationId();
  const again = `--conversation ${shellWord(id)}`;

  await withRuntime(flags, async (runtime, interrupted) => {
    const after = await lastBox(runtime, id);
    const chat = await runtime.conversation(id, { create: sends });
    if (flags.conversation === undefined) note(`To continue this conversation, add ${again}`);
    const transcript = new Transcript(`To try now, press Ctrl+C and run this with ${again} --retry and no prompt.`);
    const showing = show(chat, after, flags.json ? printJson : (event) => transcript.show(event), interrupted);
    try {
      if (sends) await chat.send(text, { attachments });
      else if (flags.retry) await chat.retry();
      await Promise.race([chat.settled(), showing]);
    } catch (error) {
      if (!interrupted.aborted && !chat.status().stall) throw error;
      await showAll(runtime, showing);
      if (interrupted.aborted) return note(`Interrupted. To resume, run this again with ${again} and no prompt.`);
      process.exitCode = report(error);
      return note(`Nothing is lost. To try again, run this with ${again} --retry and no prompt.`);
    }
    await showAll(runtime, showing);
  });
}

async function lastBox(runtime: Runtime, id: string): Promise<number> {
  try {
    return (await runtime.describe(id)).boxCount;
  } catch (error) {
    if (hasCode(error, 'not_found')) return 0;
    throw error;
  }
}

/** Closing is what ends the events, once those that are left have been read. */
async function showAll(runtime: Runtime, showing: Promise<void>): Promise<void> {
  await runtime.close();
  await showing;
}

function printJson(event: ConversationEvent): void {
  process.stdout.write(`${safeJson(JSON.stringify(event))}\n`);
}

/** It never waits for stdout, so a slow reader of our output cannot overrun the limit on unread events. */
async function show(
  chat: Conversation,
  after: number,
  print: (event: ConversationEvent) => void,
  interrupted: AbortSignal,
): Promise<void> {
  const decide = approver(chat, interrupted);
  for await (const event of chat.events({ after })) {
    print(event);
    decide(event);
  }
}
