import { z } from 'zod';
import { lockedThread, startAppServer } from '../internals.js';
import { TOOLS } from '../model/plans.js';
import { type Contender, DESCRIPTION, INSTRUCTIONS, type Place, runStep, STEP_SCHEMA, StepInput } from './contender.js';

/** Runs conversations on the app-server with this catalogue of models and these settings. It is spared the raw events. */
export async function appServer({ home, erp }: Place, catalogue: string, config: object): Promise<Contender> {
  const turns = new Map<unknown, { reply: string; end(reply: string): void }>();
  const rpc = await startAppServer(
    { home },
    { model_catalog_json: catalogue },
    {
      notification(method, { threadId, item }) {
        const turn = turns.get(threadId);
        if (turn && method === 'item/completed') turn.reply = (item as { text?: string }).text ?? '';
        if (turn && method === 'turn/completed') turn.end(turn.reply);
      },
      request(method, params, reply) {
        if (method !== 'item/tool/call') return false;
        void runStep(StepInput.parse(params.arguments)).then((text) =>
          reply({ success: true, contentItems: [{ type: 'inputText', text }] }),
        );
        return true;
      },
    },
  );
  const request = <Reply>(method: string, params: Record<string, unknown>) =>
    rpc.request(method, params, z.unknown() as never) as Promise<Reply>;
  const inputOf = (text: string) => [{ type: 'text', text, text_elements: [] }];
  const steps = TOOLS.map((name) => ({ type: 'function', name, description: DESCRIPTION, inputSchema: STEP_SCHEMA }));
  const settings = {
    ...lockedThread([]),
    config,
    experimentalRawEvents: false,
    baseInstructions: INSTRUCTIONS,
    dynamicTools: erp ? [] : steps,
  };

  return {
    async chat() {
      let threadId: string | undefined;
      let turnId: string | undefined;
      return {
        async ask(text) {
          threadId ??= (await request<{ thread: { id: string } }>('thread/start', settings)).thread.id;
          const ended = new Promise<string>((end) => turns.set(threadId, { reply: '', end }));
          turnId = (await request<{ turn: { id: string } }>('turn/start', { threadId, input: inputOf(text) })).turn.id;
          return ended;
        },
        interject: (text) => request('turn/steer', { threadId, expectedTurnId: turnId, input: inputOf(text) }),
      };
    },
    close: () => rpc.close(),
  };
}
