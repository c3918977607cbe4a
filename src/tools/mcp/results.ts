import { isDeepStrictEqual } from 'node:util';
import type { Progress } from '@modelcontextprotocol/client';
import { messageOf } from '../../base/errors.js';
import { isJsonObject, withLargeIntegersQuoted } from '../../base/json-text.js';
import { withDetails } from '../outcome.js';
import type { ToolContext } from '../tool.js';

/** As the server sent it. The call has run by now, so a wrong shape is no reason to refuse it. */
export type RawResult = Readonly<Record<string, unknown>>;

type Attach = ToolContext['attach'];

export function progressText({ progress, total, message }: Progress): string {
  const amount = total === undefined ? `${progress}` : `${progress}/${total}`;
  return message ? `${message} (${amount})` : amount;
}

/**
 * A tool's result as text, with its images attached. Whatever has no known form is given as JSON. Throws that text if the
 * server calls it an error.
 */
export function resultText(result: RawResult, attach: Attach): string {
  const { content, structuredContent: structured, isError, _meta, resultType: _type, ...others } = result;
  const parts = listOf(content).map((block, index) => blockText(block, index + 1, attach));
  if (structured != null && !parts.some((part) => saysTheSame(part, structured))) parts.push(asText(structured));
  if (Object.keys(others).length > 0) parts.push(asText(others));
  const text = parts.filter(Boolean).join('\n');
  if (isError === true || isError === 'true') throw new Error(text || 'The tool failed, and gave no reason.');
  return text;
}

/** What a script gets: the structured content if there is any, and otherwise the text. */
export function resultValue(result: RawResult, attach: Attach): unknown {
  const { structuredContent: structured } = result;
  try {
    const text = resultText(result, attach);
    return structured ?? text;
  } catch (error) {
    throw structured == null ? error : withDetails(new Error(messageOf(error)), { value: JSON.stringify(structured) });
  }
}

/** The text of a resource that was read. */
export function resourceText(result: RawResult, attach: Attach): string {
  const { contents, ttlMs: _ttl, cacheScope: _scope, ...others } = result;
  const content = listOf(contents).map((resource) => ({ type: 'resource', resource }));
  return resultText({ content, ...others }, attach);
}

function listOf(value: unknown): unknown[] {
  return [value].flat().filter((item) => item != null);
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function saysTheSame(text: string, structured: unknown): boolean {
  // Python's servers wrap a value that is not an object as `{ result }`, and send the bare value as text.
  const isWrapper = isJsonObject(structured) && Object.keys(structured).join() === 'result';
  const values = isWrapper ? [structured, structured.result] : [structured];
  if (values.includes(text)) return true;
  try {
    const parsed: unknown = JSON.parse(withLargeIntegersQuoted(text));
    return values.some((value) => isDeepStrictEqual(value, parsed));
  } catch {
    return false;
  }
}

function blockText(block: unknown, position: number, attach: Attach): string {
  if (!isJsonObject(block)) return asText(block);
  const { type, text, data, uri, resource } = block;
  const attached = (label: string, base64: string) => {
    const name = `${type}-${position}`;
    try {
      attach({ name, data: Buffer.from(base64.replace(/^data:[^,]*;base64,/, ''), 'base64') });
      return `(${label} is attached as ${name}.)`;
    } catch (error) {
      return `(${label} is left out: ${messageOf(error)})`;
    }
  };
  if (type === 'text' && text != null) return asText(text);
  if (type === 'image' && typeof data === 'string') return attached('An image', data);
  if (type === 'audio' && typeof data === 'string') return '(Audio is left out.)';
  if (type === 'resource_link' && typeof uri === 'string') {
    return [`Resource ${uri}`, block.name, block.description].filter(Boolean).map(asText).join(': ');
  }
  if (type === 'resource' && isJsonObject(resource)) {
    const label = typeof resource.uri === 'string' ? `Resource ${resource.uri}` : 'A resource';
    if (typeof resource.blob === 'string' && !resource.text) return attached(label, resource.blob);
    if (resource.text != null) return `${label}:\n${asText(resource.text)}`;
  }
  return asText(block);
}
