import { homedir } from 'node:os';
import { interruption } from '../host/signals.js';
import { usageError } from '../output/report.js';
import { bold, dim } from '../output/style.js';
import { note, shellWord } from '../output/terminal.js';
import { ChatScreen } from './chat-screen.js';
import { prefixed, prose } from './display/layout.js';
import { Log } from './display/log.js';
import { firstShown } from './first-shown.js';
import { Follower } from './follower.js';
import { leavingText } from './leaving.js';
import { attach, type ChatFlags, type Link } from './link.js';
import { withScreen } from './screen.js';
import { readFiles } from './slash/commands.js';

export async function chat(prompt: string | undefined, flags: ChatFlags): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb') {
    throw usageError('The chat needs a terminal. In a script or a pipe, use `meanwhile run`.');
  }
  const attachments = await readFiles(flags.attach ?? []);
  // While the screen is up, it takes whatever is written to stderr into its log.
  const link = await attach(flags, (text) => text.trim() && note(text.trimEnd()));
  const interrupted = interruption();
  const follower = new Follower(link);
  let screen: ChatScreen | undefined;
  try {
    const after = await firstShown(link.runtime, link.info.id, link.info.boxCount);
    const log = openingLog(link, flags, after);
    await withScreen(
      (text) => text.trim() && log.note(text.trimEnd()),
      (tui) => {
        screen = new ChatScreen(tui, follower, log, after);
        screen.attachments.push(...attachments);
        if (prompt) screen.submit(prompt);
        return screen.run(interrupted);
      },
    );
  } finally {
    await leave(follower.link, screen);
  }
}

async function leave(link: Link, screen: ChatScreen | undefined): Promise<void> {
  const unsent = [...(screen?.unsent ?? [])];
  const status = screen?.connected ? link.chat.status() : undefined;
  // Detaching would otherwise spend its retries on a server that is known to be away.
  if (screen && !screen.connected) await link.runtime.close();
  const { kept } = await link.detach();
  for (const text of unsent) note(`This message may not have been sent: ${text}`);
  if (kept && screen) note(leavingText(status, screen.view, link.attachCommand, Date.now()));
}

function openingLog({ info, workspace, madeOfFlags, warnings }: Link, { server }: ChatFlags, after: number): Log {
  const log = new Log();
  const folder = workspace?.replace(`${homedir()}/`, '~/') ?? 'no workspace';
  const about = [info.id, madeOfFlags ? folder : `agent ${info.agent}`, server && new URL(server).host];
  log.add(prefixed(`${bold('Meanwhile')} `, prose(about.filter(Boolean).join(' · '), dim)));
  for (const warning of warnings) log.error(warning);
  const whole = server ? '' : ` \`meanwhile export ${shellWord(info.id)}\` prints all of it.`;
  if (after > 0) log.note(`Older history is not shown.${whole}`);
  return log;
}
