import { z } from 'zod';
import { parseCallId, type ToolCallId } from '../../boxes/call-id.js';
import { awaitsResolve, findCall } from '../../domain/calls.js';
import type { Command } from '../../domain/commands.js';
import { keysOf, TypedText } from '../../tools/terminals.js';
import { lookUpHooks } from '../agents/lookup.js';
import { Count, parseArgument } from '../arguments.js';
import { givenOutcome } from '../calls/call-scope.js';
import { Redactor } from '../calls/redactor.js';
import { seal } from '../calls/sealed-input.js';
import type { Feed } from '../events/feed.js';
import type { Assembly } from './assembly.js';

const Outcome = z
  .strictObject({ result: z.unknown().optional(), error: z.unknown().optional() })
  .refine((outcome) => Object.keys(outcome).length === 1, 'expected either result or error');
const AnswerArguments = z.strictObject({ repeat: Count.optional() });

/** Takes a handle's commands about one call to the conversation that made the call, which may be a sub-agent's. */
export class CallCommands {
  readonly #parts: Assembly;
  readonly #feed: Feed;
  readonly #sendHere: (command: Command) => Promise<boolean>;

  /** `sendHere` gives a command to the handle's own conversation. */
  constructor(parts: Assembly, feed: Feed, sendHere: (command: Command) => Promise<boolean>) {
    this.#parts = parts;
    this.#feed = feed;
    this.#sendHere = sendHere;
  }

  async send(command: Extract<Command, { type: 'cancel' | 'decide' }>): Promise<boolean> {
    const maker = await this.#makerOf(command.callId);
    return maker ? this.#parts.router.command(maker, command) : this.#sendHere(command);
  }

  /** An `answer` ends only a call that has asked a question. A sub-agent's call takes nothing else. */
  async resolve(type: 'resolve' | 'answer', id: ToolCallId, outcome: unknown, options: unknown): Promise<boolean> {
    const { env, router } = this.#parts;
    const given = givenOutcome(parseArgument('outcome', Outcome, outcome), env.limits.resultChars);
    const callId = parseArgument('call ID', z.string(), id);
    const { repeat } = parseArgument('options', AnswerArguments, options);
    const maker = await this.#makerOf(callId);
    const feed = maker ?? this.#feed;
    const { control } = feed.snapshot;
    const hooks = await lookUpHooks(env, feed, control);
    // The command can be stored before the owner sees it.
    const redacted = new Redactor(hooks, control.settings.context).result(given);
    // An answer that goes to a running tool is no text of that tool's, and must reach it as it was given.
    const call =
      redacted.text === given.text ? undefined : findCall((await env.store.describe(feed.id))?.calls ?? [], callId);
    const result = call?.question && !awaitsResolve(call) ? given : redacted;
    const fields = { callId, result, repeat };
    return maker ? router.command(maker, { type: 'answer', ...fields }) : this.#sendHere({ type, ...fields });
  }

  async input(id: ToolCallId, text: string): Promise<void> {
    const callId = parseArgument('call ID', z.string(), id);
    const keys = keysOf(parseArgument('text', TypedText, text));
    const feed = (await this.#makerOf(callId)) ?? this.#feed;
    if (feed.ended) throw feed.ended;
    await feed.refresh();
    const key = findCall(feed.snapshot.calls, callId)?.terminal?.key;
    // With no key, nothing of the text is sent, and the owner says why the call takes none.
    await this.#parts.router.command(feed, { type: 'input', callId, sealed: key ? seal(keys, key) : '' });
  }

  /** A call of another session may be a child's, which the status lists while it waits for a person. */
  async #makerOf(callId: ToolCallId): Promise<Feed | undefined> {
    const feed = this.#feed;
    const isOwn = parseCallId(callId)?.session === feed.session;
    return isOwn || feed.ended ? undefined : this.#parts.tree.makerOf(feed.id, callId);
  }
}
