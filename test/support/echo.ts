import { z } from 'zod';
import { tool } from '../../src/index.js';

/** Its long grace ends as soon as the result is in, so counts of requests do not depend on the machine's speed. */
export const echo = tool({
  name: 'echo',
  description: 'Returns its text, as many times as asked.',
  input: z.object({ text: z.string(), times: z.int().default(1) }),
  graceMs: 30_000,
  run: ({ text, times }) => text.repeat(times),
});
