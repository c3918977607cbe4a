import { randomBytes } from 'node:crypto';
import { SESSION_BYTES } from '../../boxes/call-id.js';
import { type Control, newControl } from '../../domain/control.js';
import type { NewConversation } from '../../store/store.js';

/** The parts of a control record that a copy can take from its original. */
type Inherited = Partial<Pick<Control, 'settings' | 'usage' | 'usageByModel' | 'utcOffsets' | 'imported'>>;

export function emptyConversation(now: number, inherited: Inherited = {}): Omit<NewConversation, 'agent'> {
  const session = randomBytes(SESSION_BYTES).toString('hex');
  return { session, at: now, control: { ...newControl(), ...inherited }, boxes: [], files: new Map() };
}
