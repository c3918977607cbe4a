import type { Attachment, ConversationApi } from '../../../client/index.js';
import type { ConversationView } from '../../../view/index.js';
import type { Header } from '../display/header.js';
import type { Log } from '../display/log.js';

/** What a command can act on. */
export interface CommandContext {
  readonly chat: ConversationApi;
  readonly view: ConversationView;
  readonly log: Log;
  readonly header: Header;
  /** The folder in which the standard tools work, if they do and it is on this machine. */
  readonly workspace: string | undefined;
  /** The files that go with the next message. */
  readonly attachments: Attachment[];
  leave(): void;
}
