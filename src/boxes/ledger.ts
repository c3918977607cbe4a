import { MeanwhileError } from '../base/errors.js';
import { readAttachment } from './attachment.js';
import {
  AGENT_ATTACHMENT,
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  type ChatBox,
  isNewBox,
  SCRIPT_ATTACHMENT,
  TOOL_ATTACHMENT,
} from './box.js';
import type { ToolCallId } from './call-id.js';
import { CHECKPOINT_V1, readCheckpoint } from './checkpoint.js';
import { readScriptStart, type ScriptStart } from './script-boxes.js';
import { hasToolFormat, readToolBox, TYPE_OF_TOOL_BOX, toolContents } from './tool-boxes.js';
import type { ToolBox } from './tool-fields.js';

/** The error for a history that breaks a rule. Its code is `invalid_history`. */
export class HistoryError extends MeanwhileError {
  override readonly name = 'HistoryError';
  /** The place of the box that breaks the rule, counted from 1. */
  readonly position: number;
  /** What is wrong with that box. */
  readonly problem: string;

  constructor(position: number, problem: string) {
    super('invalid_history', `Box ${position} is not valid: ${problem}.`);
    this.position = position;
    this.problem = problem;
  }
}

export interface LedgerEntry {
  /** For a call that a script made, the script's box. */
  readonly boxId: number;
  readonly parent?: ToolCallId;
  messages: number;
}

/** The calls of one session, and the rules that tool boxes must keep. */
export class Ledger {
  #prefix: string;
  readonly #calls = new Map<ToolCallId, LedgerEntry>();
  readonly #open = new Set<ToolCallId>();
  readonly #scripts = new Set<ToolCallId>();
  #greatestSequence = 0;
  #added = 0;
  #inStage = false;

  constructor(session: string) {
    this.#prefix = `${session}/`;
  }

  /** Checks a whole history and returns its ledger. Throws a `HistoryError` at the first box that breaks a rule. */
  static of(session: string, boxes: readonly ChatBox[]): Ledger {
    const ledger = new Ledger(session);
    for (const box of boxes) {
      const problem = ledger.add(box);
      if (problem) throw new HistoryError(ledger.#added + 1, problem);
    }
    return ledger;
  }

  /** For a history whose session is learnt from its first call. */
  useSession(session: string): void {
    this.#prefix = `${session}/`;
  }

  /** Notes the next box of a history that is read from its start. If it breaks a rule, returns which, and notes nothing. */
  add(box: ChatBox): string | undefined {
    if (!isNewBox(box)) return 'type, contents, hiddenType and hiddenContents must be text';
    const position = this.#added + 1;
    const tool = readToolBox(box);
    const start = readScriptStart(box);
    const staged = (tool?.kind === 'call' && tool.parent === undefined) || box.type === AGENT_MESSAGE;
    if (box.id !== position) return `its ID must be ${position}, as IDs start at 1 and have no gaps`;
    const problem =
      (start ? this.#startProblem(start) : formatProblem(box, position, tool)) ??
      (staged && !this.#inStage ? `a ${box.type} box must follow the Agent Response of its stage` : undefined) ??
      (tool ? this.#problem(tool) : this.#attachmentProblem(box));
    if (problem) return problem;
    if (tool) this.record(tool, position);
    if (start) this.recordScript(start.callId);
    this.#added = position;
    this.#inStage = box.type === AGENT_RESPONSE || (this.#inStage && (staged || box.type === AGENT_ATTACHMENT));
    return undefined;
  }

  nextCallId(): ToolCallId {
    return `${this.#prefix}${this.#greatestSequence + 1}`;
  }

  get(callId: ToolCallId): Readonly<LedgerEntry> | undefined {
    return this.#calls.get(callId);
  }

  openCalls(): ToolCallId[] {
    return [...this.#open];
  }

  isOpen(callId: ToolCallId): boolean {
    return this.#open.has(callId);
  }

  /** Notes a valid tool box. Only a call needs its `boxId`, as the others may still be waiting for one. */
  record(tool: ToolBox, boxId = 0): void {
    if (tool.kind === 'call') {
      this.#calls.set(tool.callId, { boxId: tool.scriptBoxId ?? boxId, parent: tool.parent, messages: 0 });
      this.#open.add(tool.callId);
      this.#greatestSequence = Math.max(this.#greatestSequence, Number(tool.callId.slice(this.#prefix.length)));
      return;
    }
    const call = this.#calls.get(tool.callId);
    if (call && tool.kind === 'message') call.messages += 1;
    if (tool.kind === 'result') this.#open.delete(tool.callId);
  }

  recordScript(callId: ToolCallId): void {
    this.#scripts.add(callId);
  }

  #startProblem({ callId, reuse }: ScriptStart): string | undefined {
    if (!this.#open.has(callId) || this.#calls.get(callId)?.parent) return `${callId} is not an open call of the model`;
    if (this.#scripts.has(callId)) return `the script ${callId} has started already`;
    return reuse === undefined || this.#scripts.has(reuse) ? undefined : `it reuses ${reuse}, which is not a script`;
  }

  #parentProblem({ parent, scriptBoxId }: ToolBox): string | undefined {
    if (parent === undefined) return undefined;
    if (!this.#scripts.has(parent) || !this.#open.has(parent)) return `${parent} is not a script that is running`;
    const boxId = this.#calls.get(parent)?.boxId;
    return scriptBoxId === boxId ? undefined : `the script ${parent} is in box ${boxId}, not ${scriptBoxId}`;
  }

  #attachmentProblem(box: ChatBox): string | undefined {
    const callId =
      box.type === TOOL_ATTACHMENT || box.type === SCRIPT_ATTACHMENT ? readAttachment(box)?.callId : undefined;
    return callId === undefined || callId.startsWith(this.#prefix)
      ? undefined
      : `its call ${callId} belongs to another session`;
  }

  #problem(tool: ToolBox): string | undefined {
    const { callId } = tool;
    if (!callId.startsWith(this.#prefix)) return `call ${callId} belongs to another session`;
    const call = this.#calls.get(callId);
    if (tool.kind === 'call')
      return call ? `call ${callId} was already made in box ${call.boxId}` : this.#parentProblem(tool);
    if (!call) return `no earlier box makes call ${callId}`;
    if (!this.#open.has(callId)) return `call ${callId} already has its result`;
    if (tool.parent !== call.parent) return `call ${callId} was made by ${call.parent ?? 'the model'}`;
    if (tool.callBoxId !== call.boxId) return `call ${callId} was made in box ${call.boxId}, not ${tool.callBoxId}`;
    if (tool.kind === 'message' && tool.index !== call.messages + 1) {
      return `the next message of call ${callId} is number ${call.messages + 1}, not ${tool.index}`;
    }
    return undefined;
  }
}

function formatProblem(box: ChatBox, position: number, tool: ToolBox | undefined): string | undefined {
  if (box.hiddenType === CHECKPOINT_V1) {
    const checkpoint = readCheckpoint(box);
    return checkpoint && checkpoint.through < position ? undefined : 'it is not a checkpoint of earlier boxes';
  }
  if (!tool) return hasToolFormat(box) ? `its hidden contents are not in the format ${box.hiddenType}` : undefined;
  if (box.type !== TYPE_OF_TOOL_BOX[tool.kind]) return `its type must be ${TYPE_OF_TOOL_BOX[tool.kind]}`;
  // The contents of a script's box have been checked as it was read.
  return tool.parent !== undefined || box.contents === toolContents(tool)
    ? undefined
    : 'its contents do not match its hidden fields';
}
