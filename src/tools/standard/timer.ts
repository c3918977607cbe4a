import { z } from 'zod';
import { type Tool, tool } from '../tool.js';

const MAX_SECONDS = 1e10;

export const timerTool: Tool = tool({
  name: 'timer',
  description: 'Be woken after a delay or at a time. Not for waiting on other calls: their results wake you.',
  input: z
    .strictObject({
      seconds: z.number().min(0).max(MAX_SECONDS).optional(),
      // Not `z.iso.datetime()` as it is, whose long pattern would be in every request.
      at: z
        .string()
        .refine(isMoment, 'expected a date and time with its offset, such as 2031-05-04T09:30:00+02:00')
        .optional()
        .describe('ISO 8601, with Z or an offset.'),
      note: z.string().optional().describe('Comes back in the result.'),
    })
    .refine(({ seconds, at }) => (seconds === undefined) !== (at === undefined), 'give either seconds or at'),
  rerun: true,
  async run({ seconds = 0, at, note }, { calledAt, defer }) {
    const due = at ? Date.parse(at) : calledAt + seconds * 1000;
    const result = (now: string) => [`It is now ${now}.`, note].filter(Boolean).join('\n');
    const timeoutMs = Math.ceil(due - Date.now());
    if (timeoutMs <= 0) return result(`${new Date()}`);
    // If no process is open at that time, the result comes when one is.
    return defer({ timeoutMs, otherwise: { result: result(`${new Date(due)} or later`) } });
  },
});

function isMoment(text: string): boolean {
  return [null, -1].some((precision) => z.iso.datetime({ offset: true, precision }).safeParse(text).success);
}
