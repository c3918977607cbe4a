import { createParser } from 'eventsource-parser';
import { isJsonObject, withLargeIntegersQuoted } from '../../base/json-text.js';

const INTERNAL_ERROR = -32603;

/** Parses a server's message. In a response, an integer that parsing would round becomes a string of its digits. */
export function parseMessage(text: string): unknown {
  const message: unknown = JSON.parse(text);
  const quoted = withLargeIntegersQuoted(text);
  // A list of tools and a question hold schemas, whose bounds must stay numbers.
  const holdsSchemas = isJsonObject(message) && ('method' in message || isAboutSchemas(message.result));
  return normaliseMessage(quoted === text || holdsSchemas ? message : JSON.parse(quoted));
}

function isAboutSchemas(result: unknown): boolean {
  return isJsonObject(result) && (Array.isArray(result.tools) || 'inputRequests' in result);
}

/**
 * Puts a sloppy response into the protocol's form, and returns any other message as it is. The client drops one with an
 * extra field, `"error": null` or a bare value as its result, and the call would then seem to have had no answer.
 */
function normaliseMessage(message: unknown): unknown {
  if (Array.isArray(message)) return message.map(normaliseMessage);
  if (!isJsonObject(message) || !('id' in message)) return message;
  const { id, result, error } = message;
  if (error) {
    const { code, message: text, data } = isJsonObject(error) ? error : { message: error };
    const reason = typeof text === 'string' ? text : JSON.stringify(error);
    return {
      jsonrpc: '2.0',
      id,
      error: { code: Number.isInteger(code) ? code : INTERNAL_ERROR, message: reason, data },
    };
  }
  if (result === undefined) return message;
  const { _meta, ...rest }: Record<string, unknown> = isJsonObject(result) ? result : { content: result ?? undefined };
  return { jsonrpc: '2.0', id, result: { resultType: 'complete', ...rest, ...(isJsonObject(_meta) && { _meta }) } };
}

/** The same HTTP response, with `parseMessage` applied to its JSON or to each of its events. */
export async function normaliseResponse(response: Response): Promise<Response> {
  const { ok, status, headers, body } = response;
  if (!ok || !body) return response;
  const type = headers.get('content-type') ?? '';
  if (/^application\/json/i.test(type)) return new Response(normaliseText(await response.text()), { status, headers });
  if (!/^text\/event-stream/i.test(type)) return response;
  return new Response(body.pipeThrough(new TextDecoderStream()).pipeThrough(normaliseEvents()), { status, headers });
}

function normaliseText(text: string): string {
  try {
    return JSON.stringify(parseMessage(text));
  } catch {
    return text;
  }
}

function normaliseEvents(): TransformStream<string, Uint8Array> {
  let output = '';
  const parser = createParser({
    onRetry(ms) {
      output += `retry: ${ms}\n`;
    },
    onEvent({ id, event, data }) {
      if (id !== undefined) output += `id: ${id}\n`;
      if (event !== undefined) output += `event: ${event}\n`;
      output += `data: ${normaliseText(data).replaceAll('\n', '\ndata: ')}\n\n`;
    },
  });
  return new TransformStream({
    transform(chunk, controller) {
      parser.feed(chunk);
      if (output) controller.enqueue(Buffer.from(output));
      output = '';
    },
  });
}
