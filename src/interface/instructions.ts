/** What the model was told before the conversation itself, during one stretch of history. */
export interface GivenInstructions {
  /**
   * The whole text: how boxes and tools work, the tools' signatures, and the agent's own instructions. Signatures that
   * the model looked up with `find_tools` are in that call's result instead.
   */
  readonly text: string;
  /** The first box that the model wrote under these instructions. So no version covers the first message. */
  readonly fromBox: number;
  /** The last box that was stored under these instructions. Absent while they are the latest. */
  readonly throughBox?: number;
}

/** Which version of a conversation's instructions to read. */
export interface InstructionsOptions {
  /** The ID of a box, whose instructions are read. By default, the latest instructions are read. */
  readonly at?: number;
}
