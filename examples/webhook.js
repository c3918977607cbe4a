// A job that runs elsewhere. Kill this bot while it waits and start it again: the webhook still gets its answer.
import { randomUUID } from 'node:crypto';
import { serve } from '@hono/node-server';
import { open, tool } from 'meanwhile-codex';
import { createHandler } from 'meanwhile-codex/server';
import { z } from 'zod';

const port = Number(process.env.PORT ?? 6327);

const ci = tool({
  name: 'ci',
  description: 'Run the tests of a commit. It can take hours.',
  input: z.object({ commit: z.string() }),
  async run({ commit }, { defer, conversationId, callId }) {
    // Defer first, so that the call is stored as waiting before the job can report back.
    const { token } = await defer({ timeoutMs: 24 * 3600_000 });
    const [, sequence] = callId.split('/');
    const url = `http://127.0.0.1:${port}/v1/conversations/${conversationId}/calls/${sequence}/result`;
    // A real bot gives the URL and the token to its CI service. Here you play that service.
    console.log(`Started CI for ${commit}. To end the job:`);
    console.log(`curl ${url} -H 'Authorization: Bearer ${token}' --json '{"result":"passed"}'`);
  },
});

const runtime = await open({ tools: [ci] });
// The webhook takes the call's own token. Nobody is given this one, which opens the rest of the API.
const handler = createHandler(runtime, { token: randomUUID() });
const server = serve({ fetch: handler, hostname: '127.0.0.1', port }, () => console.log(`Listening on ${port}.`));

const chat = await runtime.conversation('pr-7');
// The key makes this one message however often the bot starts, so a restart waits for the same answer.
console.log(await chat.ask('Does commit 4f2a9c1 pass CI?', { key: '4f2a9c1' }));

await new Promise((closed) => server.close(closed));
await runtime.close();
