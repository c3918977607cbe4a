import type { ToolCallContent } from '@agentclientprotocol/sdk';

// Editors render text as Markdown. These functions keep what a tool or a provider wrote from being read as markup.

export function textContent(text: string): ToolCallContent {
  return { type: 'content', content: { type: 'text', text } };
}

/** A code block whose fence is longer than any run of backticks inside it. */
export function codeContent(text: string): ToolCallContent {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return textContent(`${fence}\n${text}\n${fence}`);
}

/** A paragraph in Meanwhile's own voice, set apart from the model's words. It can hold no link, image or HTML. */
export function remark(text: string): string {
  return `\n\n> **Meanwhile:** ${text.replace(/\s+/g, ' ').replace(/[\\[<]/g, '\\$&')}\n\n`;
}
