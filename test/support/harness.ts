import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { type OpenOptions, open, tool } from '../../src/index.js';
import { readToolBox } from '../../src/state/index.js';
import { type Script, type ScriptedModelOptions, scriptedModel } from '../../src/testing/index.js';

/** A scripted model behind the real Codex, closed when the test ends. */
export async function startModel(script: Script, options?: ScriptedModelOptions) {
  const model = await scriptedModel(script, options);
  onTestFinished(() => model.close());
  return model;
}

/** A runtime on that model and its data folder, closed when the test ends. */
export async function openOn(model, options: OpenOptions = {}) {
  const limits = { retryMs: 1, ...options.limits };
  const runtime = await open({ data: model.data, codex: model.codex, ...options, limits });
  onTestFinished(() => runtime.close({ drainMs: 0 }));
  return runtime;
}

/** A model, a runtime and one conversation, `chat`. */
export async function setUp(script: Script, options: OpenOptions = {}, modelOptions?: ScriptedModelOptions) {
  const model = await startModel(script, modelOptions);
  const runtime = await openOn(model, options);
  return { model, runtime, chat: await runtime.conversation('chat') };
}

export function deferred<T = void>() {
  let resolve: (value: T) => void = () => {};
  const promise = new Promise<T>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}

/** A tool that runs until the test calls `finish`. `started` gives the context of its first run. */
export function heldTool(name: string, options = {}) {
  const started = deferred();
  const result = deferred<unknown>();
  const runs = [];
  const run = (input, context) => {
    runs.push({ input, context });
    started.resolve(context);
    return result.promise;
  };
  const definition = tool({ name, description: `The ${name} tool.`, input: z.looseObject({}), run, ...options });
  return { tool: definition, started: started.promise, finish: result.resolve, runs };
}

/** The first event that matches, counting stored boxes and the present status. */
export async function eventOf(chat, matches) {
  for await (const event of chat.events()) if (matches(event)) return event;
  throw new Error('The events ended first.');
}

export function stateOf(chat, state: string) {
  return eventOf(chat, (event) => event.type === 'status' && event.status.state === state);
}

/** A history in brief, such as `Tool Result: ok built`. */
export function outline(boxes): string[] {
  return boxes.map((box) => {
    const parts = readToolBox(box);
    if (parts?.kind === 'call') return `Tool Call: ${parts.name} ${parts.arguments}`;
    if (parts?.kind === 'result') return `Tool Result: ${parts.status} ${parts.text}`;
    return `${box.type}: ${parts?.message ?? box.contents}`;
  });
}

export function resultsOf(boxes) {
  return boxes.map(readToolBox).filter((parts) => parts?.kind === 'result');
}
