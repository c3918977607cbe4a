import { TOOL_MESSAGE } from '../../boxes/box.js';
import { isInsideScript } from '../../boxes/script-boxes.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { RuntimeApi } from '../../interface/api.js';

/** How many boxes of a resumed conversation are shown, not counting progress messages and the calls of scripts. */
const SHOWN_BOXES = 100;
/** How many boxes are read to find those. */
const SEARCHED_BOXES = 5000;
/** How far back the start of a script may be. The longest that the default limits allow has 40,000 calls and results. */
const SCRIPT_BOXES = 50_000;

/** The box after which the log starts, so that a long history opens as quickly as a short one. */
export async function firstShown(runtime: Pick<RuntimeApi, 'read'>, id: string, boxCount: number): Promise<number> {
  let after = boxCount;
  for (let found = 0, read = 0; found < SHOWN_BOXES && read < SEARCHED_BOXES; read += SHOWN_BOXES) {
    if (after <= SHOWN_BOXES) return 0;
    after -= SHOWN_BOXES;
    const page = await runtime.read(id, { after, limit: SHOWN_BOXES });
    const shown = page.filter((box) => box.type !== TOOL_MESSAGE && !isInsideScript(box)).length;
    found += shown;
    // A page with nothing to show is in the middle of a script, so the search goes on from that script's own call.
    const scriptBoxId = shown > 0 ? undefined : page.map((box) => readToolBox(box)?.scriptBoxId).find(Boolean);
    if (scriptBoxId === undefined) continue;
    if (boxCount - scriptBoxId > SCRIPT_BOXES) break;
    after = Math.min(after, scriptBoxId);
  }
  return after;
}
