// A deferred call whose job never reports by itself is polled. Only MCP's tools use this, for a server's tasks.
import type { CancelContext, Tool, ToolContext } from './tool.js';

interface WithHandle {
  /** What the call last gave to `deferPolled`. A run that has a handle must not start the job again. */
  readonly handle?: unknown;
}

/** The context that a conversation's owner gives to a tool. A worker gives none of these fields. */
export interface PollingContext extends ToolContext, WithHandle {
  /**
   * Defers the call to the job that `handle` names. Only a run of the tool can give such a call its result, and `resolve`
   * cannot. The tool runs again after a crash or a restart, also without `rerun`.
   *
   * With `everyMs`, the run is to return, and any process calls `hasNews` at that interval. Without it, the run goes on
   * watching the job, and what it returns is the result. That suits a job which only this process can reach.
   */
  deferPolled?(handle: object, everyMs?: number): Promise<void>;
}

export interface PolledTool extends Tool {
  /** Whether the tool must run again, to report progress, ask a question or give the result. It must change nothing. */
  hasNews?(handle: unknown, signal: AbortSignal): Promise<boolean>;
  /** It is also called if the call fails, or a hook answers in the tool's place, because the job may go on. */
  onCancel?(input: unknown, context: CancelContext & WithHandle): unknown;
}
