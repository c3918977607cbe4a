import type { Context } from '../base/context.js';
import type { MeanwhileError } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Fingerprint, ScriptLink } from '../domain/calls.js';
import type { OutputChange } from '../view/output-change.js';

/** A notification that lets other processes act before their next poll. It may be lost, so nothing may depend on it. */
export type Hint =
  | { readonly type: 'changed' | 'posted' | 'vacant' | 'revoked'; readonly id: string }
  | (LiveHint & { readonly id: string; readonly incarnation: string });

/** About what is never stored. */
type LiveHint =
  | { readonly type: 'watch' }
  /** While history has `boxCount` boxes, the draft is its first `offset` characters and then `text`. */
  | {
      readonly type: 'draft';
      readonly boxCount: number;
      readonly offset: number;
      readonly text: string;
      /** Of the whole draft. After lost hints, a node may hold the start of another one. */
      readonly checksum: number;
    }
  | { readonly type: 'reasoning'; readonly text: string }
  | ({
      readonly type: 'output';
      readonly callId: ToolCallId;
      readonly checksum: number;
    } & OutputChange);

export interface RemoteCall {
  readonly callId: ToolCallId;
  readonly name: string;
  readonly arguments: string;
  readonly calledAt: number;
  /** The ID of its Tool Call box. Calls that format 1 queued lack it. */
  readonly boxId?: number;
  /** Calls that format 1 queued lack these two, and belong to the default agent. */
  readonly agent?: string;
  readonly context?: Context;
  /** What an earlier attempt gave to `save`, as JSON. */
  readonly saved?: string;
  readonly script?: ScriptLink;
  /** Of the input that was approved. */
  readonly fingerprint?: Fingerprint;
  /** What a worker must have: the agents above the conversation whose hooks apply, and whether any `redact` does. */
  readonly hooks?: { readonly above: readonly string[]; readonly redacts: boolean };
  /** For a tool that only a function gives: the agent that has that function, and whether the tool is `rerun`. */
  readonly offer?: { readonly by: string; readonly rerun: boolean };
}

export interface Dispatch {
  /** Only a worker that lists this task is given the call. */
  readonly task: string;
  readonly call: RemoteCall;
  /** The command to post if its worker dies and it may not run again. */
  readonly ifLost: string;
}

/** A remote call whose start is on record. It is given to one worker only. */
export interface Attempt extends RemoteCall {
  readonly conversationId: string;
  readonly incarnation: string;
  /** Aborted when the call is cancelled, or when the cluster has decided that this worker is dead. */
  readonly signal: AbortSignal;
  /** Posts a command to the owner, unless the attempt is over. A `final` one ends it. */
  post(command: string, final: boolean): Promise<void>;
  /** Sets `saved` for later attempts, unless this one is over. */
  save(json: string): Promise<void>;
}

export interface WorkerSetup {
  readonly tasks: readonly { readonly task: string; readonly rerun?: boolean }[];
  readonly concurrency: number;
  /** Returning with no final post gives the call up, as a clean close does. */
  run(attempt: Attempt): Promise<void>;
  /** The queue has failed in a way that trying again will not mend. */
  onError(error: MeanwhileError): void;
}

/**
 * What a store adds when machines share it. There a lease can run out while its owner lives, and a write that fails may
 * have been stored.
 */
export interface Cluster {
  /** How many conversations this node may own. */
  readonly capacity: number;
  /**
   * Present from the instant that this process wakes from a freeze longer than its lease. It resolves once every lease and
   * attempt that was lost meanwhile has been told so.
   */
  readonly thawing: Promise<void> | undefined;
  /** Becomes a member now, and so shares in clearing up after dead nodes. Claiming and working do that too. */
  join(): Promise<void>;
  /** Stops waiting out an outage of the database, because this node is closing. */
  stopRetrying(): void;
  /** Tells the other nodes. */
  hint(hint: Hint): void;
  /** Takes remote calls from the queue. The function that it returns stops taking them, and waits for those in hand. */
  work(setup: WorkerSetup): Promise<() => Promise<void>>;
}
