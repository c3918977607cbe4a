import { createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { FileChange } from '../../boxes/file-change.js';
import { MAX_FILES, readChange } from '../../boxes/file-change.js';
import { DEFAULT_DEADLINE_MS, type Job, type ScriptLink, type ValueOutcome } from '../../domain/calls.js';
import type { Deferral } from '../../domain/commands.js';
import { type AskingContext, Choices, QuestionText } from '../../tools/asking.js';
import type { FileContext, FileVersions } from '../../tools/file-versions.js';
import { failed } from '../../tools/outcome.js';
import type { ScheduleLookup } from '../../tools/own-schedules.js';
import type { PollingContext } from '../../tools/polling.js';
import { reasonsOf, writeResult } from '../../tools/result-text.js';
import type { ToolContext } from '../../tools/tool.js';
import type { PrivilegedContext, Privileges } from '../agents/privileged.js';
import { Name, parseArgument } from '../arguments.js';
import type { Environment } from '../environment.js';
import { CallAttachments } from './call-attachments.js';
import { digestOfToken } from './call-tokens.js';
import type { ProgressSink } from './progress.js';
import { ProgressLimiter } from './progress.js';
import type { Redactor } from './redactor.js';

export interface CallIdentity
  extends Pick<ToolContext, 'callId' | 'conversationId' | 'calledAt' | 'context' | 'signal'> {
  /** What an earlier run gave to `save`, as JSON. */
  readonly saved: string | undefined;
  /** What an earlier run gave to `deferPolled`, as JSON. */
  readonly handle?: string;
  readonly script?: ScriptLink;
}

/** Where a running call's effects go: to the conversation's journal, or from a worker to the database. */
export interface CallHost extends ProgressSink, Pick<AskingContext, 'askPerson'> {
  /** These resolve once it is stored. */
  defer(deferral: Deferral, key: string | undefined): Promise<void>;
  save(json: string): Promise<void>;
  /** A worker has none. */
  deferPolled?(job: Job, everyMs: number | undefined): Promise<void>;
  /** A `wrapCall` has changed the input. */
  edited(json: string): Promise<void>;
  readonly fileVersions: FileVersions;
  readonly changeOwner?: FileContext['changeOwner'];
  readonly forCommands?: Pick<FileContext, 'sandboxFolder' | 'terminals'>;
  /** A worker has none. */
  readonly ownSchedules?: ScheduleLookup['ownSchedules'];
  /** Only the conversation's owner has these, and only for a privileged tool. */
  privileges?(context: ToolContext): Privileges;
}

const NO_ATTACHMENTS = 'A deferred call cannot have attachments.';

const Deferring = z
  .strictObject({
    key: Name.optional(),
    timeoutMs: z.number().min(0).max(1e14).optional(),
    otherwise: z.strictObject({ result: z.unknown() }).optional(),
    question: z.strictObject({ text: QuestionText, choices: Choices.optional() }).optional(),
  })
  .refine(({ timeoutMs, otherwise }) => !otherwise || timeoutMs !== undefined, 'otherwise needs a timeoutMs');

/** Turns a result that comes from outside a run into an outcome. Throws if it is too long, or would have to be awaited. */
export function givenOutcome(given: { result?: unknown; error?: unknown }, limit: number): ValueOutcome {
  const outcome: ValueOutcome =
    'result' in given ? { status: 'ok', ...writeResult(given.result) } : failed(reasonsOf(given.error));
  if (outcome.text.length <= limit) return outcome;
  throw new MeanwhileError(
    'limit_exceeded',
    `The result has ${outcome.text.length} characters, over the limit resultChars of ${limit}.`,
  );
}

/** The context of one run of a tool, and what the tool has done with it. */
export class CallScope {
  readonly context: ToolContext;
  /** What the tool itself is given. `wrapCall` gets no privileges. */
  readonly toolContext: PrivilegedContext & PollingContext & FileContext & ScheduleLookup & AskingContext;
  readonly attachments: CallAttachments;
  readonly changes: FileChange[] = [];
  /** What `defer` is to store for the tool's `onCancel`. */
  job: Job | undefined;
  readonly #limiter: ProgressLimiter;
  #deferred = false;

  constructor(
    { clock, limits }: Pick<Environment, 'clock' | 'limits'>,
    { handle, ...identity }: CallIdentity,
    host: CallHost,
    redactor: Redactor,
  ) {
    const redact = (text: string) => redactor.text(text);
    const limiter = new ProgressLimiter(clock, limits, host, redact);
    const idempotencyKey = idempotencyKeyOf(identity);
    this.#limiter = limiter;
    this.attachments = new CallAttachments(limits);
    this.context = {
      ...identity,
      idempotencyKey,
      script: identity.script && { callId: identity.script.callId, resultChars: limits.resultChars },
      context: structuredClone(identity.context),
      saved: identity.saved === undefined ? undefined : JSON.parse(identity.saved),
      progress: (message) => limiter.message(String(message), false),
      notify: (message) => limiter.message(String(message), true),
      show: (text) => limiter.show(String(text)),
      attach: (attachment) => {
        if (this.#deferred) throw new MeanwhileError('invalid_state', NO_ATTACHMENTS);
        this.attachments.add(attachment);
      },
      changed: (given) => {
        const change = readChange(given);
        if (!change) throw new MeanwhileError('invalid_argument', 'A change needs a path, a kind and a diff.');
        if (this.changes.length < MAX_FILES) this.changes.push(redactor.change(change));
      },
      defer: async (options = {}) => {
        const { key, timeoutMs, otherwise, question } = parseArgument('options of defer', Deferring, options);
        const token = randomBytes(32).toString('base64url');
        const deferral = {
          tokenDigest: digestOfToken(token),
          job: this.job,
          question: question && redactor.question(question),
          dueAt: Math.ceil(clock.now() + (timeoutMs ?? DEFAULT_DEADLINE_MS)),
          ...(timeoutMs === undefined && { defaultDeadline: true as const }),
          otherwise: otherwise && redactor.result(givenOutcome({ result: otherwise.result }, limits.resultChars)),
        };
        await this.#defer(() => host.defer(deferral, key));
        return { token };
      },
      save: (value) => {
        const json = JSON.stringify(value) ?? 'null';
        const problem = `The value has ${json.length} characters as JSON, over the limit savedChars of ${limits.savedChars}.`;
        if (json.length > limits.savedChars) throw new MeanwhileError('limit_exceeded', problem);
        const saving = host.save(json);
        // A tool need not wait for it, and a failure then must not end the process.
        saving.catch(() => undefined);
        return saving;
      },
    };
    const privileges = host.privileges?.(this.context);
    const { askPerson: ask } = host;
    const askPerson: typeof ask = ask && ((asked) => ask({ ...asked, question: redactor.question(asked.question) }));
    const deferPolled = async (given: object, everyMs?: number) => {
      if (!this.job) throw new MeanwhileError('invalid_state', 'Only a tool with onCancel can have a polled job.');
      await host.deferPolled?.({ ...this.job, handle: JSON.stringify(given) }, everyMs);
      this.#deferred = everyMs !== undefined;
    };
    this.toolContext = privileges
      ? {
          ...this.context,
          privileges: {
            ...privileges,
            startChild: (child) => this.#defer(() => privileges.startChild(child)),
            startScript: (script) => this.#defer(() => privileges.startScript(script)),
          },
        }
      : {
          ...this.context,
          ...host.forCommands,
          fileVersions: host.fileVersions,
          changeOwner: host.changeOwner,
          ownSchedules: host.ownSchedules,
          askPerson,
          deferPolled: host.deferPolled && deferPolled,
          handle: handle && JSON.parse(handle),
          redact: redactor.hasHooks ? redact : undefined,
        };
  }

  /** Whether the call is to stay open when its tool returns. */
  get deferred(): boolean {
    return this.#deferred;
  }

  close(): void {
    this.#limiter.close();
  }

  async #defer(store: () => Promise<void>): Promise<void> {
    if (this.#deferred) throw new MeanwhileError('invalid_state', 'This call is already deferred.');
    if (!this.attachments.isEmpty) throw new MeanwhileError('invalid_state', NO_ATTACHMENTS);
    this.#deferred = true;
    try {
      await store();
    } catch (error) {
      this.#deferred = false;
      throw error;
    }
  }
}

/** A fork repeats its original's call IDs, and a deleted conversation's ID can be used again, so all three count. */
export function idempotencyKeyOf({
  conversationId,
  callId,
  calledAt,
  script,
}: Pick<CallIdentity, 'conversationId' | 'callId' | 'calledAt' | 'script'>): string {
  return createHash('sha256')
    .update(JSON.stringify(script ? [conversationId, script.key] : [conversationId, callId, calledAt]))
    .digest('hex')
    .slice(0, 32);
}
