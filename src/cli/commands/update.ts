import { MeanwhileError, type Runtime } from '../../index.js';
import { attachIfRunning, withConnection } from '../detached/attach.js';
import { rootHostFiles } from '../detached/store-queries.js';
import { openConversation, replacedContext } from '../host/conversation.js';
import type { AgentFlags, OriginFlags } from '../host/flags.js';
import { loadModules } from '../host/modules.js';
import { withRuntime } from '../host/with-runtime.js';
import { resumeCommand, usageError } from '../output/report.js';
import { note } from '../output/terminal.js';

/** `false` comes from a flag such as `--no-model`. */
interface UpdateFlags extends Omit<AgentFlags, 'model' | 'effort'>, Omit<OriginFlags, 'timeZone'> {
  readonly timeZone?: string | false;
  readonly model?: string | false;
  readonly effort?: string | false;
  readonly budget?: number | false;
}

export async function update(id: string, given: UpdateFlags): Promise<void> {
  const { title, context, timeZone, model, effort, budget, ...flags } = given;
  const changes = {
    title,
    context,
    timeZone: timeZone === false ? null : timeZone,
    model: model === false ? null : model,
    effort: effort === false ? null : effort,
    budget: budget === false ? null : budget === undefined ? undefined : { tokens: budget },
  };
  if (Object.values(changes).every((value) => value === undefined)) {
    throw usageError('Say what to change: --title, --context, --time-zone, --model, --effort or --budget.');
  }
  const host = await attachIfRunning(await rootHostFiles(flags, id));
  if (host) {
    await withConnection(host, async (runtime) => {
      const chat = await runtime.conversation(id, { create: false, resume: false });
      await chat.update({ ...changes, context: replacedContext(await runtime.describe(id), context) });
    });
    return note(`Updated ${id}.`);
  }
  const modules = await loadModules(flags.tools);

  const work = async (runtime: Runtime) => {
    const info = await runtime.describe(id);
    // Loading it would start its tools, and this command would then cut them off by exiting.
    if (info.paused) {
      throw new MeanwhileError(
        'invalid_state',
        `It has unfinished work. To finish that first, use ${resumeCommand(id)}.`,
      );
    }
    const { chat, before } = await openConversation(runtime, id, flags, { modules, resume: false });
    await chat.update({ ...changes, context: replacedContext(info, context) });
    note(`Updated ${id}.`);
    if (before?.status.stall && !chat.status().stall) note(`Its stall is lifted. To go on, use ${resumeCommand(id)}.`);
  };
  await withRuntime(flags, work, { modules });
}
