import { Codex } from '@openai/codex-sdk';
import { codexBinary, lockedThread, processFlags, writeCatalogue } from '../internals.js';
import { type Contender, INSTRUCTIONS, type Place } from './contender.js';

/** The SDK starts `codex exec` for each turn. It gets the same binary and lockdown as the others, and has no tools. */
export async function start({ home }: Place): Promise<Contender> {
  const { path } = await writeCatalogue({ home });
  // `codex exec` refuses settings that the app-server would pass over.
  const settings = Object.entries(lockedThread([]).config).filter(([key]) => !key.includes('model_catalog_lookup'));
  const codex = new Codex({
    codexPathOverride: codexBinary(),
    env: { ...(process.env as Record<string, string>), CODEX_HOME: home },
    config: { ...Object.fromEntries(settings), instructions: INSTRUCTIONS },
    configOverrides: processFlags({ model_catalog_json: path }).filter((flag) => flag !== '-c'),
  });
  return {
    async chat() {
      const thread = codex.startThread({ workingDirectory: home, skipGitRepoCheck: true, sandboxMode: 'read-only' });
      return { ask: async (text) => (await thread.run(text)).finalResponse };
    },
    async close() {},
  };
}
