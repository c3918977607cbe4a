import { onTestFinished } from 'vitest';
import { connect } from '../../src/client/index.js';
import { createHandler } from '../../src/server/index.js';

const BASE = 'http://localhost';

/** A server whose keys are the names in `scopes`, which a test can change at any time. */
export function serveScopes(runtime, scopes) {
  const authorize = ({ headers }) => scopes[headers.get('Authorization')?.replace('Bearer ', '')];
  const handler = createHandler(runtime, { authorize });
  const request = (key, method, path, body?) =>
    handler(
      new Request(new URL(path, `${BASE}/v1/conversations/`), {
        method,
        body: body && JSON.stringify(body),
        headers: { Authorization: `Bearer ${key}`, 'Content-Type': 'application/json' },
      }),
    );
  const client = (options) => {
    const remote = connect({ url: BASE, fetch: (url, init) => handler(new Request(url, init)), ...options });
    onTestFinished(() => remote.close());
    return remote;
  };
  return { request, client };
}
