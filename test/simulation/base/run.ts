import type { Profile } from './profile.js';
import type { Rule } from './rules.js';

/** What the checks need of the run that they watch. */
export interface Run {
  readonly now: number;
  readonly profile: Profile;
  readonly isCluster: boolean;
  log(line: string | (() => string)): void;
  fail(rule: Rule, problem: string): void;
}
