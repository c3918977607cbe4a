import { type Command, InvalidArgumentError } from 'commander';

export interface StoreFlags {
  readonly data?: string;
  readonly store?: string;
  readonly capacity?: number;
}

export interface AgentFlags extends StoreFlags {
  readonly tools?: readonly string[];
  readonly workspace?: string;
  readonly mcp?: readonly string[];
  readonly model?: string;
  readonly effort?: string;
  readonly instructions?: string;
}

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(value: string): number {
  if (!/^\d{1,15}$/.test(value)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(value);
}

/** For every command that reads or writes conversations. */
export function withStoreFlags(command: Command): Command {
  return command
    .option('--data <dir>', "the data folder (default: $MEANWHILE_DATA, or the platform's usual one)")
    .option('--store <url>', 'a postgres:// URL, to use in place of the data folder (default: $MEANWHILE_STORE)');
}

/** For every command that runs turns. */
export function withAgentFlags(command: Command): Command {
  return withStoreFlags(command)
    .option('--tools <file>', 'an ES module whose default export is an array of tools (repeatable)', repeated)
    .option('--workspace <dir>', 'add the shell, file and timer tools, confined to this folder')
    .option('--mcp <file>', 'a JSON file with "mcpServers", whose tools are added (repeatable)', repeated)
    .option('-m, --model <name>', 'the model (default: your Codex setting)')
    .option('--effort <level>', 'the reasoning effort, such as low or high')
    .option('--instructions <text>', 'instructions for the model');
}
