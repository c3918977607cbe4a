import { dirname } from 'node:path';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import { revealHidden } from '../../view/index.js';
import { projectMcpFile } from '../host/project-mcp-file.js';
import { listOfPaths, ProjectServers } from '../host/project-servers.js';
import { usageError } from '../output/report.js';
import { note, shellWord } from '../output/terminal.js';
import { canAsk, confirm, dialogue } from './dialogue.js';

interface OfferFlags {
  readonly workspace?: string;
  readonly mcp?: readonly string[];
  readonly data?: string;
}

/** At a terminal, asks whether the project's MCP servers may start, unless the user has answered for these very ones. */
export async function offerServers({ workspace, mcp, data }: OfferFlags): Promise<void> {
  const file = canAsk() ? projectMcpFile(workspace, mcp) : undefined;
  // What is wrong with the file is reported where the servers are started.
  const project = file === undefined ? undefined : await ProjectServers.read(file, data).catch(() => undefined);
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
    return confirm(ask, 'Start these servers, until what they run changes?');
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
  const servers = project.servers.flatMap((server) => {
    const { name, entry } = server;
    const { wholeProject, digests } = project.inputsOf(server);
    const files = Object.keys(digests);
    const { command, args, url, ...others } = entry;
    const runs = url === undefined;
    const rest = runs ? others : { command, args, ...others };
    const words = runs ? [command, ...((args ?? []) as unknown[])] : [url];
    return [
      `  ${name} ${runs ? 'runs' : 'connects to'}: ${words.map((word) => shellWord(String(word))).join(' ')}`,
      ...Object.entries(rest).flatMap(([field, value]) =>
        value === undefined ? [] : `    ${field}: ${JSON.stringify(value)}`,
      ),
      ...(wholeProject ? ['    It may run any file of the project, also one that the model writes.'] : []),
      ...(!wholeProject && files.length > 0 ? [`    It depends on: ${listOfPaths(files)}`] : []),
    ];
  });
  const lines = [
    `${project.file} names these MCP servers:`,
    ...servers,
    `They would run in ${dirname(project.file)}, outside the sandbox and with all your rights.`,
    ...(changed.length > 0 ? [`Changed since you last answered: ${listOfPaths(changed)}`] : []),
  ];
  return lines.map((line) => revealHidden(line.replace(/\r/g, '\\r').replace(/\n/g, '\\n'))).join('\n');
}
