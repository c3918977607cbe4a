import { setTimeout as sleep } from 'node:timers/promises';
import { open, tool } from 'meanwhile-codex';
import { createHandler } from 'meanwhile-codex/server';
import { z } from 'zod';

const bake = tool({
  name: 'bake',
  description: 'Bakes loaves of bread, one in a second.',
  input: z.object({ loaves: z.int().min(1).max(1000) }),
  approval: ({ loaves }) => loaves > 10,
  async run({ loaves }, { show, signal }) {
    for (let loaf = 1; loaf <= loaves; loaf++) {
      show(`Baking loaf ${loaf} of ${loaves}`);
      await sleep(1000, undefined, { signal });
    }
    return `${loaves} loaves are ready.`;
  },
});

export async function startAgent() {
  const token = process.env.AGENT_TOKEN;
  if (!token) throw new Error('Set AGENT_TOKEN to a long secret, as README.md shows.');
  const runtime = await open({ tools: [bake] });
  await runtime.resumeAll();

  // Next.js would exit without waiting for running calls. NEXT_MANUAL_SIG_HANDLE, in package.json, leaves the exit to us.
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => runtime.close().then(() => process.exit(0)));

  // An app with users gives `authorize` in place of `token`, and a deployed app lists its host name in `allowedHosts`.
  return createHandler(runtime, { basePath: '/agent', token });
}
