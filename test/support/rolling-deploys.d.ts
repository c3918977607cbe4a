export interface Load {
  /** A PostgreSQL URL. Without one the store is SQLite, and there are no workers. */
  readonly database?: string;
  readonly conversations: number;
  /** Each conversation makes this many lists or scripts, one after the other, of four calls each. */
  readonly rounds: number;
  readonly longestCallMs: number;
}

export interface Tally {
  readonly ms: number;
  /** How many processes were replaced. */
  readonly replaced: number;
  readonly done: number;
  readonly unknown: number;
  readonly runs: number;
  /** The runs that finished after their process had been sent SIGTERM. */
  readonly drained: number;
}

export function deployUnderLoad(load: Load): Promise<Tally>;
