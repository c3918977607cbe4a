import type { ChatTransport, UIMessage } from 'ai';
import type { Context } from '../base/context.js';
import { MeanwhileError } from '../base/errors.js';
import { type ConnectOptions, connect } from '../client/index.js';
import { type Answer, answersIn } from './input.js';
import { Session } from './session.js';

/** How many chats keep their history in memory while they have no stream. */
const IDLE_SESSIONS = 16;

/**
 * The options of `chatTransport`: those of `connect`, and the settings of a conversation that a first message creates.
 */
export interface ChatTransportOptions extends ConnectOptions {
  /**
   * The agent of a new conversation. A conversation that exists must have this agent. Defaults to the server's first
   * agent.
   */
  readonly agent?: string;
  /**
   * The context of a new conversation. A conversation that exists must have these fields. A tenant needs the right
   * `settings` for a field beyond its scope.
   */
  readonly context?: Context;
  /** The time zone of a new conversation. The user's own zone is `Intl.DateTimeFormat().resolvedOptions().timeZone`. */
  readonly timeZone?: string;
}

/**
 * The `transport` for `useChat`. Each User Message is followed by one assistant message, whose parts hold all that
 * happens until the next User Message.
 *
 * | Part | What it holds |
 * | --- | --- |
 * | `text` | An Agent Response or an Agent Message |
 * | `reasoning` | The model's summary of its reasoning, which a reload loses |
 * | `tool-NAME` | A call, whose call ID is the `toolCallId` |
 * | `file` | An attachment, as a `data:` URL |
 * | `data-note` | A System Message, as `{ text }` |
 * | `data-search` | What the model searched the web for, as `{ text }` |
 * | `data-user` | A User Message from another tab or program, as `{ text }`. `load` gives a user message instead |
 * | `data-withdrawn` | The message before this reply was withdrawn, so the model never read it. `load` leaves out both |
 *
 * | State of a tool part | Meaning |
 * | --- | --- |
 * | `input-available` | The call is open, and may ask a question |
 * | `approval-requested` | The call awaits a decision. `approval.descriptor` is its tool's `preview`, if there is one |
 * | `output-available` with `preliminary` | The call is open, and `output` is its latest output or progress |
 * | `output-available` | The call succeeded, and `output` is the text that the model reads |
 * | `output-error` | The call failed or was cut short. `errorText` has the error, or the ending and the output so far |
 * | `output-denied` | The call was denied |
 *
 * A script is one `tool-script` part, with its code in `input.code`. Its preliminary `output` has its counts and a line
 * for each of ten calls. A script's call gets a part of its own when it needs a person, or when it ends after the
 * script. A script's requests for one tool come one at a time, and `load` leaves out the decided ones.
 *
 * The stream of a send or a decision can write to one message only. A result whose own message has no stream is shown
 * in the message that has one, and the answer to a decision goes into the decision's message. `load` puts both in
 * order.
 */
export interface MeanwhileTransport<Message extends UIMessage = UIMessage> extends ChatTransport<Message> {
  /**
   * Returns a stored conversation as the `messages` of `useChat`, with any draft and any queued message. The list is
   * empty if there is no such conversation. If the server goes back to a backup, every action fails with
   * `invalid_state` until you call `load` and show its messages.
   */
  load(chatId: string): Promise<Message[]>;
  /**
   * Whether the user has responded to a request for approval, or to a question, that is still open. Pass this method as
   * `sendAutomaticallyWhen`. Unlike the SDK's own helper, it does not wait for other calls.
   */
  hasDecisions(chat: { readonly messages: readonly Message[] }): boolean;
  /**
   * Marks the argument of `addToolApprovalResponse`, so that the decision also covers the script's other calls to that
   * tool. That includes the calls that the script has yet to make.
   */
  forAll<Response extends { readonly id: string; readonly approved: boolean }>(response: Response): Response;
  /**
   * Ends the conversation's turn and cancels every call. Call `resumeStream` afterwards to show how the calls ended. The
   * `stop` of `useChat` only ends the streams, because `useChat` also calls it when it unmounts or its `id` changes.
   */
  stop(chatId: string): Promise<void>;
  /** Ends a chat's streams, while the conversation's work goes on. Call it when the user leaves the chat. */
  disconnect(chatId: string): Promise<void>;
}

/**
 * Makes a transport for the AI SDK's `useChat`. The chat's ID is the conversation's ID, and the first message creates
 * the conversation. The transport remembers what each chat shows, so make it once, outside any component. Throws
 * `invalid_argument` for a wrong option of `connect`.
 *
 * A message is stored once, keyed by its ID. Files that you send must be `data:` URLs. The `headers` and `body` of a
 * single `sendMessage` are not used.
 */
export function chatTransport<Message extends UIMessage = UIMessage>({
  agent,
  context,
  timeZone,
  ...connection
}: ChatTransportOptions): MeanwhileTransport<Message> {
  const client = connect(connection);
  /** The one that was used last comes last. */
  const sessions = new Map<string, Session>();

  /** The answers that `forAll` has marked, by request. `useChat` keeps no field of an answer that could say so. */
  const answeredForAll = new Map<string, boolean>();

  function withForAll(answer: Answer): Answer {
    return 'outcome' in answer ? answer : { ...answer, all: answeredForAll.get(answer.id) === answer.approved };
  }

  function sessionOf(id: string): Session {
    const session = sessions.get(id) ?? new Session(client, id);
    sessions.delete(id);
    const idle = [...sessions].filter(([, { isIdle }]) => isIdle);
    for (const [oldId] of idle.slice(0, -IDLE_SESSIONS)) sessions.delete(oldId);
    sessions.set(id, session);
    return session;
  }

  return {
    async sendMessages({ chatId, messages, messageId, abortSignal }) {
      // `messageId` names the reply that holds a decision. After `regenerate`, that message is gone.
      const message = messages.findLast(({ id }) => id === messageId) ?? messages.at(-1);
      if (message?.role === 'user') return sessionOf(chatId).send(message, { agent, context, timeZone }, abortSignal);
      if (message?.role === 'assistant')
        return sessionOf(chatId).proceed(answersIn(messages).map(withForAll), message, abortSignal);
      throw new MeanwhileError('invalid_argument', 'There is no message from the user to send.');
    },
    reconnectToStream: ({ chatId, abortSignal }) => sessionOf(chatId).resume(abortSignal),
    load: async (chatId) => (await sessionOf(chatId).load()) as Message[],
    hasDecisions: ({ messages }) =>
      answersIn(messages).some((answer) => ![...sessions.values()].some((session) => session.isDecided(answer))),
    forAll(response) {
      answeredForAll.set(response.id, response.approved);
      return response;
    },
    stop: (chatId) => sessionOf(chatId).stop(),
    disconnect: async (chatId) => sessions.get(chatId)?.disconnect(),
  };
}
