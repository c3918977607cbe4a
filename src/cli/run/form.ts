import type { JsonSchema } from '../../tools/schema.js';
import { oneLine } from '../output/terminal.js';
import type { Ask } from './dialogue.js';

interface Choices {
  readonly enum?: readonly string[];
  readonly enumNames?: readonly string[];
  readonly oneOf?: readonly { const: string; title?: string }[];
  readonly anyOf?: Choices['oneOf'];
}

/** A field of a question's schema. The MCP client has checked that it is one of the protocol's few kinds. */
interface Field extends Choices {
  readonly type: string;
  readonly title?: string;
  readonly description?: string;
  readonly default?: unknown;
  readonly items?: Choices;
}

/** Asks for each field, and again until the line fits. Gives undefined if the input ends first. */
export async function fillForm(schema: JsonSchema, ask: Ask): Promise<Record<string, unknown> | undefined> {
  // Like the MCP client that it uses, this is loaded only when there is a server.
  const { problemWith } = await import('../../tools/mcp/questions.js');
  const { properties, required = [] } = schema as { properties: Record<string, Field>; required?: string[] };
  const answers: [string, unknown][] = [];
  for (const [name, field] of Object.entries(properties)) {
    const isRequired = required.includes(name);
    for (let complaint = ''; ; ) {
      const line = await ask(complaint + promptFor(name, field, isRequired));
      if (line === undefined) return undefined;
      const value = line.trim() === '' ? field.default : typed(line.trim(), field);
      if (value === undefined && !isRequired) break;
      const problem = value === undefined ? 'it is required' : problemWith(schema, { [name]: value }, []);
      if (!problem) {
        answers.push([name, value]);
        break;
      }
      complaint = `That does not fit: ${oneLine(problem.replaceAll('data/', ''), 300)}.\n`;
    }
  }
  return Object.fromEntries(answers);
}

function promptFor(name: string, field: Field, isRequired: boolean): string {
  const choices = choicesOf(field).map(({ const: value, title }) => title ?? value);
  const hints = [
    field.type === 'boolean' && 'y or n',
    choices.length > 0 && `${field.items ? 'any of' : 'one of'} ${choices.join(', ')}`,
    field.default === undefined ? !isRequired && 'optional' : `Enter gives ${JSON.stringify(field.default)}`,
  ].filter(Boolean);
  const label = [field.title ?? name, field.description].filter(Boolean).join(' - ');
  return `  ${oneLine(label, 300)}${hints.length > 0 ? ` (${oneLine(hints.join('; '), 2000)})` : ''}: `;
}

function choicesOf(field: Field): NonNullable<Choices['oneOf']> {
  const { oneOf, anyOf, enum: values = [], enumNames } = field.items ?? field;
  return oneOf ?? anyOf ?? values.map((value, index) => ({ const: value, title: enumNames?.[index] }));
}

/** A line that cannot be read as the field's type stays text, which the check then refuses. */
function typed(line: string, field: Field): unknown {
  const chosen = (text: string) => choicesOf(field).find(({ title }) => title === text)?.const ?? text;
  if (field.type === 'array') return line.split(',').map((part) => chosen(part.trim()));
  if (field.type === 'string') return chosen(line);
  if (field.type !== 'boolean') return Number.isFinite(Number(line)) ? Number(line) : line;
  return /^(yes|y|no|n)$/i.test(line) ? /^y/i.test(line) : line;
}
