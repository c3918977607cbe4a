export default {
  // Meanwhile loads SQLite's native module and starts the Codex binary, so Next.js must not bundle it for the server.
  serverExternalPackages: ['meanwhile-codex'],
  // These keep Next.js from looking for upgrades, sending feedback and writing files for coding agents.
  agentRules: false,
  experimental: { agentUpgrade: false, agentFeedback: false },
};
