import { open, tool } from '../../../dist/index.js';
import { TOOLS } from '../model/plans.js';
import { type Contender, DESCRIPTION, type Place, runStep, StepInput } from './contender.js';

/** Settings are the defaults, so each step is synced to disk. */
export async function start({ home, data }: Place): Promise<Contender> {
  const tools = TOOLS.map((name) => tool({ name, description: DESCRIPTION, input: StepInput, run: runStep }));
  const runtime = await open({ data, codex: { home }, tools });
  return {
    async chat(id) {
      const chat = await runtime.conversation(id);
      return { ask: (text) => chat.ask(text), interject: (text) => chat.send(text) };
    },
    close: () => runtime.close(),
  };
}
