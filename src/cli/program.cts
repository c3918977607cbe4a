import commander = require('commander');

// Each command loads its code only when it runs, which keeps `--help` instant.

const { version } = require('../../package.json') as { version: string };

function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function wholeNumber(value: string): number {
  if (!/^\d{1,15}$/.test(value)) throw new commander.InvalidArgumentError('Expected a whole number.');
  return Number(value);
}

/** For every command that reads or writes conversations. */
function withStoreFlags(command: commander.Command): commander.Command {
  return command
    .option('--data <dir>', "the data folder (default: $MEANWHILE_DATA, or the platform's usual one)")
    .option('--store <url>', 'a postgres:// URL, to use in place of the data folder (default: $MEANWHILE_STORE)');
}

function withModelFlags(command: commander.Command): commander.Command {
  return command
    .option('-m, --model <name>', 'the model (default: your Codex setting)')
    .option('--effort <level>', 'the reasoning effort, such as low or high');
}

/** For every command that runs turns. */
function withAgentFlags(command: commander.Command): commander.Command {
  withStoreFlags(command)
    .option('--tools <file>', 'an ES module whose default export is an array of tools (repeatable)', repeated)
    .option('--workspace <dir>', 'add the shell, file and timer tools, confined to this folder')
    .option('--mcp <file>', 'a JSON file with "mcpServers", whose tools are added (repeatable)', repeated);
  return withModelFlags(command).option('--instructions <text>', 'instructions for the model');
}

const program = new commander.Command('meanwhile')
  .description('Conversations on Codex whose tools run in the background.')
  .version(version)
  .showHelpAfterError('Add --help to see how it is used.')
  .exitOverride();

withAgentFlags(
  program
    .command('chat')
    .summary('talk to an agent that works in the current folder')
    .description('Talk to an agent that works in the current folder, and keep talking while its tools run.')
    .argument('[prompt]', 'a first message')
    .option('-c, --conversation <id>', 'the conversation to create or continue (default: a new one)')
    .addOption(
      new commander.Option('--continue', 'continue the conversation that changed last').conflicts('conversation'),
    )
    .option('--attach <file>', 'an image or text file for the first message (repeatable)', repeated),
)
  .option('--no-workspace', 'leave out the standard tools, which otherwise work in the current folder')
  .action(async (prompt, flags) => (await import('./chat/chat.js')).chat(prompt, flags));

withAgentFlags(
  program
    .command('run')
    .summary('send a prompt, and wait until the model and its tools are done')
    .description(
      'Send a prompt, stream the reply to stdout, show tools on stderr, and exit when nothing is left to do. ' +
        'With no prompt it reads piped input. With none of that either, it resumes the conversation.',
    )
    .argument('[prompt]', 'the message')
    .option('-c, --conversation <id>', 'the conversation to create or continue (default: a new one)')
    .option('--attach <file>', 'an image or text file to send along (repeatable)', repeated)
    .option('--retry', 'leave a stall without sending anything')
    .option('--json', 'print one event per line'),
)
  .addHelpText(
    'after',
    `
Exit code: 0 when settled, 1 on a stall or an error, 2 on wrong usage.

Examples:
  meanwhile run "Build the docs." --tools ./tools.js --conversation docs
  git diff | meanwhile run --conversation review
  meanwhile run --tools ./tools.js --conversation docs    # resume after a crash`,
  )
  .action(async (prompt, flags) => (await import('./run/run.js')).run(prompt, flags));

withAgentFlags(
  program
    .command('serve')
    .summary('serve the web page and the HTTP API')
    .description('Serve the web page and the HTTP API, and resume every conversation that has work left.')
    .option('-p, --port <number>', 'the port, or 0 for any free one', wholeNumber, 6326)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--allow-host <name>', "a host name to answer to, such as a proxy's (repeatable)", repeated)
    .option(
      '--capacity <count>',
      'with --store, the most conversations that this node owns (default: 500)',
      wholeNumber,
    ),
)
  .addHelpText(
    'after',
    `
Clients need the token in $MEANWHILE_TOKEN. If that is unset, a new one is made and printed as part of the URL.
Whoever has the token can do all that the tools can.`,
  )
  .action(async (flags) => (await import('./commands/serve.js')).serve(flags));

program
  .command('worker')
  .description('run the tools marked remote, for the servers that share a PostgreSQL database')
  .requiredOption('--tools <file>', 'an ES module whose default export is an array of tools (repeatable)', repeated)
  .option('--store <url>', 'the postgres:// URL (default: $MEANWHILE_STORE)')
  .option('--concurrency <count>', 'how many calls run at once (default: 8)', wholeNumber)
  .option('--drain <seconds>', 'how long running calls may go on after SIGTERM', wholeNumber, 0)
  .action(async (flags) => (await import('./commands/worker.js')).work(flags));

withStoreFlags(program.command('list').description('list conversations, most recently changed first'))
  .option('--json', 'print one conversation per line')
  .action(async (flags) => (await import('./commands/conversations.js')).list(flags));

withStoreFlags(program.command('export').description("print a conversation's history, one box per line"))
  .argument('<id>', 'the conversation')
  .action(async (id, flags) => (await import('./commands/conversations.js')).exportHistory(id, flags));

withStoreFlags(program.command('import').description('make a conversation from what export printed'))
  .argument('<id>', 'the ID to give it')
  .argument('[file]', 'the export (default: piped input)')
  .action(async (id, file, flags) => (await import('./commands/conversations.js')).importHistory(id, file, flags));

withStoreFlags(program.command('fork').description('copy a conversation; its open calls are closed, not run'))
  .argument('<id>', 'the conversation')
  .argument('<new-id>', 'the ID of the copy')
  .option('--at <box>', 'the last box to copy (default: all)', wholeNumber)
  .action(async (id, newId, flags) => (await import('./commands/conversations.js')).fork(id, newId, flags));

withStoreFlags(program.command('delete').description('erase a conversation for good'))
  .argument('<id>', 'the conversation')
  .action(async (id, flags) => (await import('./commands/conversations.js')).erase(id, flags));

program
  .command('login')
  .description("sign in, with Codex's own login")
  .argument('[args...]', 'passed on to `codex login`, such as --device-auth, --with-api-key or status')
  .allowUnknownOption()
  .action(async (args) => (await import('./commands/login.js')).login(args));

withModelFlags(
  withStoreFlags(program.command('doctor').description('check Codex, the login and the store')).option(
    '--live',
    'also score your model on a few small tasks, which spends model requests',
  ),
).action(async (flags) => (await import('./commands/doctor.js')).doctor(flags));

export = program;
