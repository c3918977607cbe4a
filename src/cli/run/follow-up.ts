import { type ConversationEvent, MeanwhileError, type Runtime, type ScheduleInfo } from '../../index.js';
import type { ConversationApi, RuntimeApi } from '../../interface/api.js';
import { attachOrStart } from '../detached/attach.js';
import { untilIdle } from '../detached/idleness.js';
import { leaveHostFor } from '../detached/scheduled.js';
import { modelsSchedules, readStore, rootOf } from '../detached/store-queries.js';
import { openConversation } from '../host/conversation.js';
import type { AgentFlags } from '../host/flags.js';
import { loadModules } from '../host/modules.js';
import { withRuntime } from '../host/with-runtime.js';
import { callLabel, someOf } from '../output/call-text.js';
import { reportStall } from '../output/report.js';
import { note } from '../output/terminal.js';
import { Transcript } from '../output/transcript.js';
import { outsideForm } from './dialogue.js';
import { openRequestOf, showOutput, wasHosted, withHostedChat } from './hosted.js';
import { promptNoter, typist } from './prompts.js';
import { answerer } from './questions.js';
import { noteRequests } from './requests.js';

/** Gives a command to the conversation `id`, and shows the work that follows until it is done or only waits again. */
export async function actAndFollow(id: string, flags: AgentFlags, act: (chat: ConversationApi) => Promise<void>) {
  // A sub-agent's answer wakes its parent, so the work to see through is that of the root conversation.
  const top = await readStore(flags, async (runtime) => runtime.describe(await rootOf(runtime, id)));
  const isHosted = wasHosted(flags, top);

  const work = async (
    runtime: RuntimeApi,
    chat: ConversationApi,
    interrupted: AbortSignal,
    hosting?: Runtime['hosting'],
  ) => {
    // A command's prompt or an MCP server's question would end with this process, so it is asked here. Any other can wait.
    const responders = isHosted
      ? [promptNoter(top.id, flags)]
      : [typist(chat, interrupted), answerer(chat, interrupted, ({ schema, url }) => Boolean(schema ?? url))];
    const showing = show(chat, top.boxCount, responders);
    try {
      await act(top.id === id ? chat : await runtime.conversation(id, { create: false }));
      const options = { deadlines: false, viewer: isHosted, hosting };
      await Promise.race([untilIdle(runtime, top.id, options, interrupted), showing]);
    } finally {
      await runtime.close();
      await showing;
    }
    const { stall, calls } = chat.status();
    if (stall) return reportStall(new MeanwhileError(stall.code, stall.message), top.id);
    if (calls.length > 0) note(`It still waits for ${someOf(calls.map(callLabel))}.`);
    noteRequests(top.id, calls, flags);
  };

  if (isHosted) return withHostedChat(await attachOrStart(top.id, openRequestOf(flags), showOutput), flags, work);

  const modules = await loadModules(flags.tools);
  let added: ScheduleInfo[] = [];
  const workHere = async (runtime: Runtime, interrupted: AbortSignal) => {
    // An earlier schedule may be a server's to fire, and then needs no host.
    const earlier = new Set((await modelsSchedules(runtime, top.id)).map((schedule) => schedule.id));
    const { chat } = await openConversation(runtime, top.id, flags, { modules });
    await work(runtime, chat, interrupted, runtime.hosting);
    if (interrupted.aborted) return;
    const now = await readStore(flags, (reader) => modelsSchedules(reader, top.id));
    added = now.filter((schedule) => !earlier.has(schedule.id));
  };
  await withRuntime({ ...flags, withPerson: true }, workHere, { modules });
  await leaveHostFor(top.id, flags, added);
}

async function show(
  chat: ConversationApi,
  after: number,
  responders: readonly ((event: ConversationEvent) => void)[],
): Promise<void> {
  const transcript = new Transcript();
  for await (const event of chat.events({ after, changes: true })) {
    outsideForm(() => transcript.show(event));
    for (const respond of responders) respond(event);
  }
}
