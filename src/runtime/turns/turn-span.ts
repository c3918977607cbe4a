import { sumUsage } from '../../view/usage.js';
import type { ConversationContext } from '../calls/context.js';
import { endSpan, tracer } from '../tracing.js';

/** Starts the span of a turn, as OpenTelemetry's conventions for agents name it. Returns the function that ends it. */
export function startTurnSpan({ env, agent, feed, journal }: ConversationContext): (errorType?: string) => void {
  const { usage: before, settings } = journal.control;
  const model = settings.model ?? agent.model;
  const attributes = {
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.provider.name': 'openai',
    'gen_ai.agent.name': agent.name,
    'gen_ai.conversation.id': feed.id,
    'gen_ai.request.model': model,
  };
  const span = tracer.startSpan(`invoke_agent ${agent.name}`, { attributes, root: true });
  // Only Codex knows its default model. If it cannot say, the turn fails too, and reports why.
  if (model === undefined && span.isRecording()) {
    env.provider.models({}).then(
      ({ current }) => span.isRecording() && span.setAttribute('gen_ai.request.model', current.model),
      () => undefined,
    );
  }
  return (errorType) => {
    const usage = sumUsage(journal.control.usage, before, -1);
    span.setAttributes({
      'gen_ai.usage.input_tokens': usage.inputTokens,
      'gen_ai.usage.output_tokens': usage.outputTokens,
      'gen_ai.usage.cache_read.input_tokens': usage.cachedInputTokens,
    });
    endSpan(span, errorType);
  };
}
