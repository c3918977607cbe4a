import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { planOf, resultOf } from '../model/plans.js';

export const MODEL = 'gpt-6.3-astra';
/** All that the peers are told, so that Meanwhile's own instructions count against it in full. */
export const INSTRUCTIONS = 'You are an assistant.';
export const DESCRIPTION = 'Does one step of the work.';
export const StepInput = z.object({ plan: z.string(), step: z.number(), text: z.string() });
const { $schema: _, ...stepSchema } = z.toJSONSchema(StepInput);
export const STEP_SCHEMA: Record<string, unknown> = stepSchema;
/** The ID of the conversation that a new process must find again. */
export const LASTING_ID = 'lasting';

/** An MCP server. */
export interface Erp {
  readonly url: string;
  /** Whether a call that a crash cut off may run again. */
  readonly rerun: boolean;
}

/** Where a contender finds the model, and keeps its files. */
export interface Place {
  readonly url: string;
  /** A Codex home that points at `url`. */
  readonly home: string;
  readonly data: string;
  /** If it is set, the contender offers its tools in place of the steps. */
  readonly erp?: Erp;
}

export interface Chat {
  /** Resolves with the model's last words, once nothing is left to do. */
  ask(text: string): Promise<string>;
  /** Gets a message to the model as early as this contender can, while `ask` is running. */
  interject?(text: string): Promise<unknown>;
  /** Finishes the `ask` of a process that was killed. A contender without this is asked again. */
  resume?(): Promise<string>;
}

export interface Contender {
  chat(id: string): Promise<Chat>;
  close(): Promise<void>;
}

let stepsRun = 0;

/** The body of every tool of every contender. It looks up its own duration, which is in no request. */
export async function runStep({ plan, step }: z.infer<typeof StepInput>): Promise<string> {
  const planned = planOf(plan).steps[step];
  if (!planned) throw new Error(`The plan ${plan} has no step ${step}.`);
  stepsRun += 1;
  // Even a timer of no length takes a millisecond.
  if (planned.ms > 0) await sleep(planned.ms);
  return resultOf(step);
}

export function stepCount(): number {
  return stepsRun;
}
