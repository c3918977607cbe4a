import { callIdOf, toolNameOf } from './boxes.js';
import type { Rule } from './rules.js';
import type { Change, Lease, RuntimeParts, ToolCallId, ToolContext } from './seam.js';

interface PlantedBug {
  /** The rule that must catch it. */
  readonly rule: Rule;
  /** Wraps what the runtime is given, so that from the outside the runtime has this bug. */
  plant(parts: RuntimeParts): RuntimeParts;
}

/** Bugs that show that the checks can fail. */
export const PLANTED_BUGS: Readonly<Record<string, PlantedBug>> = {
  'launch-before-store': {
    rule: 'stored first',
    plant: (parts) =>
      withCommit(parts, (change, lease) => {
        for (const { box } of change.boxes.filter(({ box }) => box.type === 'Tool Call')) {
          const tool = parts.tools.tools().find(({ name }) => name === toolNameOf(box));
          void tool?.run({}, silentContext(lease.description.id, callIdOf(box) as ToolCallId));
        }
        return lease.commit(change);
      }),
  },
  'completion-clears-owed': {
    rule: 'owed',
    plant: (parts) =>
      withCommit(parts, (change, lease) => {
        const [first, second] = change.boxes.map(({ box }) => box.type);
        const endsTurn = change.drained && first === 'Agent Response' && second !== 'Tool Call';
        return lease.commit(endsTurn ? { ...change, control: { ...change.control, owed: false } } : change);
      }),
  },
  'inbox-moves-in-two-writes': {
    rule: 'inbox',
    plant: (parts) =>
      withCommit(parts, async (change, lease) => {
        if (change.drained) await lease.commit({ ...change, boxes: [], inbox: [], keys: new Map() });
        await lease.commit(change);
      }),
  },
};

export function plant(name: string, parts: RuntimeParts): RuntimeParts {
  const bug = Object.hasOwn(PLANTED_BUGS, name) ? PLANTED_BUGS[name] : undefined;
  if (!bug) throw new Error(`Choose one of: ${Object.keys(PLANTED_BUGS).join(', ')}.`);
  return bug.plant(parts);
}

/** Sends every write of an owner through `commit`. */
function withCommit(parts: RuntimeParts, commit: (change: Change, lease: Lease) => Promise<void>): RuntimeParts {
  const claim = async (id: string): Promise<Lease> => {
    const lease = await parts.store.claim(id);
    return { ...lease, commit: (change) => commit(change, lease) };
  };
  return { ...parts, store: { ...parts.store, claim } };
}

function silentContext(conversationId: string, callId: ToolCallId): ToolContext {
  const ignore = () => {};
  const reports = { progress: ignore, notify: ignore, show: ignore, attach: ignore };
  return { conversationId, callId, calledAt: 0, signal: new AbortController().signal, ...reports };
}
