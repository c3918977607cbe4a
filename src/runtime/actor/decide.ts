import { MeanwhileError } from '../../base/errors.js';
import { canonicalJson, unquoted } from '../../base/json-text.js';
import { type CallRecord, deadlineOf, type Edit } from '../../domain/calls.js';
import type { Command } from '../../domain/commands.js';
import { compileTool, type Tool } from '../../tools/tool.js';
import { CallCheck } from '../calls/check-call.js';
import { type ConversationContext, redactorOf } from '../calls/context.js';
import { changedFields, fingerprintOf, withFieldsOf } from '../calls/fingerprint.js';
import { recordDecision, recordDecisionForAll } from '../journal/approval-records.js';
import { callOf, requireCall } from '../journal/call-records.js';
import { recordDeadlines } from '../journal/deferral-records.js';

type Target = Pick<ConversationContext, 'env' | 'agent' | 'currentAgent' | 'journal'>;

/** Inside a step. Returns false if the call awaits no decision, and throws if an edited input may not run. */
export async function decide(target: Target, command: Extract<Command, { type: 'decide' }>): Promise<boolean> {
  const { journal, agent } = target;
  const { type: _type, callId, all, input, repeat, ...decision } = command;
  requireCall(journal, callId);
  // If no process was running at the deadline, this command may be what has loaded the conversation.
  const asking = journal.record.call(callId);
  if (asking && (deadlineOf(asking) ?? Number.POSITIVE_INFINITY) <= journal.now()) recordDeadlines(journal);
  const call = journal.record.call(callId);
  // A viewer can see the Tool Call, and decide, a moment before the approval is asked for.
  const early = call?.phase.kind === 'checking' && !call.decision && agent.tools.find(call.name)?.approval;
  if (!call || (call.phase.kind !== 'awaitingApproval' && (!early || input !== undefined))) return false;
  const asked = call.phase.kind === 'awaitingApproval' ? call.phase.repeat : undefined;
  if (repeat !== undefined && repeat !== (asked ?? 0)) return false;
  recordDecision(journal, callId, decision, input === undefined ? undefined : await checkEdit(target, call, input));
  if (all) recordDecisionForAll(journal, call, decision);
  return true;
}

/** Whether the command has an edited input to check against tools that have yet to be looked up. */
export function awaitsTools({ currentAgent, journal }: Target, command: Command): boolean {
  if (command.type !== 'decide' || command.input === undefined || currentAgent.isReady) return false;
  return journal.record.call(command.callId)?.phase.kind === 'awaitingApproval';
}

/** Gives nothing for an input that equals the one that was shown. */
async function checkEdit(target: Target, call: CallRecord, input: string): Promise<Edit | undefined> {
  const { env, journal } = target;
  const agent = target.currentAgent.forCommand();
  const shown = callOf(journal, call);
  const check = new CallCheck(env, new AbortController().signal, redactorOf({ agent, journal }));
  const edited = await check.input(agent, { ...shown, arguments: input });
  if ('problem' in edited) throw refusal(edited.cause ?? edited.problem);
  const shownText = unquoted(shown.arguments);
  if (canonicalJson(input) === canonicalJson(shownText)) return undefined;
  const ignored = ignoredFields(edited, input).filter((name) => !Object.hasOwn(JSON.parse(shownText), name));
  if (ignored.length > 0) throw refusal(`${call.name} takes no field ${ignored.map((name) => JSON.stringify(name))}.`);

  // A field that a deploy has changed since it was shown keeps its old fingerprint, so that the call asks again.
  const { fingerprint = [] } = call;
  const today = call.fingerprint && (await check.input(agent, shown));
  const changed = today && 'input' in today ? changedFields(fingerprint, fingerprintOf(today.input)) : [];
  return { input, fingerprint: withFieldsOf(fingerprintOf(edited.input), fingerprint, changed) };
}

/** Many schemas drop a field that they do not know. A misspelt field would then run the call with its default. */
function ignoredFields({ tool, input }: { tool: Tool; input: unknown }, written: string): string[] {
  const { properties } = JSON.parse(compileTool(tool).schema.json) as { properties?: object };
  const isKnown = (name: string) => !properties || Object.hasOwn(properties, name) || name in Object(input);
  return Object.keys(JSON.parse(written)).filter((name) => !isKnown(name));
}

function refusal(cause: string): MeanwhileError {
  return new MeanwhileError(
    'invalid_argument',
    `The edited input is refused, and the call still awaits a decision: ${cause}`,
  );
}
