import type { ChatBox } from '../boxes/box.js';
import { CHECKPOINT_V1, type Checkpoint, readCheckpoint } from '../boxes/checkpoint.js';
import { readToolBox } from '../boxes/tool-boxes.js';

/** The latest checkpoint, and the boxes that it does not cover. Other checkpoints are superseded, and left out. */
export function sinceCheckpoint(boxes: readonly ChatBox[]): {
  checkpoint?: Checkpoint & { box: ChatBox };
  later: ChatBox[];
} {
  const box = boxes.findLast(({ hiddenType }) => hiddenType === CHECKPOINT_V1);
  const checkpoint = box && readCheckpoint(box);
  if (!checkpoint) return { later: [...boxes] };
  const later = boxes.slice(checkpoint.through).filter(({ hiddenType }) => hiddenType !== CHECKPOINT_V1);
  return { checkpoint: { ...checkpoint, box }, later };
}

/** What a fresh thread is given: the checkpoint, the calls that were still open there, and everything after it. */
export function replayOf(boxes: readonly ChatBox[]): ChatBox[] {
  const { checkpoint, later } = sinceCheckpoint(boxes);
  if (!checkpoint) return later;
  const open = new Map<string, ChatBox>();
  for (const box of boxes.slice(0, checkpoint.through)) {
    const tool = readToolBox(box);
    if (tool?.kind === 'call') open.set(tool.callId, box);
    if (tool?.kind === 'result') open.delete(tool.callId);
  }
  return [checkpoint.box, ...open.values(), ...later];
}
