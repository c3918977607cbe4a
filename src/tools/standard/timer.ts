import { z } from 'zod';
import { type Tool, tool } from '../tool.js';

/** A timer holds 24.8 days at most, and stands still while the machine sleeps, so the clock is read again this often. */
const CHECK_EVERY_MS = 60_000;

export const timerTool: Tool = tool({
  name: 'timer',
  description: 'Be woken after a delay or at a time. Not for waiting on other calls: their results wake you.',
  input: z
    .strictObject({
      seconds: z.number().min(0).optional(),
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
  async run({ seconds = 0, at, note }, { calledAt, signal }) {
    await until(at ? Date.parse(at) : calledAt + seconds * 1000, signal);
    return [`It is now ${new Date()}.`, note].filter(Boolean).join('\n');
  },
});

function isMoment(text: string): boolean {
  return [null, -1].some((precision) => z.iso.datetime({ offset: true, precision }).safeParse(text).success);
}

function until(deadline: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout | undefined;
    const check = () => {
      const left = deadline - Date.now();
      if (left > 0) timer = setTimeout(check, Math.min(left, CHECK_EVERY_MS));
      else resolve();
    };
    signal.addEventListener('abort', () => {
      clearTimeout(timer);
      reject(signal.reason);
    });
    check();
  });
}
