/** Given to every Codex process, so that it talks to the model's provider and to nobody else. */
const PROCESS_SETTINGS = {
  'analytics.enabled': false,
  'otel.metrics_exporter': 'none',
  check_for_update_on_startup: false,
  'features.plugins': false,
  'features.apps': false,
  // Codex reads this one as it starts, so a thread cannot switch it off.
  'features.multi_env_copy_file': false,
  // Otherwise a closed thread stays in memory for a while.
  thread_unload_delay_secs: 0,
};

export function processFlags(extra: Record<string, string> = {}): string[] {
  return Object.entries({ ...PROCESS_SETTINGS, ...extra }).flatMap(([key, value]) => [
    '-c',
    `${key}=${JSON.stringify(value)}`,
  ]);
}

/** Current models hide our tools inside a script runner, and bring tools of their own, unless their entry says this. */
export const MODEL_OVERRIDES = {
  tool_mode: 'direct',
  experimental_supported_tools: [],
  apply_patch_tool_type: null,
  supports_search_tool: false,
  // This is only a default, so the user's own `model_reasoning_summary` overrides it.
  default_reasoning_summary: 'auto',
};

const FEATURES_OFF = [
  // A steer would cut off the response in flight, and lose the calls that are still streaming.
  'instant_interrupt',
  'unbounded_connection_retries',
  'shell_tool',
  'unified_exec',
  'view_image',
  'image_generation',
  'goals',
  'hooks',
  'multi_agent',
  'multi_agent_v2',
  'sleep_tool',
  'tool_suggest',
  'browser_use',
  'computer_use',
  'memories',
  'shell_snapshot',
  'model_catalog_lookup',
  'model_catalog_in_context',
  'token_budget',
  'rollout_budget',
  'current_time_reminder',
  'send_message_to_user_async',
  'request_permissions_tool',
  'deferred_executor',
  'executor_capability_discovery_v2',
];

const SETTINGS_OFF = [
  'agents.enabled',
  'skills.include_instructions',
  'include_environment_context',
  'include_permissions_instructions',
  'include_collaboration_mode_instructions',
  'tools.update_plan.enabled',
  'tools.experimental_request_user_input.enabled',
  ...FEATURES_OFF.map((feature) => `features.${feature}`),
];

/** The effort `persistent` adds instructions to go on working unasked. It is replaced by `high`, which every model has. */
export function allowedEffort(effort: string): string {
  return effort === 'persistent' ? 'high' : effort;
}

/**
 * The part of `thread/start` that leaves the model no tool of Codex's own, whatever the user's settings say. `webSearch`
 * lets that one tool through.
 */
export function lockedThread(mcpServers: readonly string[], effort?: string | null, webSearch = false) {
  return {
    ephemeral: true,
    environments: [],
    sandbox: 'read-only',
    approvalPolicy: 'never',
    // Only raw items give the model's order of calls, their exact text, and the calls that Codex rejects.
    experimentalRawEvents: true,
    config: {
      ...Object.fromEntries(SETTINGS_OFF.map((key) => [key, false])),
      web_search: webSearch ? 'live' : 'disabled',
      project_doc_max_bytes: 0,
      notify: [],
      developer_instructions: '',
      ...(effort && allowedEffort(effort) !== effort && { model_reasoning_effort: allowedEffort(effort) }),
      mcp_servers: Object.fromEntries(mcpServers.map((name) => [name, { enabled: false }])),
    },
  };
}
