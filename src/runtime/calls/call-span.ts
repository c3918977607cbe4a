import { context, isSpanContextValid, ROOT_CONTEXT, type Span, trace } from '@opentelemetry/api';
import type { Ending, ScriptCounts } from '../../boxes/call-end.js';
import type { Tool } from '../../tools/tool.js';
import type { Agent } from '../agents/agent.js';
import { endSpan, tracer } from '../tracing.js';
import type { CallIdentity } from './call-scope.js';

/** A call can outlive its turn, so its span is a root, unless a script has made it. */
export function startCallSpan(agent: Agent, { name }: Tool, { callId, conversationId, script }: CallIdentity): Span {
  const attributes = {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': name,
    'gen_ai.tool.type': 'function',
    'gen_ai.agent.name': agent.name,
    'gen_ai.tool.call.id': callId,
    'gen_ai.conversation.id': conversationId,
    'meanwhile.script.call.id': script?.callId,
  };
  const [, traceId, spanId, flags] = script?.trace?.split('-') ?? [];
  const parent = traceId && spanId && { traceId, spanId, traceFlags: Number(flags) };
  const within = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : undefined;
  return tracer.startSpan(`execute_tool ${name}`, { attributes, root: !within }, within);
}

export function withinSpan<T>(span: Span, work: () => T): T {
  return context.with(trace.setSpan(context.active(), span), work);
}

/** The span as a `traceparent`, unless nothing is being traced. */
export function traceOf(span: Span | undefined): string | undefined {
  const ids = span?.spanContext();
  return ids && isSpanContextValid(ids) ? `00-${ids.traceId}-${ids.spanId}-0${ids.traceFlags & 1}` : undefined;
}

/** Code can hold the user's data, so it is traced only with the switch that OpenTelemetry has for such content. */
export function traceCode(span: Span | undefined, code: string): void {
  if (process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT?.toLowerCase() === 'true')
    span?.setAttribute('gen_ai.tool.call.arguments', JSON.stringify({ code }));
}

/** A script's span lasts until it ends or is unloaded. The spans of its later calls still have it as their parent. */
export function endScriptSpan(span: Span, why: Ending | 'closed', counts: ScriptCounts | undefined): void {
  for (const [name, count] of Object.entries(counts ?? {})) span.setAttribute(`meanwhile.script.${name}`, count);
  endSpan(span, why === 'done' || why === 'closed' ? undefined : 'tool_error');
}
