// The main file of a thread. `src/engines/engine-thread.ts` is the other side.

import { parentPort, workerData } from 'node:worker_threads';
import wasmBytes from 'quickjs-wasi/quickjs.wasm';
import { failedWith, SHARED, type ThreadReply, type ThreadRequest } from '../src/engines/protocol.js';
import { Machine } from './machine.js';

const shared = workerData as Int32Array;
const wasm = new WebAssembly.Module(Buffer.from(wasmBytes, 'base64'));
/** A machine that is dropped takes its whole memory with it, so none needs disposing. */
const machines = new Map<number, Machine>();
let previous = Promise.resolve();

async function handle(request: ThreadRequest): Promise<void> {
  const { id } = request;
  const only = Atomics.load(shared, SHARED.only);
  if ('close' in request || (only !== 0 && only !== id)) return void machines.delete(id);
  Atomics.add(shared, SHARED.requests, 1);
  Atomics.add(shared, SHARED.deliveries, 1);
  try {
    if (request.setup) machines.set(id, await Machine.create(wasm, request.setup));
  } catch (error) {
    return parentPort?.postMessage({
      id,
      reaction: failedWith({ kind: 'engine', error: String(error) }),
    } satisfies ThreadReply);
  }
  Atomics.store(shared, SHARED.engine, id);
  const onStep = () => void Atomics.add(shared, SHARED.deliveries, 1);
  const machine = machines.get(id);
  const reaction = machine && {
    ...machine.run(request.deliveries, request.computeMs, onStep),
    memoryBytes: machine.memoryBytes,
  };
  Atomics.store(shared, SHARED.engine, 0);
  if (reaction) parentPort?.postMessage({ id, reaction } satisfies ThreadReply);
}

// A rejection ends the thread, which the other side deals with.
parentPort?.on('message', (request: ThreadRequest) => {
  previous = previous.then(() => handle(request));
});
