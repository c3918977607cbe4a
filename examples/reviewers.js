// A lead sends three reviewers out at once. Each works in a conversation of its own, and the lead talks meanwhile.
import { agent, open, subagent, tool } from 'meanwhile-codex';
import { z } from 'zod';

const readChange = tool({
  name: 'read_change',
  description: 'Read the change under review.',
  input: z.object({}),
  // A sub-agent has its parent's context.
  run: (_input, { context }) => context.diff,
});

const reviewer = agent({
  name: 'reviewer',
  description: 'Reviews the change for one concern.',
  instructions: 'Read the change, and report on the concern that you were given in one sentence.',
  tools: [readChange],
});

const lead = agent({
  name: 'lead',
  instructions:
    'Give each concern to a reviewer of its own, all at once. Say that they have started, and sum up later.',
  tools: [subagent(reviewer)],
});

const runtime = await open({ agents: [lead] });
const diff = `+ for (const name of names) db.run("DELETE FROM users WHERE name = '" + name + "'");`;
const chat = await runtime.conversation(`review-${Date.now()}`, { context: { diff } });

// With `wait: 'reply'`, `ask` returns the lead's next words, though the reviewers are still at work.
console.log(await chat.ask('Review the change for security, speed and style.', { wait: 'reply' }));
console.log(await chat.ask('Meanwhile: how many reviewers did you send?', { wait: 'reply' }));

await chat.settled();
const summary = (await chat.boxes()).findLast(({ type, contents }) => type.startsWith('Agent ') && contents);
console.log(summary.contents);
await runtime.close();
