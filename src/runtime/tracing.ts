import { type Span, SpanStatusCode, trace } from '@opentelemetry/api';

/** Does nothing unless the host has installed an OpenTelemetry SDK. Spans hold no conversation text unless the host asks. */
export const tracer = trace.getTracer('meanwhile-codex');

export function endSpan(span: Span, errorType?: string): void {
  if (errorType) span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR });
  span.end();
}
