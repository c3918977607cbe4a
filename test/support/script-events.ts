import { writeCallEnd } from '../../src/boxes/call-end.js';
import { writeScriptStart, writeScriptToolBox } from '../../src/boxes/script-boxes.js';
import { writeToolBox } from '../../src/boxes/tool-boxes.js';

export const callId = (sequence: number) => `${'ab'.repeat(12)}/${sequence}`;

/** Makes the events of one script, which is call 1, with no runtime. Its calls are numbered from 2. */
export function scriptEvents(code: string) {
  const parent = callId(1);
  const open = new Map();
  const counts = { calls: 0, done: 0, failed: 0 };
  const events = [];
  let boxCount = 0;
  let hasEnded = false;
  const store = (box) => events.push({ type: 'box', box: { id: ++boxCount, ...box }, time: { from: 0, to: 0 } });
  const link = (number) => ({ callId: callId(number), parent, scriptBoxId: 1, callBoxId: 1, forModel: hasEnded });
  store(writeToolBox({ kind: 'call', callId: parent, name: 'script', arguments: JSON.stringify({ code }) }));
  store(writeScriptStart({ callId: parent, code, salt: '', seed: '', startedAt: 0, timeZone: 'UTC' }));
  return {
    call(name: string, input = {}, { asks = false } = {}): number {
      const number = ++counts.calls + 1;
      const request = { arguments: JSON.stringify(input) };
      store(writeScriptToolBox({ ...link(number), ...request, kind: 'call', name, step: { index: number - 2 } }));
      open.set(number, {
        callId: callId(number),
        name,
        parent,
        boxId: 1,
        calledAt: 0,
        ...(asks && { approval: request }),
      });
      if (asks) events.push({ type: 'approval', callId: callId(number), name, parent, ...request });
      return number;
    },
    end(number: number, text = 'fine', end = {}) {
      const { ending } = { ending: 'done', ...end };
      const result = { status: ending === 'done' ? 'ok' : 'error', text, metadata: writeCallEnd({ ending, ...end }) };
      store(writeScriptToolBox({ ...link(number), ...result, kind: 'result', name: open.get(number).name }));
      open.delete(number);
      counts[ending === 'done' ? 'done' : 'failed'] += 1;
    },
    finish(text = 'Returned.', ending = 'done') {
      const metadata = writeCallEnd({ ending, script: { ...counts } });
      const status = ending === 'done' ? 'ok' : 'error';
      store(writeToolBox({ kind: 'result', callId: parent, callBoxId: 1, status, text, metadata }));
      hasEnded = true;
    },
    /** The events since the last call of this, and then a status. */
    take() {
      const own = hasEnded ? [] : [{ callId: parent, name: 'script', boxId: 1, calledAt: 0, script: { ...counts } }];
      const status = { state: 'waiting', calls: [...own, ...open.values()], queued: [] };
      return [...events.splice(0), { type: 'status', status }];
    },
  };
}
