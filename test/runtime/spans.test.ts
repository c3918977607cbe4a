import { SpanStatusCode, trace } from '@opentelemetry/api';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, onTestFinished, test } from 'vitest';
import { call } from '../../src/testing/index.js';
import { heldTool, openOn } from '../support/harness.js';
import { keyLogin, startOpenAi } from '../support/openai.js';

test("a call that timed out has an error span though its tool returns later, and a turn names Codex's default model", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  const slow = heldTool('slow', { timeoutMs: 20 });
  const replies = [call('slow')];
  const openai = await startOpenAi({ login: keyLogin('sk-stored'), turn: () => replies.shift() ?? 'Done.' });
  const chat = await (await openOn(openai, { tools: [slow.tool] })).conversation('chat');
  await chat.ask('Go.');
  slow.finish('Late.');

  const spans = (name) => exporter.getFinishedSpans().filter((span) => span.name === name);
  await expect
    .poll(() => spans('execute_tool slow'))
    .toMatchObject([{ status: { code: SpanStatusCode.ERROR }, attributes: { 'error.type': 'timeout' } }]);
  await expect
    .poll(() => spans('invoke_agent default')[0]?.attributes['gen_ai.request.model'])
    .toBe(openai.turns[0].body.model);
});
