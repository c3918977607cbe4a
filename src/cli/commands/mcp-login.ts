import { mcpSignIn } from '../../tools/index.js';
import { oauthServer } from '../../tools/mcp/config.js';
import { CredentialFile } from '../../tools/mcp/credentials.js';
import { readMcpFiles } from '../host/mcp-file.js';
import { note } from '../output/terminal.js';

export async function mcpLogin(name: string, flags: { mcp: readonly string[]; forget?: boolean }): Promise<void> {
  const servers = await readMcpFiles(flags.mcp);
  if (flags.forget) {
    await new CredentialFile(oauthServer(servers, name).server.url).remove();
    return note(`No tokens are stored for ${name} now.`);
  }
  await mcpSignIn(servers, name, { open: (url) => note(`To sign in to ${name}, open this in a browser:\n\n${url}\n`) });
  note(`Signed in to ${name}.`);
}
