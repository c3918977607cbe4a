// What passes between the host and the process that reads one PDF, whose code is in `engine/pdf`.

export interface PdfJob {
  readonly bytes: Uint8Array;
  /** Reading ends as soon as the text is longer. */
  readonly maxChars: number;
}

export interface PdfRequest extends PdfJob {
  /** The source of the thread that does the reading. */
  readonly reader: string;
  /** The most that the whole process may hold. */
  readonly memoryBytes: number;
}

export type PdfReply =
  | { readonly type: 'text'; readonly text: string }
  | { readonly type: 'damaged'; readonly cause: string }
  | { readonly type: 'tooLong'; readonly page: number; readonly pages: number }
  | { readonly type: 'failed'; readonly cause: string }
  | { readonly type: 'encrypted' | 'memory' };
