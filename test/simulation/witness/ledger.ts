import type { Host } from '../base/host.js';
import type { Profile } from '../base/profile.js';
import type { Rule } from '../base/rules.js';
import type { Run } from '../base/run.js';
import type { ChatBox, NewBox } from '../base/seam.js';
import { EMPTY_CONTROL, type StoredControl } from '../base/stored-control.js';

export type CommandKind = 'open' | keyof Profile['commands'];

export interface Command {
  readonly kind: CommandKind;
  /** Where it was given. A posted command has a ticket in place of that, and outlives every host. */
  readonly host?: Host;
  readonly ticket?: string;
  /** For a posted command: its text. */
  readonly json?: string;
  /** For an ask: its message. */
  readonly text?: string;
  /** For a stop or a cancel that found the conversation unloaded: the calls that it ends. */
  readonly forestalls?: readonly string[];
}

/** The facts about one conversation that all its checks share. */
export class Ledger {
  readonly world: Run;
  readonly id: string;
  /** Its ID or, as a child's ID is random, a name that is the same in every run of the seed. */
  readonly name: string;
  /** Its owner may not know yet, so from then on only the promises about incarnations are checked. */
  deleted = false;
  /** What its keyed messages open with. A full import has its source's keys, and so its source's messages. */
  keyStem: string;
  readonly history: ChatBox[] = [];
  /** When each box of history arrived. */
  readonly arrivals: number[] = [];
  /** The time of the write before the one that is being checked. */
  writtenAt = 0;
  inbox: NewBox[] = [];
  control: StoredControl = EMPTY_CONTROL;
  /** The messages that were stored before the latest write. */
  readonly storedMessages = new Set<string>();
  /** The commands that have been given and not yet answered. */
  readonly pending = new Set<Command>();
  /** In a child, the commands that its parent's record says are on their way. */
  fromParent: CommandKind[] = [];
  /** The text with which the model last ended a turn. */
  closingText: string | undefined;
  /** Counts the claims, so it names the present ownership. */
  ownership = 0;
  /** That of the present ownership. */
  host: Host | undefined;
  /** The ownerships that ended with no chance to store what they held. */
  readonly cutOff = new Set<number>();
  /** The ownerships that were told to close during a thaw. No tool starts in a thaw, so their calls can be aborted first. */
  readonly closedInThaw = new Set<number>();

  constructor(world: Run, id: string, name: string) {
    this.name = name;
    this.keyStem = name;
    this.world = world;
    this.id = id;
  }

  require(holds: unknown, rule: Rule, problem: string): void {
    if (!holds && (!this.deleted || rule === 'incarnation'))
      this.world.fail(rule, `In conversation ${this.name}: ${problem}`);
  }

  /** An `ask` also counts as a `send`, until its message is stored. */
  isPending(...kinds: CommandKind[]): boolean {
    for (const { kind, text } of this.pending) {
      if (kinds.includes(kind)) return true;
      if (text && kinds.includes('send') && !this.storedMessages.has(text)) return true;
    }
    return this.fromParent.some((kind) => kinds.includes(kind));
  }

  /** Whether a command that holds all of these texts has been posted, and has no reply yet. */
  hasPosted(...texts: string[]): boolean {
    return [...this.pending].some(({ json }) => json && texts.every((text) => json.includes(text)));
  }

  get stored(): NewBox[] {
    return [...this.history, ...this.inbox];
  }
}
