import { existsSync } from 'node:fs';
import type { Tool } from '../../index.js';
import { contains } from '../../tools/standard/access/paths.js';
import { realFolder } from '../../tools/standard/workspace.js';
import { usageError } from '../output/report.js';
import { makeRulesFolder, ProjectRules, rulesFolder } from './project-rules.js';
import { checkRule, ruleFor, type ShellCommand } from './rule.js';

type Shell = Tool<ShellCommand>;

/** The shell tool, which no longer asks about a command that one of `given` or of the project's rules covers. */
export function withRules(shell: Shell, workspace: string, given: readonly string[]): Shell {
  const ofFlags = given.map(checkRule);
  const project = new ProjectRules(workspace);
  const allowedBy = new WeakMap<object, string>();
  const stored = () => {
    try {
      return project.list();
    } catch {
      // The user is then asked, and `meanwhile rules` says what is wrong with the file.
      return [];
    }
  };
  return {
    ...shell,
    async approval(input, call) {
      if (!(typeof shell.approval === 'function' ? await shell.approval(input, call) : shell.approval)) return false;
      const rule = ruleFor(input, [...ofFlags, ...stored()]);
      if (rule !== undefined) allowedBy.set(input, rule);
      return rule === undefined;
    },
    run(input, context) {
      const rule = allowedBy.get(input);
      if (rule !== undefined) context.progress(`Allowed by the rule: ${rule}`);
      return shell.run(input, context);
    },
  };
}

/** The folder of all rules, for the tools to keep read-only. It is made now, as only what exists can be protected. */
export function protectedRulesFolder(workspace: string): string {
  const folder = rulesFolder();
  try {
    makeRulesFolder();
  } catch {
    // A container may have no writable home. The tools, which run as the same user, then have none either.
  }
  if (existsSync(folder) && contains(realFolder(folder), realFolder(workspace))) {
    throw usageError(`${folder} holds the rules for commands, so it cannot be a workspace.`);
  }
  return folder;
}
