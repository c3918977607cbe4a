import type { Delivery, Engine, Reaction, RuntimeParts, ScriptSetup, Store, Tool } from './base/seam.js';
import { LONG_WAITS, NO_COMMANDS, type PlantedBug, withLease } from './planting.js';

/** Many scripts, which get far. */
const SCRIPTS = {
  ...LONG_WAITS,
  conversations: ['a'] as string[],
  scripts: 0.9,
  calling: 0.8,
  steps: 200,
  toolSpeed: 1,
  storeSpeed: 5,
  failedWrites: 0,
  codexDeaths: 0,
  lostEngines: 0,
  commands: { ...NO_COMMANDS, send: 0.03, resolve: 0.1 },
};

const REPLAYS = { ...SCRIPTS, lostEngines: 0.3 };
const RELOADS = { ...SCRIPTS, crashes: 0.05 };

/** Bugs that show that the checks of scripts can fail. */
export const SCRIPT_BUGS: Readonly<Record<string, PlantedBug>> = {
  'replay-delivers-in-the-order-of-the-calls': {
    rule: 'replay',
    profile: REPLAYS,
    plant: (parts) => withDeliveries(parts, (deliveries) => deliveries.toSorted((a, b) => a.index - b.index)),
  },
  'results-of-one-write-are-delivered-backwards': {
    rule: 'replay',
    profile: { ...SCRIPTS, storeSpeed: 0.3 },
    plant: (parts) => withDeliveries(parts, (deliveries) => deliveries.toReversed()),
  },
  'script-reads-the-real-clock': {
    rule: 'replay',
    profile: REPLAYS,
    plant: (parts) =>
      withDeliveries(parts, (deliveries) => deliveries.map((each) => ({ ...each, at: parts.clock.now() }))),
  },
  'reuse-runs-every-call-again': {
    rule: 'reuse',
    profile: SCRIPTS,
    plant: (parts) => withFresh(parts, true),
  },
  'fresh-call-is-reused': {
    rule: 'reuse',
    profile: SCRIPTS,
    plant: (parts) => withFresh(parts, false),
  },
  'new-owner-reuses-a-call-again': {
    rule: 'reuse',
    profile: RELOADS,
    plant: (parts) => withFieldUnread(parts, 'reused'),
  },
  'call-in-doubt-is-repeated': {
    rule: 'in doubt',
    profile: { ...SCRIPTS, timerSpeed: 1, toolSpeed: 0.3 },
    plant: (parts) => withTools(parts, (tool) => ({ ...tool, rerun: true })),
  },
  'new-owner-repeats-a-deferred-call-in-doubt': {
    rule: 'in doubt',
    profile: { ...RELOADS, deferrals: 0.8, commands: { ...SCRIPTS.commands, resolve: 0, cancel: 0.05 } },
    plant: (parts) => withFieldUnread(parts, 'deferred'),
  },
  'script-goes-on-after-a-throw': {
    rule: 'replay',
    profile: SCRIPTS,
    plant: (parts) =>
      withEngines(parts, (setup, open) => open({ ...setup, code: setup.code.replaceAll('throw ', '') })),
  },
  'end-of-a-script-is-lost': {
    rule: 'script end',
    profile: SCRIPTS,
    plant: (parts) => withReactions(parts, (reaction) => ({ ...reaction, end: undefined })),
  },
  'notice-is-dropped': {
    rule: 'script boxes',
    profile: SCRIPTS,
    plant: (parts) =>
      withReactions(parts, (reaction) => ({
        ...reaction,
        actions: reaction.actions.filter(({ type }) => type !== 'notify'),
      })),
  },
  'engine-is-never-closed': {
    rule: 'parking',
    profile: SCRIPTS,
    plant: (parts) => withEngines(parts, (setup, open) => ({ ...open(setup), close() {} })),
  },
  'decision-for-all-covers-one-call': {
    rule: 'approval',
    profile: {
      ...SCRIPTS,
      nodes: 2,
      cluster: true,
      lapses: 0,
      approvals: true,
      commands: { ...SCRIPTS.commands, decide: 0.3 },
    },
    plant: (parts) => {
      const post: Store['post'] = (to, given) =>
        parts.store.post(to, { ...given, command: given.command.replace('"all":true', '"all":false') });
      return { ...parts, store: { ...parts.store, post } };
    },
  },
  'account-of-a-new-owner-is-untrue': {
    rule: 'account',
    profile: RELOADS,
    plant: (parts) => withFieldUnread(parts, 'ending'),
  },
};

function withEngines(
  parts: RuntimeParts,
  open: (setup: ScriptSetup, real: (setup: ScriptSetup) => Engine) => Engine,
): RuntimeParts {
  const { engines } = parts;
  return { ...parts, engines: engines && { prepare() {}, open: (setup) => open(setup, (each) => engines.open(each)) } };
}

function withDeliveries(parts: RuntimeParts, alter: (deliveries: readonly Delivery[]) => Delivery[]): RuntimeParts {
  return withEngines(parts, (setup, open) => {
    const engine = open(setup);
    return { ...engine, run: (deliveries, ms) => engine.run(alter(deliveries), ms) };
  });
}

function withReactions(parts: RuntimeParts, alter: (reaction: Reaction) => Reaction): RuntimeParts {
  return withEngines(parts, (setup, open) => {
    const engine = open(setup);
    return { ...engine, run: (...given) => engine.run(...given).then((reaction) => reaction && alter(reaction)) };
  });
}

function withFresh(parts: RuntimeParts, fresh: boolean): RuntimeParts {
  return withReactions(parts, (reaction) => ({
    ...reaction,
    actions: reaction.actions.map((action) => (action.type === 'call' ? { ...action, fresh } : action)),
  }));
}

function withTools(parts: RuntimeParts, alter: (tool: Tool) => Tool): RuntimeParts {
  const agents = parts.agents.map((agent) => ({
    ...agent,
    tools:
      typeof agent.tools === 'function'
        ? agent.tools
        : agent.tools?.flatMap((each) => ('tools' in each ? each.tools().map(alter) : each)),
  }));
  return { ...parts, agents };
}

/** An owner that loads the results of a script's calls overlooks one field of how each has ended. Viewers still see it. */
function withFieldUnread(parts: RuntimeParts, field: string): RuntimeParts {
  const owners = new WeakSet<object>();
  const { store } = withLease(parts, (lease) => {
    owners.add(lease.description);
    return lease;
  });
  const read: Store['read'] = async (of, ...range) =>
    (await store.read(of, ...range)).map(({ box, time }) => {
      if (!owners.has(of) || !box.hiddenType.includes('script-result')) return { box, time };
      // The stored fields are counted in characters, so the new name has the old length.
      return {
        box: { ...box, hiddenContents: box.hiddenContents.replace(`"${field}"`, `"${field.toUpperCase()}"`) },
        time,
      };
    });
  return { ...parts, store: { ...store, read } };
}
