import { isInsideScript } from '../../src/boxes/script-boxes.js';
import type { BoxTime, ChatBox } from '../../src/index.js';
import { AGENT_RESPONSE, SYSTEM_MESSAGE, USER_MESSAGE } from '../../src/state/index.js';
import type { WholeCall } from '../../src/view/index.js';

/** A pause this long, with no call open, starts a new stretch: on one axis it would leave the bars too thin to see. */
const PAUSE_MS = 60_000;
const MAX_CALLS = 24;
const MAX_RESPONSES = 60;

/** As much of a conversation's work as one timeline shows. */
export interface Stretch {
  readonly firstBoxId: number;
  readonly from: number;
  /** When its last box came. */
  to: number;
  /** When the model was at work. */
  readonly responses: BoxTime[];
  /** When messages came from outside. */
  readonly messages: number[];
  /** The calls that were open at its start, then its own. */
  readonly calls: WholeCall[];
}

/** Cuts a history into stretches, so that a timeline stays legible and cheap however long the history grows. */
export class Stretches {
  readonly all: Stretch[] = [];
  #ownCalls = 0;
  /** Whether the first stretch begins only because a page of history does, among the boxes of a script's calls. */
  #startsInScript = false;

  addBox(box: ChatBox, time: BoxTime): void {
    const { id, type } = box;
    if (this.all.length === 0) this.#startsInScript = isInsideScript(box);
    const isMessage = type === USER_MESSAGE || type === SYSTEM_MESSAGE;
    let stretch = this.all.at(-1);
    if (!stretch || ((isMessage || type === AGENT_RESPONSE) && this.#isOver(stretch, time.from))) {
      const calls = openAt(time.from, stretch?.calls);
      stretch = { firstBoxId: id, from: time.from, to: time.to, responses: [], messages: [], calls };
      this.all.push(stretch);
      this.#ownCalls = 0;
    }
    stretch.to = Math.max(stretch.to, time.to);
    if (isMessage) stretch.messages.push(time.from);
    if (type === AGENT_RESPONSE) stretch.responses.push(time);
  }

  addCall(call: WholeCall): void {
    this.all.at(-1)?.calls.push(call);
    this.#ownCalls += 1;
  }

  /** Takes the stretches of the boxes just before these. */
  prepend(earlier: Stretches): void {
    let open = earlier.all.at(-1)?.calls;
    for (const stretch of this.all) {
      open = openAt(stretch.from, open);
      if (open.length === 0) break;
      stretch.calls.unshift(...open);
    }
    const [last, first] = [earlier.all.at(-1), this.all[0]];
    if (!last) return;
    if (first && this.#startsInScript) {
      this.all.shift();
      last.to = Math.max(last.to, first.to);
      last.responses.push(...first.responses);
      last.messages.push(...first.messages);
      last.calls.push(...first.calls.filter((call) => !last.calls.includes(call)));
    }
    this.#startsInScript = earlier.#startsInScript;
    this.all.unshift(...earlier.all);
  }

  #isOver({ to, calls, responses }: Stretch, now: number): boolean {
    if (this.#ownCalls >= MAX_CALLS || responses.length >= MAX_RESPONSES) return true;
    return now - to > PAUSE_MS && openAt(now, calls).length === 0;
  }
}

function openAt(time: number, calls: readonly WholeCall[] = []): WholeCall[] {
  return calls.filter(({ result }) => !result || result.at > time);
}
