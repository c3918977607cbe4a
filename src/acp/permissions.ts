import type { PermissionOption, ToolCall, ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { Conversation } from '../runtime/api/conversation.js';
import type { Call } from '../view/index.js';
import { OpenRequests } from '../view/open-requests.js';
import type { Editor } from './editor.js';
import { textContent } from './markdown.js';
import { approvalContent, callProgress, describeCall, titleOf } from './tool-call.js';

const ALLOW: PermissionOption = { optionId: 'allow', name: 'Allow', kind: 'allow_once' };
const DENY: PermissionOption = { optionId: 'deny', name: 'Deny', kind: 'reject_once' };
const ALLOW_ALL = 'allow-all';
const DENY_ALL = 'deny-all';

/** Puts each call that awaits approval to the editor's user, and decides it as they say. */
export class Permissions {
  readonly #chat: Conversation;
  readonly #editor: Editor;
  readonly #setting: { readonly folder?: string; readonly user?: string };
  readonly #open = new OpenRequests('approval');
  /** What the user has said to each call's latest request. */
  readonly #allowed = new WeakMap<Call, boolean>();

  constructor(chat: Conversation, editor: Editor, setting: { readonly folder?: string; readonly user?: string }) {
    this.#chat = chat;
    this.#editor = editor;
    this.#setting = setting;
  }

  ask(call: Call, input: string): void {
    const earlier = this.#open.has(call);
    const signal = this.#open.add(call);
    this.#allowed.delete(call);
    const { folder } = this.#setting;
    const content = approvalContent(call, input, folder);
    const toolCall: ToolCall = { ...describeCall(call, folder), status: 'pending', content };
    // A child's call is in no box of this conversation, and a script's is folded, so the editor has not heard of them.
    if ((call.conversationId ?? call.parent) !== undefined && !earlier)
      this.#editor.update({ sessionUpdate: 'tool_call', ...toolCall });
    else this.#editor.update({ sessionUpdate: 'tool_call_update', ...toolCall });
    // It fails only when the call or the session has ended, or in a stall, and those are reported elsewhere.
    this.#decide(call, toolCall, signal).catch(() => undefined);
  }

  /** Closes the questions about calls that no longer wait. Call it after each status. */
  review(): void {
    for (const call of this.#open.review()) {
      if (call.result) continue;
      const allowed = this.#allowed.get(call);
      const progress =
        call.conversationId === undefined ? callProgress(call, this.#setting.folder) : childDecision(call, allowed);
      this.#editor.update({ sessionUpdate: 'tool_call_update', ...progress });
    }
  }

  /** Leaves the calls undecided. */
  withdrawAll(): void {
    this.#open.withdrawAll();
  }

  async #decide(call: Call, toolCall: ToolCall, signal: AbortSignal): Promise<void> {
    const repeat = call.approval?.repeat ?? 0;
    const answer = await this.#editor.ask(toolCall, optionsFor(call), signal).catch(() => undefined);
    // A call stays undecided when the editor closes, and is asked about again when the session is loaded.
    if (signal.aborted || this.#editor.gone.aborted) return;
    if (answer?.outcome === 'selected') {
      const { optionId } = answer;
      const allowed = optionId === ALLOW.optionId || optionId === ALLOW_ALL;
      this.#allowed.set(call, allowed);
      const all = optionId === ALLOW_ALL || optionId === DENY_ALL;
      await this.#chat.decide(call.callId, allowed, undefined, { by: this.#setting.user, all, repeat });
    } else {
      await this.#chat.decide(call.callId, false, 'The editor gave no answer.', { repeat });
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
