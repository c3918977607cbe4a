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
