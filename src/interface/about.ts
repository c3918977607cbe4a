/** What a page needs to know of its server before it starts a conversation or sends a file. */
export interface About {
  /** The agents that the runtime was opened with. A new conversation that names none gets the first. */
  readonly agents: readonly { readonly name: string; readonly description?: string }[];
  readonly limits: {
    readonly messageChars: number;
    readonly attachmentBytes: number;
    readonly attachments: number;
    /** Bytes in the body of one request. */
    readonly bodyBytes: number;
  };
}
