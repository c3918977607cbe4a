// The boxes of a script's run. They extend the specification's tool boxes: they need no stage, and they link by call ID,
// because a call that waits in the inbox has no box number yet. Their text is stored once, in the contents.

import { type NewBox, newBox, SCRIPT_ATTACHMENT, SCRIPT_START, TOOL_CALL, TOOL_MESSAGE, TOOL_RESULT } from './box.js';
import { parseCallId, type ToolCallId } from './call-id.js';
import { decodeFields, encodeFields } from './fields.js';
import { wholeHiddenType } from './shortened.js';
import type { InScript, ScriptStep, ToolBox } from './tool-fields.js';

const START_V1 = 'meanwhile.script-start/v1';
/** In the export of a damaged conversation, it stands in for a box that was inside a script. */
export const DAMAGED_IN_SCRIPT_V1 = 'meanwhile.script-damaged/v1';

const FORMATS = [
  { hiddenType: 'meanwhile.script-call/v1', kind: 'call', type: TOOL_CALL, forModel: false },
  { hiddenType: 'meanwhile.script-message/v1', kind: 'message', type: TOOL_MESSAGE, forModel: false },
  { hiddenType: 'meanwhile.script-notice/v1', kind: 'message', type: TOOL_MESSAGE, forModel: true },
  { hiddenType: 'meanwhile.script-result/v1', kind: 'result', type: TOOL_RESULT, forModel: false },
  { hiddenType: 'meanwhile.script-late-result/v1', kind: 'result', type: TOOL_RESULT, forModel: true },
] as const;

const FORMAT_OF = new Map<string, (typeof FORMATS)[number]>(FORMATS.map((format) => [format.hiddenType, format]));

/** A tool box of a call that a script has made. */
export type ScriptToolBox = ToolBox & InScript;

/** All that a script's run depends on, apart from the results of its calls. */
export interface ScriptStart {
  /** The ID of the script's own call. */
  readonly callId: ToolCallId;
  /** The JavaScript that the model wrote. */
  readonly code: string;
  /**
   * The earlier script that this one mends. Each call that succeeded there answers one equal call here, without running
   * or asking for approval. Inputs are equal in any order of keys.
   *
   * - The new script has the old script's random numbers and clock, and gets the reused results in their old order. So
   *   unchanged code makes the same calls. A new call moves the clock on to the present.
   * - A call that had failed runs again with its old `idempotencyKey`. A call that is in doubt or still open is
   *   refused.
   * - A timer is skipped if the old script got past it to a call that succeeded, unless a call that really runs is open
   *   beside the timer.
   * - `tools.NAME(input, { fresh: true })` runs even if the call succeeded before, but not if the call is in doubt.
   * - Successes carry over through any number of mends, even if the model names the first script again.
   * - The script's result lists earlier successes that found no equal call, which shows that the mend changed an input.
   */
  readonly reuse?: ToolCallId;
  /**
   * A random value from which the idempotency keys of new calls are made. Each script has its own, even with `reuse`.
   */
  readonly salt: string;
  /** The seed of the script's random numbers. With `reuse`, this is the earlier script's seed. */
  readonly seed: string;
  /**
   * Where the script's clock starts, in milliseconds since 1970. With `reuse`, this is the earlier script's time. The
   * clock then shows the time of the last result.
   */
  readonly startedAt: number;
  /** The time zone of the script's `Date`. With `reuse`, this is the earlier script's zone. */
  readonly timeZone: string;
}

export function hasScriptFormat(box: NewBox): boolean {
  const hiddenType = wholeHiddenType(box);
  return hiddenType === START_V1 || FORMAT_OF.has(hiddenType);
}

/**
 * Returns whether a box passes only between a script and its calls. The model reads the script's result in place of
 * such boxes, and they schedule no turn. Such a box waits in the inbox while the model writes, and goes straight into
 * history while a wave is held. A notice from `notify`, and a result that comes after the script has ended, are for the
 * model.
 */
export function isInsideScript(box: NewBox): boolean {
  const hiddenType = wholeHiddenType(box);
  return (
    box.type === SCRIPT_ATTACHMENT ||
    hiddenType === DAMAGED_IN_SCRIPT_V1 ||
    hiddenType === START_V1 ||
    FORMAT_OF.get(hiddenType)?.forModel === false
  );
}

export function writeScriptStart(start: ScriptStart): NewBox {
  return newBox(SCRIPT_START, '', START_V1, JSON.stringify(start));
}

/** Returns the fields of a Script Start box, or `undefined` for any other box and for a damaged one. */
export function readScriptStart(box: NewBox): ScriptStart | undefined {
  if (box.hiddenType !== START_V1 || box.type !== SCRIPT_START) return undefined;
  const { callId, code, reuse, salt, seed, startedAt, timeZone } = fieldsOf<ScriptStart>(box.hiddenContents);
  const isWhole = [callId, code, reuse ?? '', salt, seed, timeZone].every((text) => typeof text === 'string');
  return isWhole && Number.isSafeInteger(startedAt)
    ? { callId, code, reuse, salt, seed, startedAt, timeZone }
    : undefined;
}

export function writeScriptToolBox(tool: ScriptToolBox): NewBox {
  const format = FORMATS.find(({ kind, forModel }) => kind === tool.kind && forModel === tool.forModel) ?? FORMATS[0];
  const common = [...tool.callId.split('/'), tool.parent.split('/')[1] ?? '', `${tool.scriptBoxId}`, tool.name];
  const [body, ...own] = partsOf(tool);
  return newBox(format.type, headOf(tool) + body, format.hiddenType, encodeFields([...common, ...own]));
}

/** The fields of such a box, or `undefined` for any other box and for a damaged one. */
export function readScriptToolBox(box: NewBox): ScriptToolBox | undefined {
  const format = FORMAT_OF.get(box.hiddenType);
  const fields = format && decodeFields(box.hiddenContents);
  if (!fields) return undefined;
  const [session, sequence, parentSequence, boxId, name = '', first = '', type = '', contents = ''] = fields;
  const { kind, forModel } = format;
  const callBoxId = Number(boxId);
  const link = {
    callId: `${session}/${sequence}`,
    parent: `${session}/${parentSequence}`,
    scriptBoxId: callBoxId,
    name,
    forModel,
  };
  if (!parseCallId(link.callId) || fields.length !== (kind === 'result' ? 8 : 6)) return undefined;
  const bodyAfter = (head: string) => (box.contents.startsWith(head) ? box.contents.slice(head.length) : undefined);
  if (kind === 'call') {
    const [step, text] = [readStep(first), bodyAfter(headOf({ ...link, kind }))];
    return step && text !== undefined ? { ...link, kind, step, arguments: text } : undefined;
  }
  if (kind === 'message') {
    const message = bodyAfter(headOf({ ...link, kind }));
    return message === undefined ? undefined : { ...link, kind, callBoxId, index: Number(first), message };
  }
  if (first !== 'ok' && first !== 'error') return undefined;
  const text = bodyAfter(headOf({ ...link, kind, status: first }));
  if (text === undefined) return undefined;
  return { ...link, kind, callBoxId, status: first, text, ...(type && { metadata: { type, contents } }) };
}

function headOf(tool: InScript & Pick<ToolBox, 'kind' | 'callId'> & { readonly status?: string }): string {
  const rest = { call: 'Arguments', message: 'Message', result: `Status: ${tool.status}\nResult` }[tool.kind];
  return `Call ID: ${tool.callId}\nScript Box ID: ${tool.scriptBoxId}\nCall Name: ${tool.name}\n${rest}:\n`;
}

function partsOf(tool: ScriptToolBox): [body: string, ...fields: string[]] {
  if (tool.kind === 'call') return [tool.arguments, JSON.stringify(tool.step)];
  if (tool.kind === 'message') return [tool.message, `${tool.index}`];
  return [tool.text, tool.status, tool.metadata?.type ?? '', tool.metadata?.contents ?? ''];
}

function readStep(json: string): ScriptStep | undefined {
  const { index, timer, fresh, key, at } = fieldsOf<ScriptStep>(json);
  if (!Number.isSafeInteger(index)) return undefined;
  return {
    index,
    ...(timer === true && { timer }),
    ...(fresh === true && { fresh }),
    ...(typeof key === 'string' && { key }),
    ...(typeof at === 'number' && { at }),
  };
}

/** An imported box can hold anything, so the caller checks each field. */
function fieldsOf<T>(json: string): T {
  try {
    return Object(JSON.parse(json)) as T;
  } catch {
    return {} as T;
  }
}
