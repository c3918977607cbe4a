import { messageOf } from '../../base/errors.js';
import { type Preview, readPreview } from '../../boxes/file-change.js';
import type { Tool } from '../../tools/tool.js';

/** Whether the call needs approval or, if that cannot be told, what to tell the model. */
export async function needsApproval(tool: Tool, input: unknown): Promise<boolean | string> {
  try {
    return Boolean(typeof tool.approval === 'function' ? await tool.approval(input) : tool.approval);
  } catch (error) {
    return `Nothing ran: the check for approval failed. ${messageOf(error)}`;
  }
}

/** A preview that fails does not decide the call: the person is told why, and still decides. */
export async function previewOf(tool: Tool, input: unknown): Promise<Preview | undefined> {
  try {
    return readPreview(await tool.preview?.(input));
  } catch (error) {
    return readPreview({ text: `No preview: ${messageOf(error)}` });
  }
}
