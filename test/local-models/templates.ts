// Chat templates that treat roles as the common ones do, and cue the tiny model to call a tool.
import { CALL_CUE } from './tiny-model.js';

export const ASKS_FOR_A_CALL = 'What is the weather in Oslo?';

const goTurns = (user: string, system = '') => `{{- range $at, $message := .Messages }}
{{- $last := eq (len (slice $.Messages $at)) 1 }}
{{- if eq .Role "user" }}<|user|>${user}{{ .Content }}<|end|>
{{- else if eq .Role "assistant" }}<|assistant|>{{ .Content }}
{{- if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}
</tool_call>{{ end }}<|end|>
{{- else if eq .Role "tool" }}<|tool|>{{ .Content }}<|end|>${system}
{{- end }}{{ end }}<|assistant|>`;

/** Go's templates cannot search a text, so these cue a call whenever the prompt has one message. */
const goCue = `{{ if eq (len .Messages) 1 }}${CALL_CUE}{{ end }}`;

/** For Ollama. None has a branch for the role `developer`. */
export const GO_TEMPLATES = {
  /** As Qwen's and Granite's: the system text and the tools come first. */
  'tools-first': `<|system|>{{ .System }}{{ .Tools }}<|end|>${goTurns('')}`,
  /** As Llama 3.1's: the tools are in the last user message. */
  'tools-last': `<|system|>{{ .System }}<|end|>${goTurns('{{ if $last }}{{ $.Tools }}{{ end }}')}`,
  /** As Mistral's: a system message stays where it is. */
  'system-in-place': goTurns(
    '{{ if $last }}{{ $.Tools }}{{ end }}',
    '{{- else if eq .Role "system" }}<|system|>{{ .Content }}<|end|>',
  ),
};

export const withGoCue = (template: string) => template + goCue;

/**
 * For llama-server. It raises an error for a role that it does not know. If the user's message has the word STRICT, it also
 * does as Mistral's do, and refuses a user message that follows a tool's output.
 */
export const JINJA_TEMPLATE = `{%- if tools -%}
<|tools|>
{% for tool in tools %}{{ tool | tojson }}
{% endfor -%}
{%- endif -%}
{%- set seen = namespace(strict=false, role='') -%}
{%- for message in messages -%}
{%- if message.role not in ['system', 'user', 'assistant', 'tool'] %}{{ raise_exception('Unknown role.') }}{% endif -%}
{%- if 'STRICT' in (message.content or '') %}{% set seen.strict = true %}{% endif -%}
{%- if 'UNWELCOME' in (message.content or '') %}{{ raise_exception('Refused for good.') }}{% endif -%}
{%- if seen.strict and message.role == 'user' and seen.role in ['user', 'tool'] -%}
{{ raise_exception('Roles must take turns.') }}
{%- endif -%}
{%- set seen.role = message.role -%}
<|{{ message.role }}|>
{{ message.content or '' }}
{%- for call in message.tool_calls or [] -%}
<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor -%}
<|end|>
{% endfor -%}
{%- if add_generation_prompt -%}
<|assistant|>
{% set last = messages[-1].content or '' -%}
{% if '${ASKS_FOR_A_CALL}' in last and '| Tool Result]' not in last %}${CALL_CUE}{% endif -%}
{%- endif -%}`;
