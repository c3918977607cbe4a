import { expect, test } from 'vitest';
import { chatTransport } from '../../src/ai-sdk/index.js';
import { connect } from '../../src/client/index.js';

test('a relative URL can be given on a server, and fails only when a request needs it', async () => {
  const [transport, client] = [chatTransport({ url: '/agent' }), connect({ url: './agent' })];
  const refusal = { code: 'invalid_argument', message: expect.stringContaining('Only a browser') };
  await expect(transport.load('chat')).rejects.toMatchObject(refusal);
  await expect(client.list()).rejects.toMatchObject(refusal);
  await expect(client.activity().next()).rejects.toMatchObject(refusal);
  expect(() => connect({ url: 'localhost:6326' })).toThrow('url');
});
