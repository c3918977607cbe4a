import { callIdOf, toolNameOf } from './base/boxes.js';
import { never } from './base/host.js';
import type {
  Change,
  DeferredPhase,
  NewConversation,
  Overview,
  RuntimeParts,
  Store,
  ThreadOptions,
  ToolCallId,
  ToolContext,
  Turn,
} from './base/seam.js';
import type { Wait } from './fakes/model.js';
import { ACTIVITY_BUGS } from './planted-activity-bugs.js';
import { PEOPLE_BUGS } from './planted-people-bugs.js';
import { SCRIPT_BUGS } from './planted-script-bugs.js';
import { LONG_WAITS, NO_COMMANDS, type PlantedBug, withCommit, withLease, withOverview } from './planting.js';

const TALKING_CHILDREN = { ...LONG_WAITS, children: 0.3, deferrals: 0.6, calling: 0.5, meddling: 0, storeSpeed: 5 };

/** Bugs that show that the checks can fail. */
export const PLANTED_BUGS: Readonly<Record<string, PlantedBug>> = {
  'launch-before-store': {
    rule: 'stored first',
    plant: (parts) =>
      withCommit(parts, (change, lease) => {
        for (const { box } of change.boxes.filter(({ box }) => box.type === 'Tool Call')) {
          const listed = parts.agents[0]?.tools;
          const tools = (typeof listed === 'function' ? [] : listed)?.flatMap((each) =>
            'tools' in each ? each.tools() : [],
          );
          const tool = tools?.find(({ name }) => name === toolNameOf(box));
          void tool?.run({}, silentContext(lease.description.id, callIdOf(box) as ToolCallId));
        }
        return lease.commit(change);
      }),
  },
  'ledger-lags-a-write': {
    rule: 'usage',
    plant: (parts) =>
      withCommit(parts, async (change, lease) => {
        await lease.commit({ ...change, spent: [] });
        if (change.spent?.length)
          await lease.commit({ ...change, boxes: [], inbox: [], keys: new Map(), exchanges: [] });
      }),
  },
  'completion-clears-owed': {
    rule: 'owed',
    plant: (parts) =>
      withCommit(parts, (change, lease) => {
        const [first, second] = change.boxes.map(({ box }) => box.type);
        const endsTurn = change.drained && first === 'Agent Response' && second !== 'Tool Call';
        return lease.commit(endsTurn ? { ...change, overview: { ...change.overview, owed: false } } : change);
      }),
  },
  'inbox-moves-in-two-writes': {
    rule: 'inbox',
    plant: (parts) =>
      withCommit(parts, async (change, lease) => {
        if (change.drained) await lease.commit({ ...change, boxes: [], inbox: [], keys: new Map(), exchanges: [] });
        await lease.commit(change);
      }),
  },
  'wait-is-ignored': {
    rule: 'waiting is free',
    profile: LONG_WAITS,
    plant: (parts) => withWait(parts, 'all|any', 'none'),
  },
  'any-waits-for-all': {
    rule: 'wait ends',
    profile: {
      ...LONG_WAITS,
      calling: 1,
      cancels: 0,
      failedWrites: 0,
      codexDeaths: 0,
      commands: { ...NO_COMMANDS, send: 0.02 },
    },
    plant: (parts) => withWait(parts, 'any', 'all'),
  },
  'deadline-comes-early': {
    rule: 'deferred',
    profile: { ...LONG_WAITS, deferrals: 0.6 },
    plant: (parts) =>
      withLease(parts, (lease) => {
        const { description } = lease;
        const { calls } = withDeferred(description, (phase) => ({ ...phase, dueAt: phase.dueAt && 0 }));
        return { ...lease, description: { ...description, calls } };
      }),
  },
  'deadline-is-not-found': {
    rule: 'deadline',
    profile: { ...LONG_WAITS, deferrals: 0.6 },
    plant: (parts) => ({ ...parts, store: { ...parts.store, due: async () => [] } }),
  },
  'saved-is-not-stored': {
    rule: 'saved',
    profile: { deferrals: 0, children: 0, crashes: 0.1, replacements: 0, nodes: 1, toolSpeed: 0.3, calling: 1 },
    plant: (parts) =>
      withOverview(parts, (overview) => ({
        ...overview,
        calls: overview.calls.map((call) => ({ ...call, saved: undefined })),
      })),
  },
  'task-is-given-again': {
    rule: 'one child',
    profile: { children: 0.6, crashes: 0.1 },
    plant: (parts) =>
      withCommit(parts, (change, lease) => lease.commit({ ...change, keys: withoutTasks(change.keys) })),
  },
  'child-is-not-stopped': {
    rule: 'child stops',
    profile: { children: 0.6 },
    plant: (parts) =>
      withOverview(parts, (overview) => ({ ...overview, control: { ...overview.control, childrenToStop: [] } })),
  },
  'approvals-stay-in-the-child': {
    rule: 'child approvals',
    profile: { ...LONG_WAITS, children: 0.3, approvals: true, toolSpeed: 1, storeSpeed: 5, meddling: 0, steps: 400 },
    plant: (parts) =>
      withOverview(parts, (overview) =>
        withDeferred(overview, (phase) => ({ ...phase, child: phase.child && { ...phase.child, approvals: [] } })),
      ),
  },
  'repeated-ask-loses-its-place': {
    rule: 'commands',
    profile: { commands: { ...NO_COMMANDS, ask: 0.1 }, calling: 0.2, providerFaults: 0 },
    plant: (parts) =>
      withCommit(parts, (change, lease) => {
        const late = [...change.keys].map(
          ([key, value]) => [key, /^\d+$/.test(value) ? `${Number(value) + 1}` : value] as const,
        );
        return lease.commit({ ...change, keys: new Map(late) });
      }),
  },
  'picture-is-not-stored': {
    rule: 'attachments',
    profile: { attachments: 0.3 },
    plant: (parts) => withCommit(parts, (change, lease) => lease.commit({ ...change, files: new Map() })),
  },
  'refusal-ends-the-work': {
    rule: 'refused write',
    profile: { nodes: 1, outages: 0.02, crashes: 0, children: 0, commands: { ...NO_COMMANDS, send: 0.01 } },
    plant: (parts) =>
      withCommit(parts, (change, lease) =>
        lease.commit(change).catch((error) => {
          throw change.boxes.some(({ box }) => box.type === 'Tool Call') ? new Error(error.message) : error;
        }),
      ),
  },
  'replaced-owner-goes-on': {
    rule: 'stored first',
    profile: {
      ...LONG_WAITS,
      nodes: 2,
      cluster: true,
      lapses: 0.2,
      toolSpeed: 1,
      timerSpeed: 1,
      storeSpeed: 0.3,
      calling: 1,
    },
    plant: (parts) =>
      withLease(parts, (lease) => ({
        ...lease,
        commit: (change) =>
          lease.commit(change).catch((error) => (error.code === 'busy' ? undefined : Promise.reject(error))),
      })),
  },
  'command-is-answered-apart': {
    rule: 'inbox',
    profile: { nodes: 2, cluster: true, crashes: 0.1 },
    plant: (parts) =>
      withCommit(parts, async (change, lease) => {
        await lease.commit({ ...change, replies: undefined });
        if (change.replies?.size)
          await lease.commit({ ...change, boxes: [], inbox: [], exchanges: [], drained: false });
      }),
  },
  'wait-is-not-stored': {
    rule: 'waiting is free',
    profile: { ...LONG_WAITS, deferrals: 0.6, calling: 1, commands: { ...NO_COMMANDS, send: 0.01, resolve: 0.01 } },
    plant: (parts) =>
      withOverview(parts, (overview) => ({ ...overview, control: { ...overview.control, wait: undefined } })),
  },
  'end-of-exchange-is-lost': {
    rule: 'answer',
    plant: (parts) => withCommit(parts, (change, lease) => lease.commit({ ...change, exchanges: [] })),
  },
  'words-are-sent-twice': {
    rule: 'child words',
    profile: { ...TALKING_CHILDREN, nodes: 2, cluster: true },
    plant: (parts) => withWords(parts, (command) => [command, { ...command, boxId: command.boxId + 1 }]),
  },
  'words-are-never-sent': {
    rule: 'child words',
    profile: { ...TALKING_CHILDREN, nodes: 2, cluster: true },
    plant: (parts) => withWords(parts, (command) => [{ ...command, boxId: 0 }]),
  },
  'incarnation-is-ignored': {
    rule: 'incarnation',
    profile: { nodes: 2, replacements: 0.04, children: 0, conversations: ['a'] },
    plant: (parts) => withCreate(parts, (made) => ({ ...made, incarnation: 'the same' })),
  },
  'taken-key-is-ignored': {
    rule: 'keys',
    profile: { nodes: 2, cluster: false, conversations: ['a'], commands: { ...NO_COMMANDS, send: 1 } },
    plant: (parts) =>
      withCommit(parts, (change, lease) =>
        lease
          .commit(change)
          .catch((error) =>
            error.code === 'key_conflict' ? lease.commit({ ...change, keys: new Map() }) : Promise.reject(error),
          ),
      ),
  },
  'import-forgets-its-exchanges': {
    rule: 'copy',
    profile: { replacements: 0.04, calling: 0.2 },
    plant: (parts) => withCreate(parts, (made) => ({ ...made, exchanges: made.exchanges?.slice(-1) })),
  },
  'import-forgets-its-keys': {
    rule: 'inbox',
    profile: { replacements: 0.04, commands: { ...NO_COMMANDS, send: 0.2 } },
    plant: (parts) => withCreate(parts, (made) => ({ ...made, keys: undefined })),
  },
  'crash-in-a-check-is-not-counted': {
    rule: 'rerun',
    profile: { crashes: 0.1 },
    plant: (parts) =>
      withOverview(parts, (overview) => ({
        ...overview,
        calls: overview.calls.map((call) => ({ ...call, crashes: 0 })),
      })),
  },
  'sweeper-looks-only-once': {
    rule: 'nothing waits',
    profile: { nodes: 2, cluster: false, crashes: 0.1 },
    plant: (parts) => {
      let looks = 0;
      const abandoned = async (agents: readonly string[]) => (looks++ === 0 ? parts.store.abandoned(agents) : []);
      return { ...parts, store: { ...parts.store, abandoned } };
    },
  },
  'waiting-keeps-its-owner': {
    rule: 'parking',
    profile: { ...LONG_WAITS, deferrals: 0.6 },
    plant: (parts) => ({ ...parts, limits: { ...parts.limits, idleMs: 300_000, parkMs: 300_000 } }),
  },
  'drain-is-skipped': {
    rule: 'drain',
    profile: { ...LONG_WAITS, restarts: 0.05, calling: 1 },
    plant: (parts) => {
      const { clock } = parts;
      return { ...parts, clock: { ...clock, after: (ms, ...rest) => clock.after(ms === 20_000 ? 0 : ms, ...rest) } };
    },
  },
  'thaw-is-not-noticed': {
    rule: 'thaw',
    profile: { ...LONG_WAITS, nodes: 2, cluster: true, lapses: 0.2, toolSpeed: 0.3, timerSpeed: 1, calling: 1 },
    plant: (parts) => {
      const { cluster } = parts.store;
      if (cluster) Object.defineProperty(cluster, 'thawing', { value: undefined });
      return parts;
    },
  },
  'deferring-counts-as-returning': {
    rule: 'deferred',
    profile: { ...LONG_WAITS, deferrals: 0.6, crashes: 0.1 },
    plant: (parts) =>
      withLease(parts, (lease) => {
        const { calls } = withDeferred(lease.description, (phase) => ({ ...phase, run: undefined }));
        return { ...lease, description: { ...lease.description, calls } };
      }),
  },
  'cancellation-is-not-stored': {
    rule: 'onCancel',
    profile: { ...LONG_WAITS, deferrals: 0.6, crashes: 0.03, toolSpeed: 1 },
    plant: (parts) =>
      withOverview(parts, (overview) => ({ ...overview, control: { ...overview.control, cancellations: undefined } })),
  },
  ...PEOPLE_BUGS,
  ...SCRIPT_BUGS,
  ...ACTIVITY_BUGS,
};

export function plantedBug(name: string): PlantedBug {
  const bug = Object.hasOwn(PLANTED_BUGS, name) ? PLANTED_BUGS[name] : undefined;
  if (!bug) throw new Error(`Choose one of: ${Object.keys(PLANTED_BUGS).join(', ')}.`);
  return bug;
}

function withCreate(parts: RuntimeParts, alter: (made: NewConversation) => NewConversation): RuntimeParts {
  return { ...parts, store: { ...parts.store, create: (id, made) => parts.store.create(id, alter(made)) } };
}

function withDeferred(overview: Overview, alter: (phase: DeferredPhase) => DeferredPhase): Overview {
  const calls = overview.calls.map((call) =>
    call.phase.kind === 'deferred' ? { ...call, phase: alter(call.phase) } : call,
  );
  return { ...overview, calls };
}

/** Posts other commands in place of each that holds a child's words. */
function withWords(parts: RuntimeParts, alter: (command: { boxId: number }) => [object, ...object[]]): RuntimeParts {
  const post: Store['post'] = async (to, given) => {
    const command = JSON.parse(given.command);
    if (command.type !== 'words') return parts.store.post(to, given);
    const [first, ...others] = alter(command);
    const posted = await parts.store.post(to, { command: JSON.stringify(first) });
    for (const other of others) await parts.store.post(to, { command: JSON.stringify(other) });
    return posted;
  };
  return { ...parts, store: { ...parts.store, post } };
}

function withoutTasks(keys: Change['keys']): Change['keys'] {
  return new Map([...keys].filter(([key]) => !key.startsWith('\ntask ')));
}

/** Makes the runtime read the waits in `meant` as `read`. */
function withWait(parts: RuntimeParts, meant: 'any' | 'all|any', read: Wait): RuntimeParts {
  const misread = (turn: Turn) => {
    const next = turn.next.bind(turn);
    turn.next = async () => {
      const event = await next();
      // In place, because a turn knows its calls by identity.
      if (event.type === 'call')
        Object.assign(event.call, {
          arguments: event.call.arguments.replace(new RegExp(`"wait":"(?:${meant})"`), `"wait":"${read}"`),
        });
      return event;
    };
    return turn;
  };
  const { provider } = parts;
  const startThread = async (options: ThreadOptions) => {
    const thread = await provider.startThread(options);
    const startTurn = thread.startTurn.bind(thread);
    thread.startTurn = (...input) => startTurn(...input).then(misread);
    return thread;
  };
  return {
    ...parts,
    provider: {
      startThread,
      contextLimit: (model) => provider.contextLimit(model),
      models: (options) => provider.models(options),
      close: () => provider.close(),
    },
  };
}

function silentContext(conversationId: string, callId: ToolCallId): ToolContext {
  const ignore = () => {};
  const reports = { progress: ignore, notify: ignore, show: ignore, attach: ignore, changed: ignore };
  return {
    conversationId,
    callId,
    calledAt: 0,
    context: {},
    saved: undefined,
    save: never,
    defer: never,
    idempotencyKey: callId,
    signal: new AbortController().signal,
    ...reports,
  };
}
