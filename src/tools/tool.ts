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

/** The options of `defer`, which lets a call wait for a result from elsewhere. */
export interface DeferOptions {
  /**
   * Your own name for the call, such as a payment's reference, by which `runtime.resolve` ends it. A key has 1 to 255
   * characters. If another open call has the key, in any conversation with an equal context, `defer` rejects with
   * `key_conflict`.
   *
   * - A key is free again once its call has ended, so a late repeat of a result could end the next call that takes the
   *   key. Prefer a key that is never used twice, such as `idempotencyKey`.
   * - Each context has keys of its own. If several contexts have had a key, `runtime.resolve` needs its `context`
   *   option.
   * - A key is not a secret. Over HTTP it works only with credentials whose scope holds the call's conversation.
   * - After a fork or an import, the key stays with the original, and the call is closed in the copy.
   * - After a restore, the store knows only the keys that the backup held.
   */
  readonly key?: string;
  /** How many milliseconds from now the call waits before it ends with an error. Defaults to 30 days. */
  readonly timeoutMs?: number;
  /** The result that the call gets after `timeoutMs`, in place of the error. */
  readonly otherwise?: { readonly result: unknown };
  /**
   * Makes the call a question for a person, whose answer becomes the result. Anybody who may see the conversation may
   * answer. The text can have 10,000 characters, and there can be 50 choices of 500 characters each.
   */
  readonly question?: Pick<Question, 'text' | 'choices'>;
}

/**
 * The second argument of a tool's `run`: what the running call can see and do. Once the call has its result, the
 * functions here do nothing.
 */
export interface ToolContext {
  /** The call's ID, as `resolve`, `cancel` and `decide` take it. */
  readonly callId: ToolCallId;
  /** The ID of the conversation that made the call. */
  readonly conversationId: string;
  /** The conversation's context, as it was when this run began. */
  readonly context: Context;
  /** When the call was stored, in milliseconds since 1970. A rerun sees the same time. */
  readonly calledAt: number;
  /**
   * A key that is the same on every run of this call, and different for every other call, also in a fork. Give the key
   * to outside services, so that they can refuse a repeat. A script's call keeps the key of the call that it repeats,
   * if that call was in doubt, or did not succeed in the script that is being reused.
   */
  readonly idempotencyKey: string;
  /**
   * Present if a script made the call. A script gets the result whole, as a value, so the tool need not shorten the
   * result unless it passes `resultChars` characters.
   */
  readonly script?: { readonly callId: ToolCallId; readonly resultChars: number };
  /**
   * Aborts when the call should end early. The signal's `reason` is a `MeanwhileError` with the code `cancelled`,
   * `stopped`, `timed_out` or `closed`.
   */
  readonly signal: AbortSignal;
  /**
   * Stores a Tool Message about a milestone. Viewers see the message at once, and the model reads it when it next
   * wakes.
   */
  progress(message: string): void;
  /**
   * Stores a Tool Message and wakes the model while the call goes on. Use it for news that cannot wait for the result.
   */
  notify(message: string): void;
  /**
   * Shows viewers the call's latest output, such as the end of a log, in place of the output shown before. The model
   * can read the output with `check_calls`. Its last 2,000 characters are stored while the call runs, and the result
   * ends with them if the call is cut short.
   */
  show(text: string): void;
  /**
   * Adds an image, a PDF's text or a text file to the result. Throws for any other file, and for one that is too large.
   */
  attach(attachment: Attachment): void;
  /** Records a change to a file with the result, for viewers. The model does not read the change. */
  changed(change: FileChange): void;
  /**
   * Lets the call outlive this run and this process. Call `defer` before you start the job, so that the key is stored
   * before any result can come. The returned `token` lets a webhook resolve this one call.
   *
   * Once `defer` has resolved, what `run` returns is ignored. The call ends by `resolve`, `cancel`, `stop` or its
   * deadline, or when `run` throws or times out. After a throw, `onCancel` is not called and a later result is dropped.
   *
   * If the process ends before `run` has returned, the job may or may not have started, so the call stays open. A
   * `rerun` tool then runs again: its earlier token and key stay good, and its new deadline replaces the old one. For
   * any other tool, the model is woken and told that the job may not have started. A `run` that has returned never runs
   * again.
   */
  defer(options?: DeferOptions): Promise<{ token: string }>;
  /** Stores a JSON value, which the next run of a `rerun` tool finds in `saved`. The limit `savedChars` bounds it. */
  save(value: unknown): Promise<void>;
  /** The value that an earlier run of this call last gave to `save`, or `undefined` if there is none. */
  readonly saved: unknown;
}

/** The second argument of a tool's `onCancel`. `saved` is the value that the call last gave to `save`. */
export interface CancelContext
  extends Pick<ToolContext, 'callId' | 'conversationId' | 'context' | 'calledAt' | 'idempotencyKey' | 'saved'> {
  /** Why the job is no longer wanted. */
  readonly reason: CancelReason;
}

/** A function that the model can call, and that runs in the background. Define one with `tool`. */
export interface Tool<Input = unknown> {
  /**
   * The name that the model calls, of up to 128 characters with no spaces. A tool named `check_calls`, `script` or
   * `find_tools` replaces the built-in tool of that name.
   */
  readonly name: string;
  /**
   * What the tool does, for the model. The model reads this text and a short signature that has every description and
   * constraint of the tool's schemas.
   */
  readonly description: string;
  /**
   * The schema of the input, which must describe an object. Only a Standard Schema gives `run`'s input a type. A schema
   * that cannot give its JSON Schema, such as Zod 3's or Valibot's, is refused with the name of that library's adapter.
   *
   * A call whose input does not fit, or holds an integer that JavaScript would round, gets an error result that says
   * how to mend it. Arguments that are written as a JSON string are read as that object. A `null` is dropped from an
   * optional field that allows no `null`. A schema that makes a date or a bigint, such as `z.coerce.date()`, is shown
   * to the model as a string.
   */
  readonly input: Schema;
  /**
   * The schema of what `run` returns. The model is shown the schema, so that it can write a script that uses the value.
   * The schema is not enforced.
   *
   * A script gets the value as it was stored: `42` and `"42"` differ, and an integer too large for a number is a string
   * of its digits. If the call has attached files, `images` and `files` are added to the value, and a value that is not
   * an object is put under `value`. Nothing is shortened for a script, so a result past the limit `resultChars` fails
   * the call.
   */
  readonly output?: Schema;
  /**
   * Does the work of one call. A returned string is the result as it is, any other value is sent as JSON, and a throw
   * is an error result. A `Map`, `Set`, `Error`, `Response`, promise, stream or generator gives its contents, at any
   * depth, and bytes become text if they are UTF-8. A part that cannot be read is named in its place, and the call
   * still succeeds.
   */
  run(input: Input, context: ToolContext): unknown;
  /**
   * Set this to true if a call is safe to run again. A call that a crash or a restart cuts off then runs again with the
   * same `idempotencyKey`, for up to three crashes. By default, the model is told that the outcome is unknown.
   */
  readonly rerun?: boolean;
  /**
   * How many milliseconds `run` may take. The waits for approval, for a `concurrentTools` slot and for a deferred
   * result do not count. On a sub-agent's tool, the limit covers the whole task. By default there is no limit.
   */
  readonly timeoutMs?: number;
  /**
   * How many milliseconds the next model request waits for this tool's result when the model has chosen not to wait.
   * The wait ends as soon as the result is in. Defaults to 100.
   */
  readonly graceMs?: number;
  /**
   * With true and PostgreSQL, the tool runs on a worker and outlives the server that called it. With SQLite, the tool
   * runs in the runtime's own process.
   */
  readonly remote?: boolean;
  /**
   * Whether a call must wait for `decide`: `true`, or a function of the checked input and the conversation's context.
   *
   * A call runs only with the input that was approved. If a deploy changes what the schema makes of the arguments while
   * a request waits, the call asks again. A field that the schema makes anew each time, such as a random ID, is no
   * change. Two kinds of call cannot ask again. A call that a crash has cut off ends as `unknown` in place of its
   * rerun. A call that reaches a worker with another version of the tool gets an error result, and does not run.
   */
  // The method form makes a `Tool<{ path: string }>` count as a `Tool`, as it does for `run`.
  readonly approval?:
    | boolean
    | { needed(input: Input, call: Pick<ToolContext, 'context'>): boolean | Promise<boolean> }['needed'];
  /**
   * How many milliseconds a request for approval stays open. The call is then denied, with that as the reason. Defaults
   * to 30 days.
   */
  readonly approvalTimeoutMs?: number;
  /**
   * Describes what the call would do, for the person who decides. The function is called only if approval is needed,
   * and must change nothing. The preview is stored with the request. If the function throws, the preview's `text` says
   * why.
   */
  preview?(input: Input): Preview | undefined | Promise<Preview | undefined>;
  /**
   * Ends the job of a deferred call that is cancelled, stopped, deleted or timed out. The function is called at least
   * once, and again after each of up to three crashes, so it must be safe to repeat. The job may never have started.
   *
   * - If `run` is still at work, `onCancel` is called once `run` has returned, or after the limit `checkMs`.
   * - If `onCancel` throws or outlasts `checkMs`, the failure is logged and it is tried five more times over a minute
   *   and a half. For a delete it is tried once, just before the conversation is erased.
   * - `onCancel` runs in the process that owns the conversation, also for a `remote` tool.
   * - A process that lacks the tool refuses to delete the conversation, with `invalid_state`. If the agent's tools come
   *   from a function, the delete goes ahead, the job is left running and its call is logged. In any other case, a
   *   missing tool counts as a failure of `onCancel`.
   */
  onCancel?(input: Input, context: CancelContext): unknown;
}

/**
 * The argument of a function that depends on the conversation: an agent's `instructions` or `tools`, or an MCP server's
 * `headers`.
 */
export interface ConversationRef {
  /** The conversation's ID. */
  readonly conversationId: string;
  /** The conversation's present context. */
  readonly context: Context;
}

/**
 * Tools whose list can change while the runtime is open, such as an MCP server's. Put a source in an agent's `tools`.
 *
 * If the signatures of an agent's sources pass 8 KB, the model is shown only the names of the largest sources' tools.
 * The model then gets signatures as a result of `find_tools`, which keeps the prompt cache. It can call any tool
 * without finding it first. If you supply your own `find_tools`, every signature is shown.
 */
export interface ToolSource {
  /**
   * Returns the present tools. It is called before every turn and every call, so it must be quick. A change does not
   * wake the model.
   */
  tools(): readonly Tool[];
  /**
   * Returns what the model should know about these tools as a whole. It is called before every turn, and the text
   * follows the tools' descriptions.
   */
  instructions?(): string;
  /**
   * Returns the source that one conversation uses in place of this one. It is called at the same moments as an agent's
   * `tools` function.
   */
  forConversation?(conversation: ConversationRef): ToolSource | Promise<ToolSource>;
}

/** A tool of a source that stands for several MCP servers. */
export interface ServerTool extends Tool {
  /** The catalogue shows all the tools of one server in full, or none of them. */
  readonly server?: string;
}

export interface CompiledTool {
  readonly tool: ServerTool;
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
  server: z.string().optional(),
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

/**
 * Defines a tool, and gives `run`'s input the type of the schema. Throws `invalid_tool` at once if a field is wrong.
 */
export function tool<const S extends Schema>(definition: Tool<Infer<S>> & { readonly input: S }): Tool<Infer<S>> {
  compileTool(definition);
  return definition;
}
