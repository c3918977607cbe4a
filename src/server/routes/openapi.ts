import type { OpenAPIHono } from '@hono/zod-openapi';
import manifest from 'meanwhile-codex/package.json' with { type: 'json' };
import { STATUS_LIST } from '../errors.js';

/** The guards read it, so no route's own schema has it. */
const INCARNATION = {
  name: 'incarnation',
  in: 'query',
  required: false,
  schema: { type: 'string' },
  description:
    'Makes the request a 404 if the conversation with this ID has another `incarnation`, as after a delete or a restore.',
} as const;

const DESCRIPTION = [
  'The routes mirror the library. No GET request creates, resumes or owns a conversation.',
  'A body is JSON in UTF-8, and an unknown field is a 400. A number in a context must be within ±2^53, so send a larger ID as a string.',
  'By default a body can have 32 MiB. It can hold 20,000 JSON values, or 1,000,000 for the result of a call. A larger body is a 413.',
  'A scope is what the sender of a request may see and do. A conversation outside the scope is a 404, and a missing right is a 403.',
  `An error is \`{"error": {"code", "message"}}\`. The status of each code is: ${STATUS_LIST}. Any other code is a 500.`,
].join('\n\n');

export function openApiRoute(app: OpenAPIHono): void {
  app.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
  app.openAPIRegistry.registerComponent('securitySchemes', 'callToken', {
    type: 'http',
    scheme: 'bearer',
    description: 'The token that `defer` gave one call. The server stores only its digest.',
  });
  app.get('/v1/openapi.json', (c) => {
    const document = app.getOpenAPI31Document({
      openapi: '3.1.0',
      info: {
        title: 'Meanwhile',
        version: manifest.version,
        description: DESCRIPTION,
      },
      // Relative to the document, so that it holds under any prefix.
      servers: [{ url: '..' }],
      security: [{ token: [] }],
    });
    for (const [path, { get, put, patch, post, delete: erase }] of Object.entries(document.paths ?? {}))
      for (const operation of path.startsWith('/v1/conversations/{id}') ? [get, put, patch, post, erase] : [])
        operation?.parameters?.push(INCARNATION);
    return c.json(document);
  });
}
