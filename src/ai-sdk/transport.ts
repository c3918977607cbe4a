import type { ChatTransport, UIMessage } from 'ai';
import type { Context } from '../base/context.js';
import { MeanwhileError } from '../base/errors.js';
import { type ConnectOptions, connect } from '../client/index.js';
import { type Answer, answersIn } from './input.js';
import { Session } from './session.js';

/** How many chats keep their history in memory while they have no stream. */
const IDLE_SESSIONS = 16;

export interface ChatTransportOptions extends ConnectOptions {
  /** The agent and the context of a conversation that a first message creates. One that exists must have them. */
  readonly agent?: string;
  readonly context?: Context;
  /** The time zone of such a conversation. The user's own is `Intl.DateTimeFormat().resolvedOptions().timeZone`. */
  readonly timeZone?: string;
}

export interface MeanwhileTransport<Message extends UIMessage = UIMessage> extends ChatTransport<Message> {
  /** A stored conversation as `useChat`'s `messages`. Empty if there is no such conversation. */
  load(chatId: string): Promise<Message[]>;
  /** For `sendAutomaticallyWhen`: whether the user has answered a request for approval, or a question, that is still open. */
  hasDecisions(chat: { readonly messages: readonly Message[] }): boolean;
  /** Wraps the argument of `addToolApprovalResponse`, so that it also answers for the script's other calls to that tool. */
  forAll<Response extends { readonly id: string; readonly approved: boolean }>(response: Response): Response;
  /** Ends a chat's streams, as when the user leaves it. Its work goes on. */
  disconnect(chatId: string): Promise<void>;
}

/** A transport for `useChat`, whose chat ID is the conversation's. It remembers what each chat shows, so make it once. */
export function chatTransport<Message extends UIMessage = UIMessage>({
  agent,
  context,
  timeZone,
  ...connection
}: ChatTransportOptions): MeanwhileTransport<Message> {
  const client = connect(connection);
  /** The one that was used last comes last. */
  const sessions = new Map<string, Session>();

  /** The answers that `forAll` has marked, by call. `useChat` keeps no field of an answer that could say so. */
  const answeredForAll = new Map<string, boolean>();

  function withForAll(answer: Answer): Answer {
    return 'outcome' in answer ? answer : { ...answer, all: answeredForAll.get(answer.callId) === answer.approved };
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
      answersIn(messages).some(({ callId }) => ![...sessions.values()].some((session) => session.isDecided(callId))),
    forAll(response) {
      answeredForAll.set(response.id, response.approved);
      return response;
    },
    disconnect: async (chatId) => sessions.get(chatId)?.disconnect(),
  };
}
