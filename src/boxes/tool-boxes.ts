import { type NewBox, newBox, TOOL_CALL, TOOL_MESSAGE, TOOL_RESULT } from './box.js';
import { parseCallId } from './call-id.js';
import { decodeFields, encodeFields } from './fields.js';
import { hasScriptFormat, readScriptToolBox, type ScriptToolBox, writeScriptToolBox } from './script-boxes.js';
import { readShortened, wholeHiddenType, writeShortened } from './shortened.js';
import type { ToolBox } from './tool-fields.js';

/** The `hiddenType` of a Tool Call that the model made. */
export const TOOL_CALL_HIDDEN_TYPE = 'k1.tool-call/v1';
/** The `hiddenType` of a Tool Message of a call that the model made. */
export const TOOL_MESSAGE_HIDDEN_TYPE = 'k1.tool-message/v1';
/** The `hiddenType` of a Tool Result with no metadata. */
export const TOOL_RESULT_HIDDEN_TYPE = 'k1.tool-result/v1';
/** The `hiddenType` of a Tool Result with metadata, as the runtime stores it. */
export const TOOL_RESULT_V2_HIDDEN_TYPE = 'k1.tool-result/v2';
const HIDDEN_TYPES = new Set([
  TOOL_CALL_HIDDEN_TYPE,
  TOOL_MESSAGE_HIDDEN_TYPE,
  TOOL_RESULT_HIDDEN_TYPE,
  TOOL_RESULT_V2_HIDDEN_TYPE,
]);

export const TYPE_OF_TOOL_BOX = { call: TOOL_CALL, message: TOOL_MESSAGE, result: TOOL_RESULT } as const;

export function hasToolFormat(box: NewBox): boolean {
  return HIDDEN_TYPES.has(wholeHiddenType(box)) || hasScriptFormat(box);
}

export function toolContents(tool: ToolBox): string {
  const head = `Call ID: ${tool.callId}\n`;
  if (tool.kind === 'call') return `${head}Call Name: ${tool.name}\nArguments:\n${tool.arguments}`;
  const origin = `${head}Originating Call Box ID: ${tool.callBoxId}\n`;
  if (tool.kind === 'message') return `${origin}Message:\n${tool.message}`;
  return `${origin}Status: ${tool.status}\nResult:\n${tool.text}`;
}

export function writeToolBox(tool: ToolBox): NewBox {
  if (tool.kind === 'result' && tool.apart) {
    const empty = writeToolBox({ ...tool, text: '', apart: undefined });
    return writeShortened({ empty, kept: tool.text, reference: tool.apart });
  }
  if (tool.parent !== undefined) return writeScriptToolBox(tool as ScriptToolBox);
  const [hiddenType, ...fields] = hiddenParts(tool);
  const hidden = encodeFields([...tool.callId.split('/'), ...fields]);
  return newBox(TYPE_OF_TOOL_BOX[tool.kind], toolContents(tool), hiddenType, hidden);
}

function hiddenParts(tool: ToolBox): [string, ...string[]] {
  if (tool.kind === 'call') return [TOOL_CALL_HIDDEN_TYPE, tool.name, tool.arguments];
  if (tool.kind === 'message') return [TOOL_MESSAGE_HIDDEN_TYPE, `${tool.callBoxId}`, `${tool.index}`, tool.message];
  const common = [`${tool.callBoxId}`, tool.status, tool.text];
  return tool.metadata
    ? [TOOL_RESULT_V2_HIDDEN_TYPE, ...common, tool.metadata.type, tool.metadata.contents]
    : [TOOL_RESULT_HIDDEN_TYPE, ...common];
}

/**
 * Returns the fields of a Tool Call, a Tool Message or a Tool Result. Returns `undefined` for any other box, and for a
 * box whose hidden fields are damaged.
 */
export function readToolBox(box: NewBox): ToolBox | undefined {
  const shortened = readShortened(box);
  if (shortened) {
    const tool = readToolBox(shortened.empty);
    return tool?.kind === 'result' ? { ...tool, text: shortened.kept, apart: shortened.reference } : undefined;
  }
  if (!HIDDEN_TYPES.has(box.hiddenType)) return readScriptToolBox(box);
  const fields = decodeFields(box.hiddenContents);
  if (!fields) return undefined;
  const [session, sequence, first = '', second = '', third = '', type = '', contents = ''] = fields;
  const callId = `${session}/${sequence}`;
  if (!parseCallId(callId)) return undefined;
  if (box.hiddenType === TOOL_CALL_HIDDEN_TYPE) {
    return fields.length === 4 ? { kind: 'call', callId, name: first, arguments: second } : undefined;
  }
  if (!isCount(first) || fields.length !== (box.hiddenType === TOOL_RESULT_V2_HIDDEN_TYPE ? 7 : 5)) return undefined;
  const callBoxId = Number(first);
  if (box.hiddenType === TOOL_MESSAGE_HIDDEN_TYPE) {
    return isCount(second) ? { kind: 'message', callId, callBoxId, index: Number(second), message: third } : undefined;
  }
  if (second !== 'ok' && second !== 'error') return undefined;
  const result = { kind: 'result', callId, callBoxId, status: second, text: third } as const;
  return box.hiddenType === TOOL_RESULT_V2_HIDDEN_TYPE ? { ...result, metadata: { type, contents } } : result;
}

function isCount(text: string): boolean {
  return /^[1-9]\d*$/.test(text);
}
