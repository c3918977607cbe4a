/** What the model was told before the conversation itself, during one stretch of history. */
export interface GivenInstructions {
  /** The whole text: how boxes and tools work, the signatures of the tools, and the agent's own instructions. */
  readonly text: string;
  /** The first box that was stored while the model had them. */
  readonly fromBox: number;
  /** The last such box. Absent while they are the latest. */
  readonly throughBox?: number;
}

export interface InstructionsOptions {
  /** A box of the conversation. Without it, the latest instructions are read. */
  readonly at?: number;
}
