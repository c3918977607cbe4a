import type { Profile } from '../base/profile.js';
import type { Rule } from '../base/rules.js';
import type { Run } from '../base/run.js';
import type { ChatBox, NewBox } from '../base/seam.js';
import type { StoredControl } from '../base/stored-control.js';
export type CommandKind = 'open' | keyof Profile['commands'];

/** The facts about one conversation that all its checks share. */
export class Ledger {
  readonly world: Run;
  readonly id: string;
  readonly history: ChatBox[] = [];
  /** When each box of history arrived. */
  readonly arrivals: number[] = [];
  inbox: NewBox[] = [];
  control: StoredControl = { owed: false, stoppedAt: 0, failures: 0, calls: [] };
  /** The commands that have been given and not yet answered. */
  readonly pending = new Set<{ readonly kind: CommandKind }>();
  /** Counts the claims, so it names the present ownership. */
  ownership = 0;
  /** The ownerships that ended with no chance to store what they held. */
  readonly cutOff = new Set<number>();

  constructor(world: Run, id: string) {
    this.world = world;
    this.id = id;
  }

  require(holds: unknown, rule: Rule, problem: string): void {
    if (!holds) this.world.fail(rule, `In conversation ${this.id}: ${problem}`);
  }

  isPending(...kinds: CommandKind[]): boolean {
    return [...this.pending].some(({ kind }) => kinds.includes(kind));
  }

  get stored(): NewBox[] {
    return [...this.history, ...this.inbox];
  }
}
