import { hasCode } from '../../base/errors.js';
import type { ConversationInfo, Runtime } from '../../index.js';
import { noSuchKey } from '../../runtime/calls/call-keys.js';
import type { Sees, Standing } from '../../runtime/events/feed.js';
import { notFound } from '../../store/store.js';
import type { RequestRuntime } from '../request-runtime.js';
import { seenActivity } from './seen-activity.js';

export interface LimitedRuntime extends RequestRuntime {
  /** Throws `not_found` if `id` is a conversation that it does not see, and gives nothing if nobody has taken the ID. */
  find(id: string): Promise<ConversationInfo | undefined>;
  export(id: string, options?: { readonly full?: boolean }, withInstructions?: boolean): AsyncGenerator<string, void>;
}

/** The runtime as if it held only the conversations that `sees` holds for. A child is hidden with its parent. */
export function limitedTo(runtime: Runtime, sees: Sees): LimitedRuntime {
  const stored = (id: string) =>
    runtime.describe(id).catch((error: unknown) => {
      if (!hasCode(error, 'not_found')) throw error;
      return undefined;
    });

  /** A child keeps its context until its next task, also when its parent moves to another tenant. */
  async function isSeen(conversation: Standing): Promise<boolean> {
    const passed = new Set<string>();
    for (let next: Standing | undefined = conversation; next && !passed.has(next.id); ) {
      if (!sees(next)) return false;
      passed.add(next.id);
      next = next.parent === undefined ? undefined : await stored(next.parent);
    }
    return true;
  }

  async function find(id: string): Promise<ConversationInfo | undefined> {
    const info = await stored(id);
    if (info && !(await isSeen(info))) throw notFound(id);
    return info;
  }

  async function describe(id: string): Promise<ConversationInfo> {
    return (await find(id)) ?? Promise.reject(notFound(id));
  }

  /** The ID can change hands while `work` runs. Its value, or its error, would then describe another's conversation. */
  async function checked<T>(check: () => Promise<unknown>, work: () => Promise<T>): Promise<T> {
    await check();
    try {
      return await work();
    } finally {
      await check();
    }
  }
  const reading = <T>(id: string, read: () => Promise<T>) => checked(() => describe(id), read);
  const creating = <T>(id: string, create: () => Promise<T>) => checked(() => find(id), create);

  async function seesId(id: string): Promise<boolean> {
    const info = await stored(id);
    return info !== undefined && isSeen(info);
  }

  return {
    ...seenActivity(runtime, seesId),
    find,
    describe,
    read: (id, options) => reading(id, () => runtime.read(id, options)),
    history: (id, options) => reading(id, () => runtime.history(id, options)),
    instructions: (id, options) => reading(id, () => runtime.instructions(id, options)),
    create: (id, options) => creating(id, () => runtime.create(id, options)),
    import: (id, source, options) => creating(id, () => runtime.import(id, source, options)),

    async events(id, options = {}) {
      await describe(id);
      return runtime.eventsWhile(id, options, sees);
    },

    async *export(id, options = {}, withInstructions = true) {
      const { incarnation } = await describe(id);
      let isChecked = false;
      for await (const line of runtime.exportSeen(id, options, sees, withInstructions)) {
        // By its first line, the export has settled on one conversation.
        if (!isChecked && (await describe(id)).incarnation !== incarnation) throw notFound(id);
        isChecked = true;
        yield line;
      }
    },

    async list({ limit = Number.MAX_SAFE_INTEGER, ...options } = {}) {
      if (options.parent !== undefined) await describe(options.parent);
      const listed: ConversationInfo[] = [];
      // A short page tells the client that it is the last, so one that has lost hidden children is filled up.
      for (let { after } = options; ; ) {
        const page = await runtime.list({ ...options, after, limit });
        for (const info of page) if (listed.length < limit && (await isSeen(info))) listed.push(info);
        if (page.length < limit || listed.length === limit) return listed;
        after = page.at(-1)?.cursor;
      }
    },

    async conversation(id, options = { create: false }) {
      if (options.resume !== false) await describe(id);
      // A handle stays with the conversation that it was opened on, so checking the handle covers all its commands.
      const chat = await runtime.conversation(id, options).catch(async (error: unknown) => {
        await describe(id);
        throw error;
      });
      if (!(await isSeen(chat.standing))) throw notFound(id);
      return chat;
    },

    async fork(id, newId, options) {
      await describe(id);
      await creating(newId, () => runtime.fork(id, newId, options));
      return describe(newId);
    },

    async findCall(keyOrToken, options) {
      const call = await runtime.findCall(keyOrToken, options);
      const info = await stored(call.id);
      if (info?.incarnation !== call.incarnation || !(await isSeen(info))) throw noSuchKey();
      return call;
    },

    // The ledger knows no conversations. A scope limits it by its context.
    usage: (options) => runtime.usage(options),

    async delete(id) {
      await describe(id);
      await runtime.delete(id);
    },
  };
}
