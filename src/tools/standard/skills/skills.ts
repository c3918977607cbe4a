import { realpathSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isJsonObject } from '../../../base/json-text.js';
import { shortened } from '../../../base/shortened.js';
import installed from '../../../installed.cjs';
import { problemOf } from '../disk.js';
import { readTextStart } from '../file-start.js';
import { rootAbove } from '../project-folders.js';
import { requireOwnLinks, skillFiles, skillFolders } from './skill-files.js';

const FRONT_MATTER_BYTES = 16_384;
const NAME_CHARS = 64;
const DESCRIPTION_CHARS = 1_024;
/** The list is in every request. */
const LIST_CHARS = 16_000;

const HEADING =
  "# Skills\nWhen a task fits a skill's description, or the user names a skill, read its file first and follow it. " +
  'Paths in that file start from its folder.';

export interface Skill {
  /** Letters, digits, `_` and `-`, in lower case, so that it can be typed as a command. */
  readonly name: string;
  /** One line. */
  readonly description: string;
  /** The real path of its `SKILL.md`, which the tools can read. */
  readonly file: string;
  /** Its author wants it used only when the user asks for it, so the model is not told of it. */
  readonly userOnly: boolean;
}

export interface BrokenSkill {
  /** That of its folder. */
  readonly name: string;
  /** It names the file and the cause. */
  readonly problem: string;
}

/** The skills of a workspace, which is a real path. Of two with one name, the nearer to the workspace is kept. */
export function findSkills(workspace: string): { readonly skills: Skill[]; readonly broken: BrokenSkill[] } {
  const root = rootAbove(workspace);
  const skills = new Map<string, Skill>();
  const broken: BrokenSkill[] = [];
  for (const file of skillFiles(workspace)) {
    const folderName = basename(dirname(file));
    try {
      const real = realpathSync.native(file);
      requireOwnLinks(root, file, real);
      const skill = { ...fieldsOf(frontMatterOf(real), folderName), file: real };
      if (!skills.has(skill.name)) skills.set(skill.name, skill);
    } catch (error) {
      broken.push({ name: commandName(folderName), problem: `The skill ${file} is left out${problemOf(error)}` });
    }
  }
  return { skills: [...skills.values()], broken };
}

/** What the model is told of the skills. It is empty if there are none. */
export function skillInstructions(workspace: string): string {
  const { skills, broken } = findSkills(workspace);
  const lines = [
    ...skills.flatMap(({ name, description, file, userOnly }) =>
      userOnly ? [] : `- ${name}: ${description} (${file})`,
    ),
    ...broken.map(({ problem }) => `(${problem})`),
  ].map((line) => line.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' '));
  let room = LIST_CHARS;
  const listed = lines.filter(({ length }) => {
    room -= length + 1;
    return room >= 0;
  });
  const rest = lines.length - listed.length;
  if (rest > 0) listed.push(`(${rest} more are not listed. They are in ${skillFolders(workspace).join(' or ')}.)`);
  return listed.length > 0 ? [HEADING, ...listed].join('\n') : '';
}

function frontMatterOf(file: string): unknown {
  const { text: saved, cut } = readTextStart(file, FRONT_MATTER_BYTES);
  // Text that was copied from a web page has no-break spaces, which YAML does not take for spaces.
  const text = saved.replaceAll('\u00a0', ' ');
  const [opening] = /^\s*---[ \t]*\n/.exec(text) ?? [];
  if (opening === undefined) throw new Error('It must start with a name and a description between two lines of ---.');
  const length = text.slice(opening.length).search(/^(---|\.\.\.)[ \t]*$/m);
  if (length < 0) {
    throw new Error(`Its front matter has no closing line of ---${cut ? ` within ${FRONT_MATTER_BYTES} bytes` : ''}.`);
  }
  const start = opening.length;
  // In the failsafe schema every value is a string, so a name such as 2.10 stays as it was typed.
  const options = { schema: 'failsafe', prettyErrors: false } as const;
  const document = installed.loadYaml().parseDocument(text.slice(start, start + length), options);
  const [error] = document.errors;
  if (!error) return document.toJS();
  const line = text.slice(0, start + error.pos[0]).split('\n').length;
  const hint = error.code === 'BLOCK_AS_IMPLICIT_KEY' ? ' Put a value that holds a colon in quotes.' : '';
  throw new Error(`Line ${line} is not valid YAML: ${error.message.replace(/\.$/, '')}.${hint}`);
}

function fieldsOf(fields: unknown, folderName: string): Omit<Skill, 'file'> {
  const { name, description, 'disable-model-invocation': userOnly } = isJsonObject(fields) ? fields : {};
  if (typeof (name ?? '') !== 'string') throw new Error('Its name must be text. Put it in quotes.');
  if (typeof (description ?? '') !== 'string') throw new Error('Its description must be text. Put it in quotes.');
  const line = String(description ?? '')
    .replace(/\s+/g, ' ')
    .trim();
  if (!line) throw new Error('Its front matter has no description.');
  const command = commandName(String(name || folderName));
  if (!command || command.length > NAME_CHARS)
    throw new Error(`Its name must have 1 to ${NAME_CHARS} letters or digits.`);
  return {
    name: command,
    description: shortened(line, DESCRIPTION_CHARS),
    userOnly: /^true$/i.test(String(userOnly)),
  };
}

function commandName(name: string): string {
  return (
    name
      .normalize()
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}_]+/gu) ?? []
  ).join('-');
}
