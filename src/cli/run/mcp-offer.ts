import { dirname } from 'node:path';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { revealHidden } from '../../view/index.js';
import { projectMcpFile } from '../host/project-mcp-file.js';
import { ProjectServers } from '../host/project-servers.js';
import { usageError } from '../output/report.js';
import { note, shellWord } from '../output/terminal.js';
import { canAsk, confirm, dialogue } from './dialogue.js';

const FILES_SHOWN = 10;

/** At a terminal, asks whether the project's MCP servers may start, unless the user has answered for these very ones. */
export async function offerServers(workspace: string | undefined, named?: readonly string[]): Promise<void> {
  const file = canAsk() ? projectMcpFile(workspace, named) : undefined;
  // What is wrong with the file is reported where the servers are started.
  const project = file === undefined ? undefined : await ProjectServers.read(file).catch(() => undefined);
  if (project?.servers.length && project.standing().approved === undefined) await ask(project);
}

/** The command that asks again, whatever the last answer was. */
export async function mcpApprove({ workspace = '.' }: { readonly workspace?: string }): Promise<void> {
  const file = projectMcpFile(workspace);
  if (file === undefined) throw new MeanwhileError('not_found', `The project of ${workspace} has no .mcp.json.`);
  const project = await ProjectServers.read(file);
  for (const problem of project.problems) note(problem);
  if (project.servers.length === 0) throw usageError(`${file} has no server that could start.`);
  if (!canAsk()) throw usageError('This asks you a question, so it needs a terminal.');
  await ask(project);
}

async function ask(project: ProjectServers): Promise<void> {
  const approved = await dialogue(new AbortController().signal, async (ask) => {
    if (!ask) return false;
    note(offerText(project));
    return confirm(ask, 'Start these servers, now and in future?');
  });
  // The end of the input is no answer.
  if (!process.stdin.readable) return;
  try {
    project.answer(approved);
  } catch (cause) {
    return note(`Your answer cannot be kept, so it has no effect: ${messageOf(cause)}`);
  }
  if (!approved) note('They will not start. To change your answer, run: meanwhile mcp-approve');
}

/** It shows every field, and each variable by its name, so that the user sees where a secret would go. */
function offerText(project: ProjectServers): string {
  const { changed } = project.standing();
  const servers = project.entries.flatMap(([name, entry]) => {
    const { command, args, url, ...others } = entry;
    const runs = url === undefined;
    const rest = runs ? others : { command, args, ...others };
    const words = runs ? [command, ...((args ?? []) as unknown[])] : [url];
    return [
      `  ${name} ${runs ? 'runs' : 'connects to'}: ${words.map((word) => shellWord(String(word))).join(' ')}`,
      ...Object.entries(rest).flatMap(([field, value]) =>
        value === undefined ? [] : `    ${field}: ${JSON.stringify(value)}`,
      ),
    ];
  });
  const files = Object.keys(project.inputs.digests);
  const lines = [
    `${project.file} names these MCP servers:`,
    ...servers,
    `They would run in ${dirname(project.file)}, outside the sandbox and with all your rights.`,
    ...(files.length > 0 ? [`They depend on these files of the project: ${listOf(files)}`] : []),
    ...(changed.length > 0 ? [`Changed since you last answered: ${listOf(changed)}`] : []),
  ];
  return lines.map((line) => revealHidden(line.replace(/\r/g, '\\r').replace(/\n/g, '\\n'))).join('\n');
}

function listOf(paths: readonly string[]): string {
  const rest = paths.length - FILES_SHOWN;
  return paths.slice(0, FILES_SHOWN).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
