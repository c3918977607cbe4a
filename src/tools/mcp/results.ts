import type { CallToolResult, ContentBlock, Progress } from '@modelcontextprotocol/client';
import { messageOf } from '../../base/errors.js';
import type { ToolContext } from '../tool.js';

export function progressText({ progress, total, message }: Progress): string {
  const amount = total === undefined ? `${progress}` : `${progress}/${total}`;
  return message ? `${message} (${amount})` : amount;
}

/** The result as text, with its images attached. Throws that text if the server calls it an error. */
export function resultText(result: CallToolResult, attach: ToolContext['attach']): string {
  const { content = [], structuredContent, isError } = result;
  const parts = content.map((block, index) => blockText(block, `${block.type}-${index + 1}`, attach));
  // A server that sends both says the same thing twice.
  if (structuredContent !== undefined && !content.some(({ type }) => type === 'text')) {
    parts.push(JSON.stringify(structuredContent));
  }
  if (isError) throw new Error(parts.join('\n') || 'The tool failed, and gave no reason.');
  return parts.join('\n');
}

function blockText(block: ContentBlock, name: string, attach: ToolContext['attach']): string {
  const attached = (label: string, base64: string) => {
    try {
      attach({ name, data: Buffer.from(base64, 'base64') });
      return `(${label} is attached as ${name}.)`;
    } catch (error) {
      return `(${label} is left out: ${messageOf(error)})`;
    }
  };
  switch (block.type) {
    case 'text':
      return block.text;
    case 'image':
      return attached('An image', block.data);
    case 'audio':
      return '(Audio is left out.)';
    case 'resource_link':
      return [`Resource ${block.uri}`, block.name, block.description].filter(Boolean).join(': ');
    case 'resource': {
      const { resource } = block;
      const label = `Resource ${resource.uri}`;
      return 'text' in resource ? `${label}:\n${resource.text}` : attached(label, resource.blob);
    }
  }
}
