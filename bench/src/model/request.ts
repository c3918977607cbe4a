// A request to the Responses API, as far as the scripted model reads it.

interface Tool {
  readonly name?: string;
  readonly description?: string;
  /** Set on a namespace. */
  readonly tools?: readonly Tool[];
}

type Text = string | readonly { readonly text?: string }[];

export interface InputItem {
  readonly type?: string;
  readonly role?: string;
  readonly content?: Text;
  /** For most models, Codex lists the tools in an item of the input. */
  readonly tools?: readonly Tool[];
  readonly call_id?: string;
  /** The code of a free-form call. */
  readonly input?: string;
  readonly output?: Text;
}

export interface Request {
  readonly stream?: boolean;
  readonly instructions?: string;
  readonly tools?: readonly Tool[];
  readonly input: readonly InputItem[];
}

export function toolsOf({ tools = [], input }: Request): Tool[] {
  return [...tools, ...input.flatMap((item) => item.tools ?? [])].flatMap((tool) => tool.tools ?? tool);
}

export function textOf(text: Text = ''): string {
  return typeof text === 'string' ? text : text.map((part) => part.text).join('\n');
}
