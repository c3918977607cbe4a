import type { Host } from './host.js';
import type { CommandToPost, Description, InboxEntry, TimedBox } from './seam.js';

/** Each claim makes a new one. One with no host stands for an owner that failed. */
export interface Owner {
  readonly host?: Host;
}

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
  /** In a cluster: the posted commands that have no reply, and the replies by their tickets. */
  mail: (CommandToPost & { readonly ticket: string })[];
  readonly replies: Map<string, string>;
  updatedAt: number;
  owner?: Owner;
  /** As JSON, and the two columns by which the real stores find it. */
  control: string;
  unfinished: boolean;
  dueAt?: number;
  inbox: InboxEntry[];
}

export const isOwned = ({ owner }: Row): boolean => owner?.host?.leased === true;

export function addFiles(row: Row, files: CommandToPost['files']): void {
  for (const [digest, contents] of files ?? []) row.files.set(digest, JSON.parse(contents.toString()));
}

export function describe(id: string, row: Row): Description {
  const { session, agent, parent, createdAt, updatedAt } = row;
  const messages = row.mail.flatMap(({ message }) => (message ? [message.text] : []));
  return {
    id,
    session,
    agent,
    parent,
    createdAt,
    updatedAt,
    owned: isOwned(row),
    control: JSON.parse(row.control),
    inbox: [...row.inbox],
    boxCount: row.boxes.length,
    posted: messages.length > 0 ? messages : undefined,
  };
}
