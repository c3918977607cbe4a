import { stripVTControlCharacters } from 'node:util';
import type { ToolCallContent } from '@agentclientprotocol/sdk';
import { revealHidden } from '../view/index.js';

const SHOWN_CHARS = 50_000;
/** Control characters other than white space, and the marks that make text display in another order. */
const CONTROL = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

// Editors render text as Markdown. These functions keep what a tool or a provider wrote from being read as markup.

export function textContent(text: string): ToolCallContent {
  return { type: 'content', content: { type: 'text', text } };
}

/** A code block whose fence is longer than any run of backticks inside it. */
export function codeContent(text: string, language = ''): ToolCallContent {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return textContent(`${fence}${language}\n${text}\n${fence}`);
}

/** An editor may run in a terminal, so this drops escape sequences and spells out other control characters. */
export function withoutControls(text: string): string {
  return stripVTControlCharacters(text).replace(CONTROL, revealHidden);
}

/** A paragraph in Meanwhile's own voice, set apart from the model's words. It can hold no link, image or HTML. */
export function remark(text: string): string {
  return `\n\n> **Meanwhile:** ${text.replace(/\s+/g, ' ').replace(/[\\[<]/g, '\\$&')}\n\n`;
}

/** A long text without its middle. */
export function shortened(text: string): string {
  if (text.length <= SHOWN_CHARS) return text;
  const gap = `\n[${text.length - SHOWN_CHARS} characters are not shown here]\n`;
  return (text.slice(0, SHOWN_CHARS / 2) + gap + text.slice(-SHOWN_CHARS / 2)).toWellFormed();
}
