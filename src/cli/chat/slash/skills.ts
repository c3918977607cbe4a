import type { Skill } from '../../../tools/standard/skills/skills.js';
import { usageError } from '../../output/report.js';
import { oneLine } from '../../output/terminal.js';
import type { CommandContext } from './context.js';

const NAME_CHARS = 255;

/** They are looked for each time, so that a skill works as soon as it is saved. The first screen does not wait for this. */
async function find(workspace: string | undefined) {
  if (workspace === undefined) return { skills: [], broken: [] };
  const [{ findSkills }, { realFolder }] = await Promise.all([
    import('../../../tools/standard/skills/skills.js'),
    import('../../../tools/standard/workspace.js'),
  ]);
  return findSkills(realFolder(workspace));
}

/** The skills as commands, less those whose name is `taken`. */
export async function skillCommands(workspace: string | undefined, taken: readonly { name: string }[]) {
  const { skills } = await find(workspace).catch(() => ({ skills: [] as Skill[] }));
  return skills
    .filter((skill) => !taken.some(({ name }) => name === skill.name))
    .map(({ name, description }) => ({ name, takes: '[TEXT]', does: `skill: ${oneLine(description)}` }));
}

/** Sends the skill's file, with what the user has typed after its name. Returns false if there is no such skill. */
export async function invokeSkill(
  context: CommandContext,
  name: string,
  text: string,
  mentioned: readonly string[],
): Promise<boolean> {
  const { skills, broken } = await find(context.workspace);
  const skill = skills.find((each) => each.name === name);
  if (!skill) {
    const problem = broken.find((each) => each.name === name)?.problem;
    if (problem) throw usageError(problem);
    return false;
  }
  const { data } = await (await import('../../host/input.js')).readAttachmentFile(skill.file);
  // Its name tells the model where the skill's other files are.
  const file = { name: skill.file.slice(-NAME_CHARS), data };
  await context.send(`Use the skill ${name}, which is attached.${text && `\n\n${text}`}`, mentioned, [file]);
  return true;
}
