import type { Dialect } from './dialects.js';
import { type Item, message } from './items.js';
import { DONE, type Loop, resultOf, type Task, TOOLS, toolOf } from './plans.js';

// How the model carries out a plan as one script. Every contender gets the same text.

export function byScript(task: Task, dialect: Dialect): Item {
  const { steps, loop } = task;
  if (dialect.waitAgain) return dialect.waitAgain;
  if (!dialect.news) return dialect.run(loop ? loopScript(task, loop) : graphScript(task));
  const expected = loop ? [`${steps.length} steps have finished.`] : steps.map(({ id }) => resultOf(id));
  return message(expected.every((words) => dialect.news.includes(words)) ? DONE : `It failed: ${dialect.news}`);
}

/** Each call starts when those that it needs have ended. The model reads every result. */
function graphScript({ name, steps }: Task): string {
  return [
    'const s = [];',
    'const start = (tool, step, ...after) => {',
    `  s[step] = Promise.all(after.map((n) => s[n])).then(() => tools[tool]({ plan: '${name}', step, text: '' }));`,
    '};',
    ...steps.map(({ id, after }) => `start('${toolOf(id)}', ${[id, ...after].join(', ')});`),
    "text((await Promise.all(s)).join(' '));",
  ].join('\n');
}

/** The model reads only how many results were right. */
function loopScript({ name, steps }: Task, { atOnce }: Loop): string {
  const together = `await Promise.all(Array.from({ length: ${atOnce} }, (_, step) => run(step)));`;
  return [
    'let right = 0;',
    'const run = async (step) => {',
    `  const result = await tools.${TOOLS[0]}({ plan: '${name}', step, text: '' });`,
    "  if (result === 'Step ' + step + ' has finished.') right += 1;",
    '};',
    ...(atOnce > 0 ? [together] : []),
    `for (let step = ${atOnce}; step < ${steps.length}; step += 1) await run(step);`,
    "text(right + ' steps have finished.');",
  ].join('\n');
}
