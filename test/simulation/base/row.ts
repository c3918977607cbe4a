import type { InboxEntry, TimedBox } from './seam.js';

/** All that is stored of one conversation. */
export interface Row {
  readonly session: string;
  readonly agent: string;
  readonly parent?: string;
  readonly createdAt: number;
  readonly boxes: TimedBox[];
  readonly keys: Map<string, string>;
  /** Pictures, by their digests. */
  readonly files: Map<string, string>;
  updatedAt: number;
  claimed: boolean;
  /** As JSON. */
  control: string;
  inbox: InboxEntry[];
}
