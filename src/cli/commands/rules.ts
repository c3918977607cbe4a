import { MeanwhileError } from '../../base/errors.js';
import { revealHidden } from '../../view/index.js';
import { note, print } from '../output/terminal.js';
import { ProjectRules } from '../rules/project-rules.js';
import { checkRule, readRule } from '../rules/rule.js';

interface RulesFlags {
  readonly workspace?: string;
  readonly add?: readonly string[];
  readonly remove?: readonly string[];
}

export async function rules({ workspace = '.', add = [], remove = [] }: RulesFlags): Promise<void> {
  const stored = new ProjectRules(workspace);
  const added = add.map(checkRule);
  const missing = remove.filter((rule) => !stored.remove(rule));
  for (const rule of added) stored.add(rule);

  const lines = stored.list();
  note(lines.length > 0 ? `The rules of ${stored.project}, from ${stored.file}:` : `${stored.project} has no rules.`);
  for (const line of lines) {
    if (readRule(line)) await print(`${line}\n`);
    else note(`Ignored, as it is not the start of one simple command: ${revealHidden(line)}`);
  }
  if (missing.length > 0) {
    throw new MeanwhileError(
      'not_found',
      `There is no rule ${missing.map((rule) => JSON.stringify(rule)).join(' or ')}.`,
    );
  }
}
