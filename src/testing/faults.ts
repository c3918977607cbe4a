import type { Fault } from './steps.js';

/** A fault is either the whole HTTP response, or the last event of a stream. */
export type FaultForm =
  | { readonly status: number; readonly headers: Record<string, string>; readonly body: string }
  | { readonly event: string; readonly fields: object };

const USAGE_RESETS_IN_SECONDS = 3600;

const PROXY_PAGE = `<!DOCTYPE html>
<html><head><title>Scripted: bad gateway</title><style>body { margin: 0 }</style></head>
<body><h1>The proxy could not reach the server.</h1></body></html>`;

function http(status: number, error: object, headers: Record<string, string> = {}): FaultForm {
  return { status, headers: { 'content-type': 'application/json', ...headers }, body: JSON.stringify({ error }) };
}

function failed(code: string, message: string): FaultForm {
  return { event: 'response.failed', fields: { error: { code, message } } };
}

function incomplete(reason: string): FaultForm {
  return { event: 'response.incomplete', fields: { status: 'incomplete', incomplete_details: { reason } } };
}

function usageLimit(): FaultForm {
  const resetsAt = Math.floor(Date.now() / 1000) + USAGE_RESETS_IN_SECONDS;
  return http(
    429,
    { type: 'usage_limit_reached', message: 'Scripted: usage limit reached.', resets_at: resetsAt },
    {
      'x-codex-primary-used-percent': '100',
      'x-codex-primary-window-minutes': '300',
      'x-codex-primary-reset-at': String(resetsAt),
    },
  );
}

/** How OpenAI, or a proxy in front of it, sends each fault. */
export const FAULTS: Record<Fault, () => FaultForm> = {
  unauthorized: () => http(401, { code: 'invalid_api_key', message: 'Scripted: not signed in.' }),
  usageLimit,
  rateLimit: () => http(429, { code: 'rate_limit_exceeded', message: 'Scripted: too many requests.' }),
  unknownModel: () => http(404, { code: 'model_not_found', message: 'Scripted: no such model.' }),
  serverError: () => http(500, { type: 'server_error', message: 'Scripted: server error.' }),
  overloaded: () => http(503, { code: 'server_is_overloaded', message: 'Scripted: the server is overloaded.' }),
  badRequest: () => http(400, { type: 'invalid_request_error', message: 'Scripted: bad request.' }),
  proxyPage: () => ({ status: 502, headers: { 'content-type': 'text/html' }, body: PROXY_PAGE }),
  contextOverflow: () => failed('context_length_exceeded', 'Scripted: the input is too long.'),
  invalidPrompt: () => failed('invalid_prompt', 'Scripted: invalid prompt.'),
  contentFilter: () => incomplete('content_filter'),
  outputLimit: () => incomplete('max_output_tokens'),
  disconnect: () => ({ event: 'response.in_progress', fields: {} }),
};
