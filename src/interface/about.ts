/** What a tenant may do only if the server's `authorize` lists it in `can`. */
export const RIGHTS = [
  'decide',
  'resolve',
  'system',
  'undo',
  'import',
  'schedule',
  'instructions',
  'settings',
] as const;
/**
 * An action that a scope may take only if its `can` lists the action. Without the right, a request is a 403
 * `forbidden`.
 * - `decide`: approve, edit and deny calls, and type into an interactive command.
 * - `resolve`: give a deferred call its result. Answering a question needs no right, and neither does a call's own
 *   token.
 * - `system`: send System Messages. Without this right, the schema of an `ask` and the client's corrections are stored
 *   as User Messages.
 * - `import`: import a conversation. An export can hold any history, with System Messages and results of the sender's
 *   own making.
 * - `settings`: set the model, the effort, the budget, or a context field beyond the scope's. That includes doing so in
 *   a new or an imported conversation.
 * - `instructions`: read the instructions and tool signatures that the model was given. Without this right, an export
 *   leaves them out.
 * - `undo`: undo changes to files, and see the uncertain changes in a diff.
 * - `schedule`: make, replace, remove and release schedules.
 */
export type Right = (typeof RIGHTS)[number];

/** What a page needs to know of its server before it starts a conversation or sends a file. */
export interface About {
  /** The agents that the runtime was opened with. A new conversation that names none gets the first. */
  readonly agents: readonly { readonly name: string; readonly description?: string }[];
  /** The rights of whoever asks, so that a page offers nothing that would be refused. */
  readonly can: readonly Right[];
  readonly limits: {
    readonly messageChars: number;
    readonly attachmentBytes: number;
    readonly attachments: number;
    /** Bytes in the body of one request. */
    readonly bodyBytes: number;
  };
}
