/** What the checks know of a native thread. */
export interface WatchedThread {
  readonly name: string;
  /** It was started with no tools, to write a checkpoint. */
  readonly summarises: boolean;
  readonly turn: { readonly isHeld: boolean; readonly completed: boolean } | undefined;
  /** The last box that was submitted to it, and the last that a model request has held. */
  submitted: number;
  requested: number;
  /** The calls that it has been told await approval. */
  readonly announced: Set<string>;
}
