import type { Context } from '../../base/context.js';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { type Preview, readPreview } from '../../boxes/file-change.js';
import type { Fingerprint } from '../../domain/calls.js';
import type { Call } from '../../state/values.js';
import type { ScheduleLookup } from '../../tools/own-schedules.js';
import type { CheckedCall } from '../../tools/registry.js';
import type { TerminalLookup } from '../../tools/terminals.js';
import type { Tool } from '../../tools/tool.js';
import type { Agent } from '../agents/agent.js';
import { pause, withinCheckMs } from '../clock.js';
import type { Environment } from '../environment.js';
import { changedFields, fingerprintOf } from './fingerprint.js';
import type { Redactor } from './redactor.js';

/** After these pauses, a default that is the present time has another value: in milliseconds, and then in seconds. */
const CLOCK_TICKS_MS = [2, 1000];

/** Runs the user's code that comes before a call: its schema, `approval` and `preview`. Each may take `checkMs`. */
export class CallCheck {
  readonly #env: Pick<Environment, 'clock' | 'limits'>;
  readonly #signal: AbortSignal;

  readonly #redactor: Redactor;

  /** Once `signal` aborts, no check is waited for. */
  constructor(env: Pick<Environment, 'clock' | 'limits'>, signal: AbortSignal, redactor: Redactor) {
    this.#redactor = redactor;
    this.#env = env;
    this.#signal = signal;
  }

  input(agent: Agent, call: Call): Promise<CheckedCall> {
    return this.#bounded(() => agent.tools.check(call)).then(
      (checked) =>
        'problem' in checked
          ? {
              problem: this.#redactor.text(checked.problem),
              cause: checked.cause && this.#redactor.text(checked.cause),
            }
          : checked,
      (error) => ({ problem: `Nothing ran: the arguments could not be checked. ${this.#reason(error)}` }),
    );
  }

  /** Whether the call needs approval or, if that cannot be told, what to tell the model. */
  async needsApproval(
    tool: Tool,
    input: unknown,
    context: Context,
    lookup: TerminalLookup & ScheduleLookup = {},
  ): Promise<boolean | string> {
    const { approval } = tool;
    if (typeof approval !== 'function') return Boolean(approval);
    return this.#bounded(() => approval.call(tool, input, { ...lookup, context: structuredClone(context) })).then(
      Boolean,
      (error) => `Nothing ran: the check for approval failed. ${this.#reason(error)}`,
    );
  }

  /**
   * Whether `input`, which was just parsed from `call`, is the one that was approved. A field that the schema makes anew each
   * time, such as a random ID or the present time, does not count, or the call would ask for ever.
   */
  async isAsApproved(agent: Agent, call: Call, input: unknown, approved: Fingerprint | undefined): Promise<boolean> {
    if (!approved) return true;
    const fingerprint = fingerprintOf(input);
    let changed = changedFields(approved, fingerprint);
    for (const ms of CLOCK_TICKS_MS) {
      if (changed.length === 0) break;
      await pause(this.#env.clock, ms, this.#signal);
      const again = await this.input(agent, call);
      if ('problem' in again) break;
      const varying = new Set(changedFields(fingerprint, fingerprintOf(again.input)));
      changed = changed.filter((name) => !varying.has(name));
    }
    return changed.length === 0;
  }

  /** A preview that fails does not decide the call: the person is told why, and still decides. */
  async preview(tool: Tool, input: unknown): Promise<Preview | undefined> {
    if (!tool.preview) return undefined;
    return this.#bounded(async () => readPreview(this.#redactor.preview(await tool.preview?.(input)))).catch((error) =>
      readPreview({ text: `No preview: ${this.#reason(error)}` }),
    );
  }

  /** Checks the input that a `wrapCall` has put in place of the model's, and returns it parsed. Throws if it may not run. */
  async editedInput(agent: Agent, call: Call, context: Context): Promise<unknown> {
    const refusal = (problem: string) =>
      new MeanwhileError('invalid_argument', `The host's wrapCall changed the input of this call. ${problem}`);
    const checked = await this.input(agent, call);
    if ('problem' in checked) throw refusal(checked.problem);
    const needed = await this.needsApproval(checked.tool, checked.input, context);
    if (needed) throw refusal(needed === true ? 'Nothing ran: the new input needs approval, and has none.' : needed);
    return checked.input;
  }

  #reason(error: unknown): string {
    return this.#redactor.text(messageOf(error));
  }

  #bounded<T>(work: () => T | Promise<T>): Promise<T> {
    return withinCheckMs(this.#env, this.#signal, work);
  }
}
