import type { McpAnswer, McpQuestion } from '../../tools/index.js';
import { note, oneLine, plain } from '../output/terminal.js';
import { confirm, dialogue } from './dialogue.js';
import { fillForm } from './form.js';

/** What waits to be printed while a form is open. */
let held: (() => void)[] | undefined;

/** Prints now, or after the open form, in which the model's words would land in the middle of a prompt. */
export function outsideForm(print: () => void): void {
  if (held) held.push(print);
  else print();
}

/** Holds back what `outsideForm` is given until `talk` has ended. */
export async function holdingOutput<T>(talk: () => Promise<T>): Promise<T> {
  held = [];
  try {
    return await talk();
  } finally {
    for (const print of held) print();
    held = undefined;
  }
}

/** Puts an MCP server's question to whoever is at the terminal. With nobody there, it declines and says so. */
export function askQuestion({ server, message, schema, url, signal }: McpQuestion): Promise<McpAnswer> {
  const name = JSON.stringify(server);
  return dialogue(signal, async (ask) => {
    if (!ask) {
      note(
        `Declined a question from the MCP server ${name}: ${oneLine(message, 200)}\n` +
          'To answer one, run this in a terminal, or use `meanwhile chat` or `meanwhile run --background`.',
      );
      return { action: 'decline' };
    }
    const quoted = plain([message, url].filter(Boolean).join('\n')).replace(/^/gm, '│ ');
    const offer = schema ? 'Answer it?' : 'Will you open the page?';
    if (!(await confirm(ask, `\nThe MCP server ${name} asks:\n${quoted}\n${offer}`))) return { action: 'decline' };
    if (!schema) return { action: 'accept' };
    const content = await holdingOutput(() => fillForm(schema, ask));
    return content ? { action: 'accept', content } : { action: 'cancel' };
  });
}
