import type { OpenAPIHono } from '@hono/zod-openapi';
import manifest from 'meanwhile-codex/package.json' with { type: 'json' };
import { STATUS_LIST } from '../errors.js';

/** The guards read it, so no route's own schema has it. */
const INCARNATION = {
  name: 'incarnation',
  in: 'query',
  required: false,
  schema: { type: 'string' },
  description: 'Makes it a 404 if the conversation with this ID has another incarnation, as after a delete.',
} as const;

export function openApiRoute(app: OpenAPIHono): void {
  app.openAPIRegistry.registerComponent('securitySchemes', 'token', { type: 'http', scheme: 'bearer' });
  app.openAPIRegistry.registerComponent('securitySchemes', 'callToken', {
    type: 'http',
    scheme: 'bearer',
    description: 'The token that `defer` gave one call.',
  });
  app.get('/v1/openapi.json', (c) => {
    const document = app.getOpenAPI31Document({
      openapi: '3.1.0',
      info: {
        title: 'Meanwhile',
        version: manifest.version,
        description: `The status of each error code: ${STATUS_LIST}. Any other is 500.`,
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
