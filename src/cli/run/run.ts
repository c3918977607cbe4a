import type { ConversationEvent, Runtime, ScheduleInfo } from '../../index.js';
import { HostFiles } from '../detached/host-files.js';
import { leaveHostFor } from '../detached/scheduled.js';
import { enter, inheritedSetup } from '../detached/setup.js';
import { modelsSchedules } from '../detached/store-queries.js';
import { openConversation, WITH_A_PERSON } from '../host/conversation.js';
import { pipedText, readAttachmentFile } from '../host/input.js';
import { loadModules } from '../host/modules.js';
import { newConversationId } from '../host/names.js';
import { withRuntime } from '../host/with-runtime.js';
import { reportStall, usageError } from '../output/report.js';
import { note, shellWord } from '../output/terminal.js';
import { responder } from './approver.js';
import { canAsk } from './dialogue.js';
import { openRequestOf } from './hosted.js';
import { type Message, type RunFlags, runInHost } from './join.js';
import { offerServers } from './mcp-offer.js';
import { printerOf } from './printer.js';

export async function run(prompt: string | undefined, flags: RunFlags): Promise<void> {
  const text = prompt ?? (flags.retry ? '' : await pipedText());
  const attachments = await Promise.all((flags.attach ?? []).map(readAttachmentFile));
  const sends = text.trim() !== '' || attachments.length > 0;
  if (!sends && prompt !== undefined) throw usageError('The prompt is empty.');
  if (!sends && flags.conversation === undefined)
    throw usageError('Give a prompt, or piped input that is not empty, or a --conversation to resume.');
  const id = flags.conversation ?? newConversationId();
  const message = sends ? { text, attachments } : undefined;
  await offerServers(flags);
  if (await runInHost(id, message, flags)) return;
  const setup = await inheritedSetup(new HostFiles(flags, id), openRequestOf(flags));
  await runHere(id, message, flags, setup ? { ...flags, ...enter(setup, flags) } : flags);
}

/** `flags` are as they were typed. `toolFlags` also has those of the conversation's last host. */
async function runHere(id: string, message: Message | undefined, flags: RunFlags, toolFlags: RunFlags): Promise<void> {
  const again = `--conversation ${shellWord(id)}`;
  const modules = await loadModules(toolFlags.tools);

  let scheduled: ScheduleInfo[] = [];

  const work = async (runtime: Runtime, interrupted: AbortSignal) => {
    const { chat, before } = await openConversation(runtime, id, flags, {
      modules,
      create: message !== undefined,
      workspace: toolFlags.workspace,
    });
    if (flags.conversation === undefined) note(`To continue this conversation, add ${again}`);
    // Programs that read `--json` expect a whole status in each status event.
    const events = chat.events({ after: before?.boxCount, changes: !flags.json });
    const showing = show(events, printerOf(id, flags), responder(chat, interrupted));
    try {
      if (message) await chat.send(message.text, { attachments: message.attachments });
      else if (flags.retry) await chat.retry();
      await Promise.race([chat.settled(), showing]);
    } catch (error) {
      if (!interrupted.aborted && !chat.status().stall) throw error;
      if (!interrupted.aborted) scheduled = await modelsSchedules(runtime, id);
      await showAll(runtime, showing);
      if (interrupted.aborted) return note(`Interrupted. To resume, run this again with ${again} and no prompt.`);
      return reportStall(error, id);
    }
    scheduled = await modelsSchedules(runtime, id);
    await showAll(runtime, showing);
  };
  await withRuntime({ ...toolFlags, withPerson: canAsk() }, work, {
    modules,
    abortsOnCtrlC: true,
    limits: canAsk() ? WITH_A_PERSON : {},
  });
  await leaveHostFor(id, toolFlags, scheduled);
}

/** Closes the runtime, which ends the stream of events, and waits until the last of them is printed. */
async function showAll(runtime: Runtime, showing: Promise<void>): Promise<void> {
  await runtime.close();
  await showing;
}

/** It never waits for stdout, so a slow reader of our output cannot overrun the limit on unread events. */
async function show(
  events: AsyncIterable<ConversationEvent>,
  print: (event: ConversationEvent) => void,
  decide: (event: ConversationEvent) => void,
): Promise<void> {
  for await (const event of events) {
    print(event);
    decide(event);
  }
}
