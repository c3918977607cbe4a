import type { Attachment, ConversationApi } from '../../../client/index.js';
import type { ConversationView } from '../../../view/index.js';
import type { Header } from '../display/header.js';
import type { Log } from '../display/log.js';
import type { Choice } from '../display/picker.js';
import type { Link } from '../link.js';
import type { OwnCommands } from '../own-commands.js';

/** What a command can act on. */
export interface CommandContext {
  readonly link: Link;
  readonly chat: ConversationApi;
  readonly view: ConversationView;
  readonly log: Log;
  readonly header: Header;
  /** The folder in which the standard tools work, if they do and it is on this machine. */
  readonly workspace: string | undefined;
  /** Where `!` runs and `@` looks: the workspace, or else the current folder. */
  readonly folder: string;
  readonly ownCommands: OwnCommands;
  /** The files that go with the next message. */
  readonly attachments: Attachment[];
  /** Sends a message with the `mentioned` paths of `folder`, these files, and those that wait for the next message. */
  send(text: string, mentioned: readonly string[], files: readonly Attachment[]): Promise<void>;
  /** Puts a line into the input line, for the user to change and enter. */
  fill(line: string): void;
  /** Shows a list, and resolves with the value that the user picks, if any. */
  pick(choice: Choice): Promise<string | undefined>;
  /** Shows a line that hides what is typed, and resolves with the text, unless the user closes it. */
  askHidden(title: string): Promise<string | undefined>;
  /** Leaves this conversation, whose jobs go on, and shows that of the link. */
  switchTo(link: Link): Promise<void>;
  leave(): void;
}
