import { type Span, SpanStatusCode, trace } from '@opentelemetry/api';
import { messageOf } from '../base/errors.js';
import type { ToolOutcome } from '../boxes/tool-boxes.js';
import { failed } from './registry.js';
import type { Tool, ToolContext } from './tool.js';

/** Does nothing unless the host has installed an OpenTelemetry SDK. Spans never hold conversation text. */
export const tracer = trace.getTracer('meanwhile-codex');

export function endSpan(span: Span, errorType?: string): void {
  if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
  span.end();
}

/** Runs a tool, and turns whatever it returns or throws into an outcome. Never rejects. */
export function invoke(tool: Tool, input: unknown, context: ToolContext, maxChars: number): Promise<ToolOutcome> {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': tool.name,
    'gen_ai.tool.call.id': context.callId,
    'gen_ai.conversation.id': context.conversationId,
  };
  return tracer.startActiveSpan(`execute_tool ${tool.name}`, { attributes, root: true }, async (span) => {
    let outcome = await outcomeOf(tool, input, context);
    if (outcome.text.length > maxChars) {
      const size = `${outcome.text.length} characters, over the limit resultChars of ${maxChars}`;
      outcome = failed(`The tool ran, but its result was dropped: it had ${size}.`);
    }
    endSpan(span, outcome.status === 'error' ? 'tool_error' : undefined);
    return outcome;
  });
}

async function outcomeOf(tool: Tool, input: unknown, context: ToolContext): Promise<ToolOutcome> {
  let value: unknown;
  try {
    value = await tool.run(input, context);
  } catch (error) {
    return failed(messageOf(error));
  }
  try {
    return { status: 'ok', text: typeof value === 'string' ? value : (JSON.stringify(value) ?? '') };
  } catch (error) {
    return failed(`The tool ran, but its result cannot be written as JSON: ${messageOf(error)}`);
  }
}
