import type { Host } from '../base/host.js';
import { CodexError, type Provider, type Turn, TurnEvents } from '../base/seam.js';
import { type Stage, unused } from '../fakes/stage.js';

const RESPONSE_END = { type: 'responseEnd', usage: { inputTokens: 1, cachedInputTokens: 0, outputTokens: 1 } } as const;
const PAY = JSON.stringify({ calls: [{ name: 'pay', arguments: {} }], wait: 'all' });

/** A model that answers, or first calls `pay`, which needs approval, or meets a usage limit, which stalls it. */
export function plainModel(world: Stage, host: Host): Provider {
  async function startTurn(): Promise<Turn> {
    const events = new TurnEvents();
    const answer = () => {
      for (const event of [{ type: 'text', text: 'Done.' }, RESPONSE_END, { type: 'completed' }] as const)
        events.push(event);
    };
    void host.wait('model: respond').then(() => {
      if (world.mishap(0.15)) events.push({ type: 'failed', error: new CodexError('usage_limit', 'No more.') });
      else if (!world.mishap(0.3)) answer();
      else {
        events.push({ type: 'call', call: { callId: world.unique('call'), name: 'call_ktool', arguments: PAY } });
        events.push(RESPONSE_END);
      }
    });
    return {
      next: () => events.next(),
      peek: () => events.peek(),
      until: (matches) => events.until(matches),
      holds: async () => !events.last,
      respond: () => void host.wait('model: go on').then(answer),
      steer: async () => {},
      interrupt: (error = new CodexError('interrupted', 'Interrupted.')) => events.push({ type: 'failed', error }),
    };
  }
  return {
    startThread: async () => ({ alive: true, startTurn, close: async () => {} }),
    contextLimit: async () => 200_000,
    models: unused,
    close: async () => {},
  };
}
