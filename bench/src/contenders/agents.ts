import { Agent, type AgentInputItem, OpenAIProvider, Runner, setTracingDisabled, tool, user } from '@openai/agents';
import { TOOLS } from '../model/plans.js';
import { type Contender, DESCRIPTION, INSTRUCTIONS, MODEL, type Place, runStep, StepInput } from './contender.js';

/** It calls the model directly, and keeps its history in memory. */
export async function start({ url }: Place): Promise<Contender> {
  setTracingDisabled(true);
  const modelProvider = new OpenAIProvider({ baseURL: url, apiKey: 'scripted', useResponses: true });
  const runner = new Runner({ modelProvider, tracingDisabled: true });
  const tools = TOOLS.map((name) => tool({ name, description: DESCRIPTION, parameters: StepInput, execute: runStep }));
  const agent = new Agent({ name: 'assistant', model: MODEL, instructions: INSTRUCTIONS, tools });
  return {
    async chat() {
      let history: AgentInputItem[] = [];
      const interjected: AgentInputItem[] = [];
      return {
        async ask(text) {
          const result = await runner.run(agent, [...history, user(text)], {
            maxTurns: 100,
            callModelInputFilter: ({ modelData }) => ({ ...modelData, input: [...modelData.input, ...interjected] }),
          });
          history = result.history;
          return result.finalOutput ?? '';
        },
        interject: async (text) => interjected.push(user(text)),
      };
    },
    close: () => modelProvider.close(),
  };
}
