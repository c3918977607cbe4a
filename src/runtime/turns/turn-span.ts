import { sumUsage } from '../../view/usage.js';
import type { Agent } from '../agents/agent.js';
import type { Journal } from '../journal/journal.js';
import { endSpan, tracer } from '../tracing.js';

/** Starts the span of a turn, as OpenTelemetry's conventions for agents name it. Returns the function that ends it. */
export function startTurnSpan(agent: Agent, conversationId: string, journal: Journal): (errorType?: string) => void {
  const { usage: before, settings } = journal.control;
  const attributes = {
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.provider.name': 'openai',
    'gen_ai.agent.name': agent.name,
    'gen_ai.conversation.id': conversationId,
    'gen_ai.request.model': settings.model ?? agent.model,
  };
  const span = tracer.startSpan(`invoke_agent ${agent.name}`, { attributes, root: true });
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
