import type { Host } from './host.js';
import type { CommandToPost, Description, ExchangeEnd, InboxEntry, TimedBox } from './seam.js';

/** Each claim makes a new one. One with no host stands for an owner that failed. */
export interface Owner {
  readonly host?: Host;
}

/** All that is stored of one conversation. */
export interface Row {
  readonly incarnation: string;
  readonly session: string;
  readonly agent: string;
  readonly parent?: string;
  readonly rootAgent?: string;
  readonly createdAt: number;
  readonly boxes: TimedBox[];
  readonly exchanges: ExchangeEnd[];
  readonly keys: Map<string, string>;
  /** Pictures, by their digests. */
  readonly files: Map<string, string>;
  /** The posted commands that have no reply, and the replies by their tickets. */
  commands: (CommandToPost & { readonly ticket: string })[];
  readonly replies: Map<string, string>;
  updatedAt: number;
  owner?: Owner;
  /** As JSON, and the two columns by which the real stores find it. */
  overview: string;
  unfinished: boolean;
  dueAt?: number;
  inbox: InboxEntry[];
}

export const isOwned = ({ owner }: Row): boolean => owner?.host?.leased === true;

export function addFiles(row: Row, files: CommandToPost['files']): void {
  for (const [digest, contents] of files ?? []) row.files.set(digest, JSON.parse(contents.toString()));
}

export function describe(id: string, row: Row): Description {
  const { incarnation, session, agent, parent, rootAgent, createdAt, updatedAt } = row;
  const messages = row.commands.flatMap(({ message }) => (message ? [message.text] : []));
  return {
    id,
    incarnation,
    session,
    agent,
    parent,
    rootAgent,
    createdAt,
    updatedAt,
    owned: isOwned(row),
    ...JSON.parse(row.overview),
    inbox: [...row.inbox],
    boxCount: row.boxes.length,
    posted: row.commands.length > 0 ? messages : undefined,
  };
}
