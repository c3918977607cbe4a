import { callIdOf, fieldOf } from '../base/boxes.js';
import { CHILD_AGENT, GATED_TOOLS, UNGATED_TOOLS } from '../base/catalog.js';
import type { ToolCall } from '../base/seam.js';
import type { Witness } from '../witness/witness.js';
import { chooseScript } from './scripts.js';
import type { Stage } from './stage.js';

export type Wait = 'all' | 'any' | 'none';

/** A native call, and what the model means by it. */
export interface Intent {
  readonly call: ToolCall;
  /** Texts that must be in history before the call is acknowledged. */
  readonly tags: readonly string[];
  /** How many Tool Call boxes it makes. */
  readonly entries: number;
  /** Left out for a message, which leaves the response's wait as it is. */
  readonly wait?: Wait;
}

interface Entry {
  readonly value: unknown;
  readonly tags: readonly string[];
}

/** The model's next native call: a message, a list, or one that is malformed. */
export function chooseCall(world: Stage, witness: Witness): Intent {
  const { random, profile } = world;
  const callId = `<${world.unique('call')}>`;
  const native = (name: string, input: unknown): ToolCall => ({ callId, name, arguments: JSON.stringify(input) });

  if (random.chance(0.1)) return { call: native('message_user', { message: callId }), tags: [callId], entries: 0 };
  if (world.mishap(profile.oddities)) {
    const call = random.pick<ToolCall>([
      { callId, name: 'call_ktool', arguments: `{"name":${callId}`, rejection: 'The arguments are not JSON.' },
      { ...native('shell', { tag: callId }), rejection: 'There is no such tool.' },
      native('call_ktool', { name: 'quick', arguments: { tag: callId } }),
      native('call_ktool', { calls: [{ name: 'quick', arguments: { tag: callId } }], wait: 'soon' }),
    ]);
    return { call, tags: [callId], entries: 1, wait: 'none' };
  }
  const entries = Array.from({ length: random.pick([0, 1, 1, 2, 2, 3]) }, () => chooseEntry(world, witness));
  const wait = random.pick<Wait>(['all', 'all', 'any', 'any', 'none']);
  if (entries.length === 0) witness.turns.emptyLists += 1;
  const call = native('call_ktool', { calls: entries.map(({ value }) => value), wait });
  return { call, tags: entries.flatMap(({ tags }) => tags), entries: entries.length, wait };
}

function chooseEntry(world: Stage, witness: Witness): Entry {
  const { calls, history } = witness;
  const { random, profile } = world;
  const tag = `<${world.unique('entry')}>`;
  const use = (name: string, input: object, tags = [tag]) => ({ value: { name, arguments: input }, tags });
  if (random.chance(witness.scripts.unmended().length > 0 ? 0.8 : profile.scripts))
    return use('script', chooseScript(world, witness, tag));
  if (random.chance(profile.children)) {
    const task = `<${world.unique('task')}:do it>`;
    const known = history.flatMap((box) => fieldOf(box, /\nConversation: (.*)/) || []);
    const conversation = random.chance(0.5) ? random.pickIfAny(known) : undefined;
    return use(CHILD_AGENT, { task, conversation }, [task]);
  }
  const target = random.chance(profile.cancels) && random.pickIfAny(calls.open());
  if (target) {
    calls.asked(target, 'cancel');
    const box = history.find((each) => each.type === 'Tool Call' && callIdOf(each) === target);
    return use('cancel_call', { callId: box && random.chance(0.8) ? box.id : target }, []);
  }
  if (random.chance(profile.deferrals)) return use('deferring', { tag, risky: false });
  if (!random.chance(profile.oddities * 2))
    return use(random.pick<string>([...UNGATED_TOOLS, ...(profile.approvals ? GATED_TOOLS : [])]), {
      tag,
      risky: random.chance(0.5),
    });
  return random.pick<() => Entry>([
    () => ({ value: tag, tags: [tag] }),
    () => ({ value: { name: 'quick', tag }, tags: [tag] }),
    () => use('missing', { tag }),
    () => use('quick', { wrong: tag }),
    () => use('read_history', { query: tag }),
    () => use('check_calls', {}, []),
  ])();
}
