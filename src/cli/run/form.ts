import type { JsonSchema } from '../../tools/schema.js';
import { fieldPrompt, formOf, typedValue } from '../../view/form.js';
import { oneLine } from '../output/terminal.js';
import type { Ask } from './dialogue.js';

/** Asks for each field, and again until the line fits. Gives undefined if the input ends first. */
export async function fillForm(schema: JsonSchema, ask: Ask): Promise<Record<string, unknown> | undefined> {
  // Like the MCP client that it uses, this is loaded only when there is a server.
  const { problemWith } = await import('../../tools/mcp/questions.js');
  const answers: [string, unknown][] = [];
  for (const field of formOf(schema)) {
    for (let complaint = ''; ; ) {
      const line = await ask(`${complaint}  ${oneLine(fieldPrompt(field), 2300)}: `);
      if (line === undefined) return undefined;
      const value = line.trim() === '' ? field.default : typedValue(field, line.trim());
      if (value === undefined && !field.required) break;
      const problem = value === undefined ? 'it is required' : problemWith(schema, { [field.name]: value }, []);
      if (!problem) {
        answers.push([field.name, value]);
        break;
      }
      complaint = `That does not fit: ${oneLine(problem, 300)}.\n`;
    }
  }
  return Object.fromEntries(answers);
}
