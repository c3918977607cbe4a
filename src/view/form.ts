// A question, and the form of an MCP server's, as every surface shows and reads them.
import type { Question } from '../boxes/question.js';

/** The `error` with which a surface declines a question. */
export const DECLINED = 'The user declined to answer.';

export interface Choice {
  readonly value: string;
  readonly label: string;
}

export interface FormField {
  readonly name: string;
  readonly label: string;
  readonly description?: string;
  /** An `array` takes several of the choices. */
  readonly type: 'string' | 'number' | 'integer' | 'boolean' | 'array';
  readonly required: boolean;
  readonly default?: unknown;
  /** Empty if any value will do. */
  readonly choices: readonly Choice[];
}

interface Options {
  readonly enum?: readonly string[];
  readonly enumNames?: readonly string[];
  readonly oneOf?: readonly { const: string; title?: string }[];
  readonly anyOf?: Options['oneOf'];
}

/** The MCP client has checked that each property is one of the protocol's few kinds. */
interface Property extends Options, Pick<FormField, 'type' | 'description' | 'default'> {
  readonly title?: string;
  readonly items?: Options;
}

export function formOf(schema: NonNullable<Question['schema']>): FormField[] {
  const { properties = {}, required = [] } = schema as { properties?: Record<string, Property>; required?: string[] };
  return Object.entries(properties).map(([name, property]) => ({
    name,
    label: property.title ?? name,
    description: property.description,
    type: property.type,
    required: required.includes(name),
    default: property.default,
    choices: choicesOf(property.items ?? property),
  }));
}

function choicesOf({ oneOf, anyOf, enum: values = [], enumNames }: Options): Choice[] {
  const titled = oneOf ?? anyOf ?? values.map((value, index) => ({ const: value, title: enumNames?.[index] }));
  return titled.map(({ const: value, title = value }) => ({ value, label: title }));
}

/** What a typed line means for a field. A line that cannot be read as its type stays text, which the check then refuses. */
export function typedValue({ type, choices }: FormField, line: string): unknown {
  const chosen = (text: string) => choices.find(({ label }) => label === text)?.value ?? text;
  if (type === 'array') return line.split(',').map((part) => chosen(part.trim()));
  if (type === 'string') return chosen(line);
  if (type === 'boolean') return /^(yes|y|true|no|n|false)$/i.test(line) ? /^[yt]/i.test(line) : line;
  const isExact = line !== '' && Math.abs(Number(line)) <= Number.MAX_SAFE_INTEGER;
  return isExact ? Number(line) : line;
}

/** A field's label with what it takes, such as `Pet - Your favourite (one of Cats, Dogs; optional)`. */
export function fieldPrompt(field: FormField): string {
  const { label, description, type, choices } = field;
  const hints = [
    type === 'boolean' && 'y or n',
    choices.length > 0 && `${type === 'array' ? 'any of' : 'one of'} ${choices.map(({ label }) => label).join(', ')}`,
    field.default === undefined ? !field.required && 'optional' : `default ${JSON.stringify(field.default)}`,
  ].filter(Boolean);
  return [label, description].filter(Boolean).join(' - ') + (hints.length > 0 ? ` (${hints.join('; ')})` : '');
}

/** A question as plain lines: its text, and then its choices, its link or the fields of its form. */
export function questionLines({ text, choices = [], schema, url }: Question): string[] {
  return [
    text,
    ...choices.map((choice, index) => `${areNumbered(choices) ? `${index + 1}.` : '-'} ${choice}`),
    ...(url === undefined ? [] : [url]),
    ...(schema ? formOf(schema).map((field) => `- ${field.name}: ${fieldPrompt(field)}`) : []),
  ];
}

/** The answer that a typed line gives: the choice with that number, or else the line itself. */
export function typedAnswer({ choices = [] }: Question, line: string): string {
  return (/^\d+$/.test(line) && areNumbered(choices) && choices[Number(line) - 1]) || line;
}

/** Among choices such as "2 days" and "5 days", the answer "2" must not pick the second. */
function areNumbered(choices: readonly string[]): boolean {
  return !choices.some((choice) => /\d/.test(choice));
}
