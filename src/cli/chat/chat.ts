import { projectMcpFile } from '../host/project-mcp-file.js';
import { interruption } from '../host/signals.js';
import { usageError } from '../output/report.js';
import { note } from '../output/terminal.js';
import { ChatScreen } from './chat-screen.js';
import { Log } from './display/log.js';
import { attach, type ChatFlags } from './link.js';
import { withScreen } from './screen.js';
import { ShownConversation } from './shown-conversation.js';
import { readFiles } from './slash/commands.js';

export async function chat(prompt: string | undefined, flags: ChatFlags): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    throw usageError('The chat needs a terminal. In a script or a pipe, use `meanwhile run`.');
  }
  const attachments = await readFiles(flags.attach ?? []);
  const workspace = flags.server !== undefined || flags.workspace === false ? undefined : (flags.workspace ?? '.');
  if (projectMcpFile(workspace, flags.mcp))
    await (await import('../run/mcp-offer.js')).offerServers({ ...flags, workspace });
  // While the screen is up, it takes whatever is written to stderr into its log.
  const link = await attach(flags, (text) => text.trim() && note(text.trimEnd()));
  const interrupted = interruption();
  const log = new Log();
  const first = await ShownConversation.open(link, log);
  first.introduce();
  let screen: ChatScreen | undefined;
  try {
    await withScreen(
      (text) => text.trim() && log.note(text.trimEnd()),
      (tui) => {
        screen = new ChatScreen(tui, first, log);
        screen.attachments.push(...attachments);
        if (prompt) screen.submit(prompt, 'argument');
        return screen.run(interrupted);
      },
    );
  } finally {
    const unsent = [...(screen?.unsent ?? [])];
    const leaving = await (screen?.shown ?? first).leave();
    for (const text of unsent) note(`This message may not have been sent: ${text}`);
    if (leaving) note(leaving);
  }
}
