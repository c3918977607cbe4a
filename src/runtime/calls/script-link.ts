import { randomBytes } from 'node:crypto';
import { MeanwhileError } from '../../base/errors.js';
import { localTimeZone } from '../../base/time-zone.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { ScriptStart } from '../../boxes/script-boxes.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { type ScriptLink, scriptOf } from '../../domain/calls.js';
import type { LoggedCall, ScriptLog } from '../../state/script-log.js';
import type { ScriptRequest } from '../agents/privileged.js';
import type { Journal } from '../journal/journal.js';

/** Inside a step: checks what a script's call asks for. What this throws is the call's result. */
export function scriptStartFor(journal: Journal, callId: ToolCallId, { code, reuse }: ScriptRequest): ScriptStart {
  const salt = randomBytes(12).toString('base64url');
  if (reuse === undefined)
    return {
      callId,
      code,
      salt,
      seed: randomBytes(16).toString('hex'),
      startedAt: Math.floor(journal.now()),
      timeZone: journal.control.settings.timeZone ?? localTimeZone(),
    };
  const { start } = reusedScript(journal, reuse);
  return { ...start, callId, code, salt, reuse: start.callId };
}

/** If another script has reused that one since, this is the last in that line, or its calls would be made twice. */
function reusedScript(journal: Journal, boxId: number): ScriptLog {
  const box = journal.state.boxes()[boxId - 1];
  const call = box && readToolBox(box);
  let script = call?.kind === 'call' ? journal.state.scriptLog(call.callId) : undefined;
  if (!script) {
    const problem = `Nothing ran: box ${boxId} is not the Tool Call of a script that has run.`;
    throw new MeanwhileError(
      'not_found',
      `${problem} Give "reuse" the number that the script's result names, or leave it out.`,
    );
  }
  while (script.later) script = script.later;
  const open = journal.record.call(script.start.callId);
  if (!open) return script;
  const problem = `Nothing ran: the script of box ${open.boxId} is still running.`;
  throw new MeanwhileError('busy', `${problem} Wait for its result, or cancel it, before you reuse it.`);
}

/** Tells a call from every other, unless it repeats one. */
export function keyOfStep({ step, script }: LoggedCall): string {
  return step.key ?? `${script.start.salt}.${step.index}`;
}

/** What a run of this call needs to know of its script, if a script has made it. */
export function scriptLinkOf(journal: Journal, callId: ToolCallId): ScriptLink | undefined {
  const call = journal.state.scriptCall(callId);
  if (!call) return undefined;
  const { start } = call.script;
  return {
    callId: start.callId,
    key: keyOfStep(call),
    trace: scriptOf(journal.record.call(start.callId))?.trace,
  };
}
