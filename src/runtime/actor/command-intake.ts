import { MeanwhileError } from '../../base/errors.js';
import type { Command, Reply } from '../../domain/commands.js';
import { isFullRead, readCommand } from '../../store/posted.js';
import type { Lease } from '../../store/store.js';
import type { StepOptions } from '../journal/steps.js';
import type { CommandTarget } from './command-target.js';
import { applyCommand } from './commands.js';
import { awaitsTools } from './decide.js';

/** What the intake needs of its actor. The actor stays loaded while a `step` or an `untilTools` is under way. */
export interface IntakeHost {
  step<T>(work: () => T | Promise<T>, options?: StepOptions): Promise<T>;
  /** Resolves once the agent's `tools` function has answered, or has been given long enough. */
  untilTools(): Promise<void>;
  isClosing(): boolean;
}

/** Takes an owner's commands in their order: those that are posted in the store, and those that come straight to it. */
export class CommandIntake {
  readonly #lease: Lease;
  readonly #target: CommandTarget;
  readonly #host: IntakeHost;
  #collecting: Promise<void> | undefined;
  /** The commands that have come through `apply`, and are not stored yet. */
  #unposted = 0;
  /** The posted commands that are put off for a `tools` function, by ticket. `answered` resolves once each has its reply. */
  readonly #putOff = new Map<string, { isOver: boolean; readonly answered: Promise<void> }>();

  constructor(lease: Lease, target: CommandTarget, host: IntakeHost) {
    this.#lease = lease;
    this.#target = target;
    this.#host = host;
  }

  /** Resolves once each command that is put off just now has its reply. */
  get putOffAnswered(): Promise<unknown> {
    return Promise.all([...this.#putOff.values()].map(({ answered }) => answered));
  }

  /** Takes a command that has not been posted, after those that have. */
  apply(command: Command): Promise<boolean> {
    return awaitsTools(this.#target, command)
      ? this.#host.untilTools().then(() => this.#apply(command))
      : this.#apply(command);
  }

  /** Applies the posted commands. The reply to each is stored together with its effect. */
  collect(): Promise<void> {
    const { journal } = this.#target;
    const applyPosted = async () => {
      this.#collecting = undefined;
      // A closing actor leaves them to the next owner, unless a later command would then overtake them.
      const posted = this.#host.isClosing() && this.#unposted === 0 ? [] : await this.#lease.commands();
      for (const { ticket, command: text } of posted) {
        const command = journal.hasReply(ticket) ? undefined : readCommand(text);
        if (command && !this.#putsOff(ticket, command))
          journal.addReply(ticket, JSON.stringify(await this.#reply(command)));
      }
      // Another read would give the same commands if all of them are put off.
      return isFullRead(posted) && posted.some(({ ticket }) => journal.hasReply(ticket));
    };
    this.#collecting ??= this.#host.step(applyPosted).then((more) => (more ? this.collect() : undefined));
    return this.#collecting;
  }

  #apply(command: Command): Promise<boolean> {
    // It rejects only if the journal is broken, and then so does the command.
    this.collect().catch(() => undefined);
    const applyIfOwner = () => {
      // A command that changes nothing makes no write, so nothing else would find that the conversation is deleted.
      this.#lease.lost.throwIfAborted();
      return applyCommand(this.#target, command);
    };
    this.#unposted += 1;
    return this.#host.step(applyIfOwner, { failFast: true }).finally(() => {
      this.#unposted -= 1;
    });
  }

  /** A command that waits for a `tools` function lets later ones pass, so that a function which hangs holds up no `stop`. */
  #putsOff(ticket: string, command: Command): boolean {
    if (!awaitsTools(this.#target, command)) return false;
    const known = this.#putOff.get(ticket);
    if (known) return !known.isOver;
    const answer = async () => {
      await this.#host.untilTools();
      wait.isOver = true;
      // It rejects only once the actor is closing, and the next owner then takes the command.
      await this.collect().catch(() => undefined);
      this.#putOff.delete(ticket);
    };
    const wait = { isOver: false, answered: answer() };
    this.#putOff.set(ticket, wait);
    return true;
  }

  async #reply(command: Command): Promise<Reply> {
    try {
      return { done: await applyCommand(this.#target, command) };
    } catch (error) {
      if (!(error instanceof MeanwhileError) || error.code === 'store_failed') throw error;
      const { code, message } = error;
      const conversation = this.#lease.description.id;
      // A worker or a sender of messages does not wait for the reply, so the log may be the only place that tells.
      if (code === 'unknown_command') this.#target.env.logger?.warn({ conversation, code }, 'command refused');
      return { code, message };
    }
  }
}
