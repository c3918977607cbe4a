import type { Span } from '@opentelemetry/api';
import type { ToolCallId } from '../../boxes/call-id.js';
import { withFile } from '../../store/pages.js';
import { sandboxFolderOf } from '../../tools/sandbox-folders.js';
import { describeOutput } from '../../tools/schema.js';
import type { Tool, ToolContext } from '../../tools/tool.js';
import type { AgentDefinition } from '../agents/agent.js';
import { isPrivileged, type Privileges, subagentOf } from '../agents/privileged.js';
import { recordCalledOff, recordProgress, requireCall } from '../journal/call-records.js';
import { recordDeferral, recordPolled } from '../journal/deferral-records.js';
import { recordedVersion, recordFileUse } from '../journal/file-records.js';
import { recordScriptStart } from '../journal/script-records.js';
import { takeKeyWhenWritable } from './call-keys.js';
import { reportOpenCalls } from './call-reports.js';
import { type CallHost, idempotencyKeyOf } from './call-scope.js';
import { traceCode, traceOf } from './call-span.js';
import { currentChangeOwner } from './change-owner.js';
import { childLinkFor, recordChild } from './child-link.js';
import type { ConversationContext } from './context.js';
import { keepingLatest, mergeReports, type Report } from './keeping-latest.js';
import type { LiveQuestions } from './live-questions.js';
import type { LiveTerminals } from './live-terminals.js';
import { scriptStartFor } from './script-link.js';

interface HostedCall {
  readonly callId: ToolCallId;
  readonly tool: Tool;
  readonly signal: AbortSignal;
  /** That of a script. */
  readonly span: Span | undefined;
  readonly questions: LiveQuestions;
  readonly terminals: LiveTerminals;
  readonly ownSchedules: CallHost['ownSchedules'];
  onDeferred(): void;
}

/** Takes what a tool does in the conversation's owner to the journal. */
export function hostOf(context: ConversationContext, call: HostedCall): CallHost {
  const { env, journal, feed } = context;
  const { callId, tool, signal } = call;
  const readKey = (key: string) => env.store.readKey(feed, key);
  const report = keepingLatest<Report>(journal, signal, mergeReports, ({ text, wake, skipped }) => {
    const note = skipped > 0 ? `\n(${skipped} more skipped while the store refused writes.)` : '';
    recordProgress(journal, callId, text + note, wake);
  });
  return {
    message: (text, wake) => void report({ text, wake, skipped: 0 }),
    output: (text) => feed.live({ type: 'output', callId, text }),
    storeOutput: keepingLatest<string>(
      journal,
      signal,
      (_older, text) => text,
      (text) => journal.record.outputShown(callId, text),
    ),
    save: keepingLatest<string>(
      journal,
      undefined,
      (_older, json) => json,
      (json) => journal.record.callSaved(callId, json),
    ),
    async defer(deferral, key) {
      const address = { id: feed.id, incarnation: feed.incarnation, callId };
      if (key !== undefined)
        await takeKeyWhenWritable(env, address, { key, context: journal.control.settings.context }, signal);
      await defer(context, call, () => recordDeferral(journal, callId, { ...deferral, run: 'running' }));
    },
    deferPolled: (job, everyMs) => defer(context, call, () => recordPolled(journal, callId, job, everyMs)),
    edited: (json) => journal.step(() => journal.record.inputEdited(callId, json), signal),
    askPerson: call.questions.askerFor(callId, signal),
    fileVersions: {
      known: (path) => journal.step(() => recordedVersion(journal, readKey, path), signal),
      list: async () => journal.record.call(callId)?.list,
      // If this is lost, the conversation only has to read the file again.
      used: (use) =>
        void journal.step(() => recordFileUse(journal, readKey, callId, use), signal).catch(() => undefined),
    },
    forCommands: { sandboxFolder: sandboxFolderOf(env.sandboxes, feed), terminals: call.terminals.for(callId, signal) },
    changeOwner: () => currentChangeOwner(context),
    ownSchedules: call.ownSchedules,
    privileges: isPrivileged(tool) ? (run) => privilegesFor(context, call, run) : undefined,
  };
}

function privilegesFor(
  context: ConversationContext,
  call: HostedCall,
  { conversationId, calledAt }: ToolContext,
): Privileges {
  const { env, agent, journal, feed } = context;
  const { callId, tool, signal, span } = call;
  return {
    history: () => journal.state.boxes().slice(0, journal.stored.boxCount),
    tools: () => agent.tools.current(),
    withFile: (box) => withFile(env.store, feed, box),
    reportOpenCalls: () => reportOpenCalls(journal, callId),
    cancel: (other) =>
      journal.step(() => {
        requireCall(journal, other);
        return recordCalledOff(journal, other, 'cancel');
      }, signal),
    async startChild(request) {
      const subagent = subagentOf<AgentDefinition>(tool);
      if (!subagent) throw new Error('Only a sub-agent starts a child.');
      // Not the key that a script's call may have inherited, or a child that has failed would get the task again.
      const key = idempotencyKeyOf({ conversationId, callId, calledAt });
      const link = await childLinkFor(context, subagent, request, key);
      const output = tool.output && describeOutput(tool.output);
      const dueAt = tool.timeoutMs && Math.ceil(journal.now() + tool.timeoutMs);
      await defer(context, call, () => recordChild(journal, callId, { ...link, output }, dueAt));
    },
    startScript(request) {
      traceCode(span, request.code);
      return defer(context, call, () => {
        if (journal.record.call(callId))
          recordScriptStart(journal, scriptStartFor(journal, callId, request), traceOf(span));
      });
    },
  };
}

async function defer(
  { journal }: ConversationContext,
  { signal, onDeferred }: HostedCall,
  record: () => unknown,
): Promise<void> {
  await journal.step(record, signal);
  onDeferred();
  // The call can have been cancelled in the same write, and its job must not start then.
  signal.throwIfAborted();
}
