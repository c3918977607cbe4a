import { z } from 'zod';
import type { Context } from '../base/context.js';
import { MeanwhileError, messageOf } from '../base/errors.js';
import type { CancelReason } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { FileChange, Preview } from '../boxes/file-change.js';
import type { Question } from '../boxes/question.js';
import type { Attachment } from './attachment.js';
import { type CompiledSchema, compileSchema, describeOutput, type Infer, type Schema } from './schema.js';
import { signatureOf } from './signature.js';

export interface DeferOptions {
  /**
   * A name of your own for the call, such as a payment's reference, by which `runtime.resolve` ends it. It has 1 to 255
   * characters. If another open call has it, in any conversation with an equal context, `defer` rejects with `key_conflict`.
   */
  readonly key?: string;
  /** When to give up, counted from now. Defaults to 30 days. */
  readonly timeoutMs?: number;
  /** The result at that time, in place of an error. */
  readonly otherwise?: { readonly result: unknown };
  /** Makes the call a question for a person. Every surface shows it, and whoever may see the conversation may answer it. */
  readonly question?: Pick<Question, 'text' | 'choices'>;
}

/** What a running call can see and do. Once the call has its result, these functions do nothing. */
export interface ToolContext {
  readonly callId: ToolCallId;
  readonly conversationId: string;
  /** The conversation's context, as it was when this run began. */
  readonly context: Context;
  /** When the call was stored, in milliseconds since 1970. A rerun sees the same time. */
  readonly calledAt: number;
  /**
   * The same on every run of this call, and different for every other call, in a fork too. Give it to outside services.
   * When a script repeats a call that is in doubt, or an unsuccessful call of the script that it reuses, that is the same call.
   */
  readonly idempotencyKey: string;
  /**
   * Present if a script made the call. The script gets the result whole, as a value, so there is no need to shorten it below
   * `resultChars`, which is the limit of that name.
   */
  readonly script?: { readonly callId: ToolCallId; readonly resultChars: number };
  /** Its `reason` is a `MeanwhileError` whose code says why: `cancelled`, `stopped`, `timed_out` or `closed`. */
  readonly signal: AbortSignal;
  /** Stores a Tool Message. Viewers see it at once; the model reads it when it next wakes. */
  progress(message: string): void;
  /** Like `progress`, and wakes the model while the call goes on. */
  notify(message: string): void;
  /**
   * Shows viewers the latest output. The model reads it by `check_calls`, and in the result of a call that is cut
   * short. That result ends with the last 2,000 characters.
   */
  show(text: string): void;
  /** Adds an image, a PDF's text or a text file to the result. Throws if it is none of these, or is too large. */
  attach(attachment: Attachment): void;
  /** Records a change to a file with the result, for viewers. The model does not read it. */
  changed(change: FileChange): void;
  /**
   * Lets the call outlive this run and this process. Once it resolves, the call ends only by `resolve`, cancel, stop, its
   * deadline, or a throw or a timeout of `run`; what `run` returns is ignored. `token` lets a webhook resolve this one call.
   *
   * If the process ends before `run` has returned, a `rerun` tool runs again, and its earlier token and key stay good. For any
   * other tool, the model is told that the job may not have started.
   */
  defer(options?: DeferOptions): Promise<{ token: string }>;
  /** Stores a JSON value, which the next run of a `rerun` tool finds in `saved`. */
  save(value: unknown): Promise<void>;
  /** What an earlier run of this call last gave to `save`. */
  readonly saved: unknown;
}

/** What `onCancel` knows of the call. `saved` is what the call last gave to `save`. */
export interface CancelContext
  extends Pick<ToolContext, 'callId' | 'conversationId' | 'context' | 'calledAt' | 'idempotencyKey' | 'saved'> {
  readonly reason: CancelReason;
}

export interface Tool<Input = unknown> {
  /** Up to 128 characters, with no spaces. */
  readonly name: string;
  readonly description: string;
  /**
   * The schema of an object. Only a Standard Schema types `run`'s input, and it must give JSON Schema. A call that
   * fails it, or holds an integer that JavaScript would round, gets an error result that says how to mend it. Arguments
   * written as a JSON string are read as that object, and a `null` for an optional field that allows none is dropped. A
   * schema that makes a date or a bigint, such as `z.coerce.date()`, is advertised as a string.
   */
  readonly input: Schema;
  /** The schema of what `run` returns. The model is shown it, so that a script can use the value. It is not enforced. */
  readonly output?: Schema;
  /**
   * A string is the result as it is, anything else is sent as JSON, and a throw is an error result. A `Map`, `Set`,
   * `Error`, `Response`, promise, stream or generator gives its contents, at any depth, and bytes become text if they
   * are UTF-8. What cannot be read is named in its place, and the call still succeeds.
   */
  run(input: Input, context: ToolContext): unknown;
  /** Safe to run again after a crash or a restart. Otherwise the model is told that the outcome is unknown. */
  readonly rerun?: boolean;
  /**
   * How long `run` may take, so it leaves out the wait for approval, for a slot or for a deferred result. On a sub-agent's
   * tool it covers the child's whole task. By default there is no limit.
   */
  readonly timeoutMs?: number;
  /** How long the model's next request may wait for this result when the model has chosen not to wait. Defaults to 100. */
  readonly graceMs?: number;
  /** With PostgreSQL, it runs on a `meanwhile worker` and outlives the server that called it. With SQLite, it runs here. */
  readonly remote?: boolean;
  /** Whether a call must wait for `decide`. */
  // The method form makes a `Tool<{ path: string }>` count as a `Tool`, as it does for `run`.
  readonly approval?:
    | boolean
    | { needed(input: Input, call: Pick<ToolContext, 'context'>): boolean | Promise<boolean> }['needed'];
  /** How long a request for approval stays open. The call is then denied, with that as the reason. Defaults to 30 days. */
  readonly approvalTimeoutMs?: number;
  /**
   * What the call would do, for whoever decides. It is called only if approval is needed, and must change nothing. It
   * is stored with the request. If it throws, the preview's `text` says why.
   */
  preview?(input: Input): Preview | undefined | Promise<Preview | undefined>;
  /**
   * Ends the job of a deferred call that is cancelled, stopped, deleted or timed out. It is called at least once, also
   * after a crash, so it must be safe to repeat. The job may never have started.
   */
  onCancel?(input: Input, context: CancelContext): unknown;
}

/** The conversation for which an agent's `instructions` or `tools`, or an MCP server's `headers`, are wanted. */
export interface ConversationRef {
  readonly conversationId: string;
  readonly context: Context;
}

/** Tools whose list can change while the runtime is open, such as an MCP server's. */
export interface ToolSource {
  /** Read before every turn and every call, so it must be quick. A change wakes nobody. */
  tools(): readonly Tool[];
  /** What the model should know about these tools as a whole. It follows their descriptions, and is read before every turn. */
  instructions?(): string;
  /** Gives the source that one conversation uses in place of this one. It is called whenever an agent's `tools` function is. */
  forConversation?(conversation: ConversationRef): ToolSource | Promise<ToolSource>;
}

export interface CompiledTool {
  readonly tool: Tool;
  readonly schema: CompiledSchema;
  /** The tool as the model is shown it. */
  readonly signature: string;
}

/** The longest delay that a timer can hold. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

export const callable = z.custom((value) => typeof value === 'function', 'expected a function');

export const ToolName = z.string().regex(/^[^\s\p{C}]{1,128}$/u, 'expected 1 to 128 characters, with no spaces');

const Definition = z.strictObject({
  name: ToolName,
  description: z.string(),
  input: z.custom((value) => Boolean(value), 'expected a schema'),
  output: z.unknown().optional(),
  run: callable,
  rerun: z.boolean().optional(),
  remote: z.boolean().optional(),
  timeoutMs: z.number().positive().max(MAX_DELAY_MS).optional(),
  graceMs: z.number().min(0).max(MAX_DELAY_MS).optional(),
  approval: z.union([z.boolean(), callable], 'expected a boolean or a function').optional(),
  approvalTimeoutMs: z.number().positive().max(1e14).optional(),
  preview: callable.optional(),
  onCancel: callable.optional(),
  hasNews: callable.optional(),
});

const compiled = new WeakMap<Tool, CompiledTool>();

export function compileTool(definition: Tool): CompiledTool {
  const known = compiled.get(definition);
  if (known) return known;
  const invalid = (problem: string, cause?: unknown) => {
    const label = typeof definition?.name === 'string' ? `The tool ${JSON.stringify(definition.name)}` : 'A tool';
    return new MeanwhileError('invalid_tool', `${label} is not valid: ${problem}.`, { cause });
  };
  const { error } = Definition.safeParse(definition);
  if (error) throw invalid(listIssues(error));
  const compiledField = <T>(field: string, compile: () => T): T => {
    try {
      return compile();
    } catch (cause) {
      throw invalid(`${field}: ${messageOf(cause)}`, cause);
    }
  };
  const { name, description, input, output } = definition;
  const schema = compiledField('input', () => compileSchema(input));
  const { type } = JSON.parse(schema.json) as { type?: unknown };
  if (typeof type === 'string' && type !== 'object') throw invalid(`input: it must describe an object, not ${type}`);
  const returns = output === undefined ? undefined : compiledField('output', () => describeOutput(output));
  const result = {
    tool: definition,
    schema,
    signature: signatureOf({ name, description, input: schema.json, output: returns }),
  };
  compiled.set(definition, result);
  return result;
}

const MAX_ISSUES = 10;

export function listIssues({ issues }: z.ZodError): string {
  const listed = issues
    .slice(0, MAX_ISSUES)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  return [...listed, ...(issues.length > MAX_ISSUES ? [`and ${issues.length - MAX_ISSUES} more`] : [])].join('; ');
}

/** Defines a tool, and types `run`'s input from the schema. Throws `invalid_tool` at once if anything is wrong. */
export function tool<const S extends Schema>(definition: Tool<Infer<S>> & { readonly input: S }): Tool<Infer<S>> {
  compileTool(definition);
  return definition;
}
