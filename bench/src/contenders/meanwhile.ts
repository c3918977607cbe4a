import { open, type ToolSource, tool } from '../../../dist/index.js';
import { TOOLS } from '../model/plans.js';
import { type Contender, DESCRIPTION, type Erp, type Place, runStep, StepInput } from './contender.js';

/** Settings are the defaults, so each step is synced to disk. */
export async function start({ home, data, erp }: Place): Promise<Contender> {
  const source = erp && (await erpTools(erp, home));
  const steps = TOOLS.map((name) => tool({ name, description: DESCRIPTION, input: StepInput, run: runStep }));
  const runtime = await open({ data, codex: { home }, tools: source ? [source] : steps });
  return {
    async chat(id) {
      const chat = await runtime.conversation(id);
      return {
        ask: (text) => chat.ask(text),
        interject: (text) => chat.send(text),
        async resume() {
          await chat.settled();
          return (await chat.boxes()).at(-1)?.contents ?? '';
        },
      };
    },
    async close() {
      await runtime.close();
      await source?.close();
    },
  };
}

async function erpTools({ url, rerun }: Erp, credentials: string): Promise<ToolSource & { close(): Promise<void> }> {
  // Loaded here, so that the rows that measure memory do not count it.
  const { mcpTools } = await import('../../../dist/tools/index.js');
  const source = await mcpTools({ erp: { url } }, { credentials });
  // The row decides which tools are `rerun`, whatever the server says of them.
  const tools = source.tools().map((each) => ({ ...each, rerun }));
  return { ...source, tools: () => tools };
}
