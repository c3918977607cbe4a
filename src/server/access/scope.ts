import { isDeepStrictEqual } from 'node:util';
import type { Context } from '../../base/context.js';
import { hasCode, MeanwhileError } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import type { ConversationInfo, Runtime } from '../../index.js';
import { linesOf } from '../../interface/export-lines.js';
import type { ExportedText } from '../../interface/options.js';
import { notFound } from '../../store/store.js';
import type { RequestRuntime } from '../request-runtime.js';

/** Throws `not_found` if `id` is a conversation outside the scope. An ID that nobody has taken passes. */
export async function refuseForeign(runtime: Runtime, scope: Context, id: string): Promise<void> {
  const info = await runtime.describe(id).catch((error: unknown) => {
    if (!hasCode(error, 'not_found')) throw error;
  });
  if (info && !isWithin(scope, info)) throw notFound(id);
}

/** The runtime as if it held only the conversations whose context has every field of `scope`. */
export function scoped(runtime: Runtime, scope: Context): RequestRuntime {
  async function describe(id: string): Promise<ConversationInfo> {
    const info = await runtime.describe(id);
    if (!isWithin(scope, info)) throw notFound(id);
    return info;
  }

  /** The second check covers an ID that changes hands while `read` runs. */
  async function ofOwn<T>(id: string, read: () => Promise<T>): Promise<T> {
    await describe(id);
    const value = await read();
    await describe(id);
    return value;
  }

  /** Another scope can take the ID first, and the error would then describe its conversation. */
  async function creating<T>(id: string, create: () => Promise<T>): Promise<T> {
    await refuseForeign(runtime, scope, id);
    try {
      return await create();
    } finally {
      await refuseForeign(runtime, scope, id);
    }
  }

  function withScope(context: Context = {}): Context {
    const name = conflictOf(scope, context);
    if (name === undefined) return { ...context, ...scope };
    const problem = `Invalid context: the server sets its field ${JSON.stringify(name)}, which cannot be changed.`;
    throw new MeanwhileError('invalid_argument', problem);
  }

  return {
    describe,
    read: (id, options) => ofOwn(id, () => runtime.read(id, options)),
    history: (id, options) => ofOwn(id, () => runtime.history(id, options)),

    async events(id, options) {
      await describe(id);
      return runtime.events(id, options);
    },

    async *export(id, options) {
      await describe(id);
      yield* runtime.export(id, options);
    },

    async list({ context = {}, ...options } = {}) {
      if (options.parent !== undefined) await describe(options.parent);
      return conflictOf(scope, context) === undefined ? runtime.list({ ...options, context: withScope(context) }) : [];
    },

    create: (id, options = {}) =>
      creating(id, () => runtime.create(id, { ...options, context: withScope(options.context) })),

    async conversation(id, options = {}) {
      const open = () => runtime.conversation(id, { ...options, context: withScope(options.context) });
      const chat = await (options.create === false ? ofOwn(id, open) : creating(id, open));
      return {
        send: chat.send.bind(chat),
        stop: chat.stop.bind(chat),
        retry: chat.retry.bind(chat),
        cancel: chat.cancel.bind(chat),
        decide: chat.decide.bind(chat),
        resolve: chat.resolve.bind(chat),
        settled: chat.settled.bind(chat),
        exchange: chat.exchange.bind(chat),
        messageWithKey: chat.messageWithKey.bind(chat),
        // The rate limits are those of the server's account, and would show how much the other scopes use.
        models: async () => ({ ...(await chat.models()), rateLimits: [] }),
        update: async (changes) => chat.update({ ...changes, context: changes.context && withScope(changes.context) }),
      };
    },

    import: (id, source, options = {}) =>
      creating(id, async () => {
        if (options.context) return runtime.import(id, source, { ...options, context: withScope(options.context) });
        const { context, text } = await readContext(source);
        return runtime.import(id, text, { ...options, context: { ...context, ...scope } });
      }),

    async fork(id, newId, options) {
      // The copy has the context of its source, and so the scope.
      await describe(id);
      await creating(newId, () => runtime.fork(id, newId, options));
      return describe(newId);
    },

    async delete(id) {
      await describe(id);
      await runtime.delete(id);
    },
  };
}

function isWithin(scope: Context, { context }: ConversationInfo): boolean {
  return Object.keys(scope).every((name) => Object.hasOwn(context, name)) && conflictOf(scope, context) === undefined;
}

/** The first field of the scope to which `context` gives another value. */
function conflictOf(scope: Context, context: Context): string | undefined {
  return Object.keys(scope).find(
    (name) => Object.hasOwn(context, name) && !isDeepStrictEqual(context[name], scope[name]),
  );
}

/** The context in a full export's first line, and the whole export again. */
async function readContext(source: ExportedText): Promise<{ context?: Context; text: ExportedText }> {
  const lines: string[] = [];
  for await (const line of linesOf(source)) lines.push(line);
  try {
    const context: unknown = JSON.parse(lines.find((line) => line.trim())?.trim() ?? '').settings.context;
    return { context: isJsonObject(context) ? (context as Context) : undefined, text: lines.join('') };
  } catch {
    // Either it is a plain export, or `import` says what is wrong with it.
    return { text: lines.join('') };
  }
}
