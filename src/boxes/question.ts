/** What a call asks a person. `resolve` answers the question with a `result`, or declines it with an `error`. */
export interface Question {
  /** The question in words. */
  readonly text: string;
  /** Answers to suggest. The person may give any other answer. */
  readonly choices?: readonly string[];
  /** For an MCP server's form: the JSON Schema of the answer, which is an object with plain fields. */
  readonly schema?: Readonly<Record<string, unknown>>;
  /** For an MCP server's link: the page that the person is asked to open. Any `result` agrees to open it. */
  readonly url?: string;
  /** How many questions the call has asked before this one. Absent for its first. */
  readonly repeat?: number;
}
