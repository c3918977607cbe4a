import type { PermissionOption, ToolCall, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { Conversation } from '../runtime/api/conversation.js';
import type { Call } from '../view/index.js';
import type { Editor } from './editor.js';
import { textContent } from './markdown.js';
import { approvalContent, callProgress, describeCall, titleOf } from './tool-call.js';

const ALLOW: PermissionOption = { optionId: 'allow', name: 'Allow', kind: 'allow_once' };
const DENY: PermissionOption = { optionId: 'deny', name: 'Deny', kind: 'reject_once' };
const ALLOW_ALL = 'allow-all';
const DENY_ALL = 'deny-all';

interface Question {
  readonly withdrawal: AbortController;
  allowed?: boolean;
}

/** Puts each call that awaits approval to the editor's user, and decides it as they say. */
export class Permissions {
  readonly #chat: Conversation;
  readonly #editor: Editor;
  readonly #setting: { readonly folder?: string; readonly user?: string };
  readonly #open = new Map<Call, Question>();

  constructor(chat: Conversation, editor: Editor, setting: { readonly folder?: string; readonly user?: string }) {
    this.#chat = chat;
    this.#editor = editor;
    this.#setting = setting;
  }

  ask(call: Call, input: string): void {
    const earlier = this.#open.get(call);
    earlier?.withdrawal.abort();
    const question = { withdrawal: new AbortController() };
    this.#open.set(call, question);
    const { folder } = this.#setting;
    const content = approvalContent(call, input, folder);
    const toolCall: ToolCall = { ...describeCall(call, folder), status: 'pending', content };
    // A child's call is in no box of this conversation, and a script's is folded, so the editor has not heard of them.
    if ((call.conversationId ?? call.parent) !== undefined && !earlier)
      this.#editor.update({ sessionUpdate: 'tool_call', ...toolCall });
    else this.#editor.update({ sessionUpdate: 'tool_call_update', ...toolCall });
    // It fails only when the call or the session has ended, or in a stall, and those are reported elsewhere.
    this.#decide(toolCall, optionsFor(call), question).catch(() => undefined);
  }

  /** Closes the questions about calls that no longer wait. Call it after each status. */
  review(): void {
    for (const [call, { withdrawal, allowed }] of this.#open) {
      if (call.approval) continue;
      this.#open.delete(call);
      withdrawal.abort();
      if (call.result) continue;
      const progress =
        call.conversationId === undefined ? callProgress(call, this.#setting.folder) : childDecision(call, allowed);
      this.#editor.update({ sessionUpdate: 'tool_call_update', ...progress });
    }
  }

  /** Leaves the calls undecided. */
  withdrawAll(): void {
    for (const { withdrawal } of this.#open.values()) withdrawal.abort();
  }

  async #decide(toolCall: ToolCall, options: PermissionOption[], question: Question): Promise<void> {
    const { signal } = question.withdrawal;
    const answer = await this.#editor.ask(toolCall, options, signal).catch(() => undefined);
    // A call stays undecided when the editor closes, and is asked about again when the session is loaded.
    if (signal.aborted || this.#editor.gone.aborted) return;
    if (answer?.outcome === 'selected') {
      const { optionId } = answer;
      question.allowed = optionId === ALLOW.optionId || optionId === ALLOW_ALL;
      const all = optionId === ALLOW_ALL || optionId === DENY_ALL;
      await this.#chat.decide(toolCall.toolCallId, question.allowed, undefined, { by: this.#setting.user, all });
    } else {
      await this.#chat.decide(toolCall.toolCallId, false, 'The editor gave no answer.');
    }
  }
}

function optionsFor({ parent, name = '' }: Call): PermissionOption[] {
  if (parent === undefined) return [ALLOW, DENY];
  const calls = `all of this script's calls to ${titleOf(name)}`;
  return [
    ALLOW,
    { optionId: ALLOW_ALL, name: `Allow ${calls}`, kind: 'allow_always' },
    DENY,
    { optionId: DENY_ALL, name: `Deny ${calls}`, kind: 'reject_always' },
  ];
}

/** This conversation never sees the result of a child's call, so the editor's entry for it ends with the decision. */
function childDecision({ callId }: Call, allowed: boolean | undefined) {
  const refused = allowed === false ? '**Denied**' : '**Not answered here**';
  const text = allowed ? '**Allowed.** Its result goes to the sub-agent.' : refused;
  return {
    toolCallId: callId,
    status: allowed ? 'completed' : 'failed',
    content: [textContent(text)],
  } satisfies ToolCallUpdate;
}
