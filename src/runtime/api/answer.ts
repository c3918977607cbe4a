import { AGENT_RESPONSE, type ChatBox, isReply, type NewBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { MISFIT } from '../../interface/checked-answer.js';
import type { Snapshot } from '../../store/store.js';
import { STOPPED } from '../actor/commands.js';

/** A message, and what came of it. */
export interface Exchange {
  readonly askedIn: number;
  /** The model's last words after the message. */
  readonly reply: string;
}

/** Where `question` is among `boxes`: the first box that equals it, or with `latest` the last. */
export function findMessage(question: NewBox, boxes: readonly ChatBox[], latest: boolean): number {
  const matches = ({ type, contents }: ChatBox) => type === question.type && contents === question.contents;
  return latest ? boxes.findLastIndex(matches) : boxes.findIndex(matches);
}

/** The exchange that runs from the first of `boxes` to the last. */
function exchangeIn(boxes: readonly ChatBox[]): Exchange {
  return { askedIn: boxes[0]?.id ?? 0, reply: boxes.findLast(isReply)?.contents ?? '' };
}

/** The exchange that runs from the first of `boxes` to the end of a quiet conversation. */
export function lastExchange(boxes: readonly ChatBox[], { control }: Snapshot): Exchange | 'stopped' {
  const exchange = exchangeIn(boxes);
  return control.stoppedAt >= exchange.askedIn ? 'stopped' : exchange;
}

/**
 * The exchange that opens `boxes`, if a later one has begun since. A later one begins with a message that comes after the
 * model has ended its turn with no call open, or after a stop. The boxes end where the snapshot's history does.
 */
export function earlierExchange(boxes: readonly ChatBox[], snapshot: Snapshot): Exchange | 'stopped' | undefined {
  const open = openBefore(boxes, snapshot);
  for (const [index, box] of boxes.entries()) {
    const tool = readToolBox(box);
    if (tool?.kind === 'call') open.add(tool.callId);
    if (tool?.kind === 'result' && tool.text === STOPPED) return 'stopped';
    if (tool?.kind === 'result') open.delete(tool.callId);
    if (open.size === 0 && boxes[index - 1]?.type === AGENT_RESPONSE && opensExchange(box)) {
      const exchange = exchangeIn(boxes.slice(0, index));
      if (exchange.reply) return exchange;
    }
  }
  return undefined;
}

/** The calls that were open when the first of `boxes` came: it has none of them, and each has ended since or is open still. */
function openBefore(boxes: readonly ChatBox[], { control, inbox }: Snapshot): Set<ToolCallId> {
  const tools = [...boxes, ...inbox.map(({ box }) => box)].flatMap((box) => readToolBox(box) ?? []);
  const open = new Set([...control.calls, ...tools].map(({ callId }) => callId));
  for (const { kind, callId } of tools) if (kind === 'call') open.delete(callId);
  return open;
}

/** A correction belongs to the exchange whose answer it corrects. */
function opensExchange({ type, contents, hiddenType }: ChatBox): boolean {
  return type === USER_MESSAGE || (type === SYSTEM_MESSAGE && hiddenType === '' && !contents.startsWith(MISFIT));
}
