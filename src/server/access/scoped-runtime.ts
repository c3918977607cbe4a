import type { Context } from '../../base/context.js';
import { hasCode } from '../../base/errors.js';
import { hasMoreValues, isJsonObject } from '../../base/json-text.js';
import { linesOf, MAX_LINE_VALUES } from '../../interface/export-lines.js';
import type { ExportedText } from '../../interface/options.js';
import { NO_USAGE } from '../../view/usage.js';
import type { RequestConversation, RequestRuntime } from '../request-runtime.js';
import type { LimitedRuntime } from './limited-runtime.js';
import type { Permissions } from './scope.js';

/** Holds a runtime, which sees only a scope's conversations, to that scope's rights. Each method is listed with its rule. */
export function scoped(runtime: LimitedRuntime, permissions: Permissions): RequestRuntime {
  return {
    describe: runtime.describe,
    read: runtime.read,
    history: runtime.history,
    events: runtime.events,
    export: (id, options) => runtime.export(id, options, permissions.has('instructions')),
    delete: runtime.delete,
    findCall: async (key, options) => runtime.findCall(key, { context: permissions.within(options?.context) }),

    async usage({ context = {}, ...period } = {}) {
      if (permissions.conflictWith(context) !== undefined) return { ...NO_USAGE, byModel: {} };
      return runtime.usage({ ...period, context: permissions.within(context) });
    },

    activity: (options) => runtime.activity({ ...options, context: permissions.within(options?.context) }),
    activityPage: async (options) =>
      runtime.activityPage({ ...options, context: permissions.within(options?.context) }),

    async list({ context = {}, ...options } = {}) {
      if (permissions.conflictWith(context) !== undefined) return [];
      return runtime.list({ ...options, context: permissions.within(context) });
    },

    async instructions(id, options) {
      await runtime.describe(id);
      permissions.check('instructions');
      return runtime.instructions(id, options);
    },

    async create(id, { agent, context, title, timeZone } = {}) {
      if (await runtime.find(id)) return false;
      const checked = { agent: permissions.checkAgent(agent), context: permissions.checkNewContext(context) };
      return runtime.create(id, { ...checked, title, timeZone });
    },

    async conversation(id, { agent, context, resume } = { create: false }) {
      // The runtime's refusal of an unknown name would list every agent.
      if (agent !== undefined && agent !== (await runtime.describe(id)).agent) permissions.checkAgent(agent);
      const options = { agent, context: context && permissions.within(context), resume };
      return scopedConversation(await runtime.conversation(id, { ...options, create: false }), runtime, permissions);
    },

    async import(id, source, options = {}) {
      await runtime.find(id);
      permissions.check('import');
      const { headers, text } = await readHeaders(source);
      if (headers.some(({ settings }) => settings.model ?? settings.effort ?? settings.budget))
        permissions.check('settings');
      const { agent, settings } = headers[0] ?? {};
      const exported = isJsonObject(settings?.context) ? (settings.context as Context) : {};
      return runtime.import(id, text, {
        title: options.title,
        timeZone: options.timeZone,
        agent: permissions.checkAgent(options.agent ?? agent),
        context: permissions.checkNewContext(options.context ?? { ...exported, ...permissions.context }),
      });
    },

    async fork(id, newId, options) {
      // The copy has the context of its source, and so the scope. It also has its agent, which may be a sub-agent.
      permissions.checkAgent((await runtime.describe(id)).agent);
      return runtime.fork(id, newId, options);
    },
  };
}

function scopedConversation(
  chat: RequestConversation,
  runtime: LimitedRuntime,
  permissions: Permissions,
): RequestConversation {
  const { standing, session } = chat;
  /** A wait can outlast the conversation's stay in the scope. */
  const ifStillSeen = <T>(wait: Promise<T>) => wait.finally(() => runtime.describe(standing.id));
  return {
    standing,
    session,
    stop: chat.stop.bind(chat),
    retry: chat.retry.bind(chat),
    compact: chat.compact.bind(chat),
    cancel: chat.cancel.bind(chat),
    answer: chat.answer.bind(chat),
    messageWithKey: chat.messageWithKey.bind(chat),
    settled: (options) => ifStillSeen(chat.settled(options)),
    // The rate limits are those of the server's account, and would show how much the other scopes use.
    models: async () => ({ ...(await chat.models()), rateLimits: [] }),

    async send(text, options) {
      permissions.checkMessage(standing.agent, options?.role);
      return chat.send(text, options);
    },

    async withdraw(message) {
      permissions.checkMessage(standing.agent, 'user');
      return chat.withdraw(message);
    },

    async exchange(text, options, format) {
      permissions.checkMessage(standing.agent, options.role);
      // A schema can hold any text, so it must not pass for a System Message.
      return ifStillSeen(chat.exchange(text, options, format, permissions.has('system') ? 'system' : 'user'));
    },

    // Input can direct a command that was approved, so it is a decision.
    async input(callId, text) {
      permissions.check('decide');
      return chat.input(callId, text);
    },

    async decide(callId, approved, reason, options) {
      permissions.check('decide');
      return chat.decide(callId, approved, reason, { ...options, by: permissions.decider(options?.by) });
    },

    async resolve(callId, outcome, options) {
      if (permissions.has('resolve')) return chat.resolve(callId, outcome, options);
      // Any scope may answer a question. The owner tells whether the call is one, in the step that would end it.
      return chat.answer(callId, outcome, options).catch((error) => {
        if (hasCode(error, 'invalid_state') || hasCode(error, 'not_found')) permissions.check('resolve');
        throw error;
      });
    },

    async diff() {
      const diff = await ifStillSeen(chat.diff());
      // In a workspace that is shared, an uncertain change can be somebody else's.
      return permissions.has('undo') ? diff : { ...diff, uncertain: [] };
    },

    async planUndo(options) {
      permissions.check('undo');
      return ifStillSeen(chat.planUndo(options));
    },

    async undo(options) {
      permissions.check('undo');
      return chat.undo(options);
    },

    async update(changes) {
      const { title: _title, timeZone: _timeZone, ...settings } = changes;
      if (Object.values(settings).some((value) => value !== undefined)) permissions.check('settings');
      return chat.update({ ...changes, context: changes.context && permissions.within(changes.context) });
    },
  };
}

/** The agent and the settings of each conversation in a full export, the root's first, and the whole export again. */
async function readHeaders(source: ExportedText) {
  const lines: string[] = [];
  for await (const line of linesOf(source)) lines.push(line);
  const headers = lines.flatMap((line) => {
    const { format, agent, settings } = objectIn(line.trim());
    if (format === undefined) return [];
    return { agent: typeof agent === 'string' ? agent : undefined, settings: isJsonObject(settings) ? settings : {} };
  });
  return { headers, text: lines.join('') };
}

/** A line that this cannot read is one that `import` refuses. */
function objectIn(text: string): Record<string, unknown> {
  try {
    const value: unknown = hasMoreValues(text, MAX_LINE_VALUES) ? undefined : JSON.parse(text);
    return isJsonObject(value) ? value : {};
  } catch {
    return {};
  }
}
