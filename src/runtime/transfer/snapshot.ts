import { writeAttachment } from '../../boxes/attachment.js';
import { type NewBox, numbered, SCRIPT_ATTACHMENT } from '../../boxes/box.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import { writeToolBox } from '../../boxes/tool-boxes.js';
import { awaitsResolve, type CallRecord, scriptOf } from '../../domain/calls.js';
import type { CallResult, Command } from '../../domain/commands.js';
import { pagesOf } from '../../store/pages.js';
import { readCommand } from '../../store/posted.js';
import { type Description, type Identity, notFound, type Store, type TimedBox } from '../../store/store.js';
import { callEndOf, resultFor } from '../journal/call-records.js';

/** A conversation at one moment. Its inbox also has the posted input that no owner has collected yet. */
export async function snapshotOf(store: Store, { id, incarnation }: Identity): Promise<Description> {
  const { description, commands = [] } = (await store.describeWithCommands(id)) ?? {};
  if (description?.incarnation !== incarnation) throw notFound(id);
  const posted = boxesOfPosted(commands.map(readCommand), description.calls).map((box) => ({
    box,
    at: description.updatedAt,
  }));
  return { ...description, inbox: [...description.inbox, ...posted] };
}

/**
 * The boxes up to `through`. Without it, the whole history and then the inbox, which is the history that the next owner
 * would have after a crash at that moment. Stored boxes never change, so later writes do not show.
 */
export async function* historyOf(store: Store, snapshot: Description, through?: number): AsyncGenerator<TimedBox> {
  const { boxCount, damage } = snapshot;
  if (damage) throw damage;
  for await (const page of pagesOf(store, snapshot, 0, through ?? boxCount)) yield* page;
  await requireStillThere(store, snapshot);
  if (through === undefined) yield* inboxOf(snapshot);
}

/** A conversation that is deleted while it is read has lost its boxes, but is not damaged. */
export async function requireStillThere(store: Store, identity: Identity): Promise<void> {
  if (!(await store.exists(identity))) throw notFound(identity.id);
}

/** The edited input of each open call that has one, by call ID. History gets it only with the call's result. */
export function editsOf({ calls }: Description): Record<string, string> | undefined {
  const edits = calls.flatMap(({ callId, input, edited }) => {
    const json = input ?? edited;
    return json === undefined ? [] : [[callId, json] as const];
  });
  return edits.length > 0 ? Object.fromEntries(edits) : undefined;
}

/** The inbox, numbered as the next boxes of history. */
export function* inboxOf({ boxCount, inbox, updatedAt }: Description): Generator<TimedBox> {
  for (const [index, { box, at }] of inbox.entries()) {
    yield { box: numbered(boxCount + index + 1, box), time: { from: at, to: Math.max(at, updatedAt) } };
  }
}

/**
 * The messages and results that an owner will add to history when it collects these commands. A call that one of them
 * cancels gets no box here, and is closed in the copy like any other open call.
 */
function boxesOfPosted(commands: readonly Command[], calls: readonly CallRecord[]): NewBox[] {
  const open = new Map(calls.map((call) => [call.callId, call]));
  const deferred = new Set(calls.filter(awaitsResolve).map(({ callId }) => callId));
  const scripts = new Set<string | undefined>(calls.filter(scriptOf).map(({ callId }) => callId));
  return commands.flatMap((command) => {
    if (command.type === 'send') return command.boxes;
    if (command.type === 'stop' && command.calls !== false) open.clear();
    if (command.type === 'cancel') open.delete(command.callId);
    if (command.type === 'defer') deferred.add(command.callId);
    const endsCall = command.type === 'result' || (command.type === 'resolve' && deferred.has(command.callId));
    const call = endsCall && open.get(command.callId);
    if (!call) return [];
    open.delete(call.callId);
    return boxesOfResult(call, command.result, scripts.has(call.parent));
  });
}

function boxesOfResult(call: CallRecord, given: CallResult, scriptIsOpen: boolean): NewBox[] {
  const { callId, boxId: callBoxId, parent, name } = call;
  const result = scriptIsOpen ? resultFor(call, given) : given;
  const { status, text, attachments = [], metadata = writeCallEnd(callEndOf(call, result)) } = result;
  const inScript = parent && { parent, name, scriptBoxId: callBoxId, forModel: !scriptIsOpen };
  return [
    ...attachments.map((file) => ({
      ...writeAttachment({ ...file, callId }),
      ...(scriptIsOpen && { type: SCRIPT_ATTACHMENT }),
    })),
    writeToolBox({ kind: 'result', callId, callBoxId, status, text, metadata, ...inScript }),
  ];
}
