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

function positiveNumber(value: string): number {
  if (wholeNumber(value) === 0) throw new commander.InvalidArgumentError('Expected a number above 0.');
  return Number(value);
}

function jsonObject(value: string): object {
  const expected = `Expected a JSON object, such as '{"tenant":"acme"}'.`;
  let parsed: unknown;
  let isRounded = false;
  try {
    parsed = JSON.parse(value, (_name, field: unknown) => {
      isRounded ||= typeof field === 'number' && Math.abs(field) > Number.MAX_SAFE_INTEGER;
      return field;
    });
  } catch {
    throw new commander.InvalidArgumentError(expected);
  }
  if (isRounded) throw new commander.InvalidArgumentError('A number that large would be rounded. Put it in quotes.');
  if (typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed)) return parsed;
  throw new commander.InvalidArgumentError(expected);
}

const TOOLS_HELP = 'an ES module whose default export is an array of tools and agents (repeatable)';
const DRAIN_HELP = 'how long running calls may go on after a signal; a second signal aborts them (default: 20)';
const BUDGET_HELP = 'the most tokens that the conversation and its sub-agents may use in all';
const STATES = ['running', 'waiting', 'quiet', 'stalled', 'needsApproval', 'needsAnswer'];
/** Importing the list would slow `--help`, so the compiler holds this copy to it. */
const ACTIVITY_TYPES: typeof import('../interface/activity.js', { with: {
  'resolution-mode': 'import',
}}).ACTIVITY_TYPES = ['approval', 'question', 'stalled', 'settled', 'skipped'];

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

/** What the agent may do. */
function withPermissionFlags(command: commander.Command): commander.Command {
  return (
    command
      .option('--allow <rule>', 'allow commands without asking; see "rules --help" (repeatable)', repeated)
      .option('--readable <path>', 'let commands read this part of your home (repeatable)', repeated)
      .option('--approve-changes', 'ask before a file tool or a command changes a file')
      .option('--search', 'let the model search the web')
      .option('--no-scripts', 'do not let the model call its tools from scripts')
      // Commander would make it `true`, which would pass for a flag that was given.
      .setOptionValueWithSource('scripts', undefined, 'default')
  );
}

/** For every command that loads a conversation, and so needs its agent. */
function withToolFlags(command: commander.Command): commander.Command {
  return withPermissionFlags(withStoreFlags(command))
    .option('--tools <file>', TOOLS_HELP, repeated)
    .option(
      '--workspace <dir>',
      "add the standard tools for this folder, the project's rules, skills and MCP servers, and a sub-agent",
    )
    .option('--mcp <file>', 'a JSON file with "mcpServers", whose tools are added (repeatable)', repeated)
    .option('--instructions <text>', 'instructions for the model');
}

/** For every command that runs turns. */
function withAgentFlags(command: commander.Command): commander.Command {
  return withModelFlags(withToolFlags(command));
}

/** For every command that can make a conversation. */
function withOriginFlags(command: commander.Command): commander.Command {
  return command
    .option('--agent <name>', 'the agent of a new conversation')
    .option('--context <json>', 'the context of a new conversation, as a JSON object', jsonObject)
    .option('--title <text>', 'the title of a new conversation')
    .option(
      '--time-zone <name>',
      "the time zone of a new conversation, such as Europe/Berlin (default: this machine's)",
    );
}

function withConversationFlags(command: commander.Command): commander.Command {
  return withOriginFlags(withAgentFlags(command)).option('--budget <tokens>', BUDGET_HELP, positiveNumber);
}

/** A server has its own store and agents. */
const LOCAL_FLAGS = withToolFlags(new commander.Command()).options.map((option) => option.attributeName());

const program = new commander.Command('meanwhile')
  .description('Conversations on Codex whose tools run in the background.')
  .version(version)
  .showHelpAfterError('Add --help to see how it is used.')
  .addHelpText('afterAll', ({ command }) => (require('./help.cjs') as Record<string, string>)[command.name()] ?? '')
  .exitOverride()
  .hook('preAction', async (_program, command) => {
    // A chat leaves this to other commands, because its first screen would wait for SQLite to load.
    if (command.name() === 'chat' || !command.options.some(({ long }) => long === '--data')) return;
    (await import('./detached/lock.js')).clearKilledHosts(command.opts());
  });

withConversationFlags(
  program
    .command('chat')
    .summary('talk to an agent that works in the current folder')
    .description('Talk to an agent that works in the current folder, and keep talking while its tools run.')
    .argument('[prompt]', 'a first message')
    .option('-c, --conversation <id>', 'the conversation to create or continue (default: a new one)')
    .addOption(
      new commander.Option('--continue', "continue this project's last conversation").conflicts('conversation'),
    )
    .option('--attach <file>', 'an image, PDF or text file for the first message (repeatable)', repeated),
)
  .option('--no-workspace', 'leave out the standard tools, which otherwise work in the current folder')
  .addOption(
    new commander.Option('--server <url>', 'talk to a server, with the token in $MEANWHILE_TOKEN').conflicts(
      LOCAL_FLAGS,
    ),
  )
  .action(async (prompt, flags) => (await import('./chat/chat.js')).chat(prompt, flags));

withConversationFlags(
  program
    .command('run')
    .summary('send a prompt, and wait until the model and its tools are done')
    .description(
      'Send a prompt, stream the reply to stdout, show tools on stderr, and exit when nothing is left to do. ' +
        'With no prompt it reads piped input. With none of that either, it joins or resumes the conversation.',
    )
    .argument('[prompt]', 'the message')
    .option('-c, --conversation <id>', 'the conversation to create or continue (default: a new one)')
    .option('--attach <file>', 'an image, PDF or text file to send along (repeatable)', repeated)
    .option('--retry', 'try again after a stall, without sending a message')
    .option('--json', 'print one event per line')
    .addOption(
      new commander.Option('--background', "print the conversation's ID and exit; the work goes on").conflicts('json'),
    ),
).action(async (prompt, flags) => (await import('./run/run.js')).run(prompt, flags));

withAgentFlags(
  program
    .command('serve')
    .summary('serve the web page and the HTTP API')
    .description('Serve the web page and the HTTP API, and resume every conversation that has work left.')
    .option('--agent <name>', 'serve only this agent and its sub-agents (default: all)')
    .option('-p, --port <number>', 'the port, or 0 for any free one', wholeNumber, 6326)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--allow-host <name>', "a host name to answer to, such as a proxy's (repeatable)", repeated)
    .option('--notify <url>', 'post each activity item to this address, signed (repeatable)', repeated)
    .option('--new-token', 'replace the kept token, which signs every page out')
    .option('--drain <seconds>', DRAIN_HELP, wholeNumber)
    .option(
      '--capacity <count>',
      'with --store, the most conversations that this node owns (default: 500)',
      wholeNumber,
    ),
).action(async (flags) => (await import('./commands/serve.js')).serve(flags));

withPermissionFlags(withModelFlags(withStoreFlags(program.command('acp'))))
  .description("act as an editor's agent, over the Agent Client Protocol on stdio")
  .option('--tools <file>', TOOLS_HELP, repeated)
  .option('--no-workspace', "leave out the standard tools, which otherwise work in each session's folder")
  .option('--mcp <file>', 'a JSON file with "mcpServers", whose tools are added (repeatable)', repeated)
  .option('--instructions <text>', 'instructions for the model')
  .option('--agent <name>', 'the agent of new sessions')
  .option('--context <json>', 'the context of new sessions, as a JSON object', jsonObject)
  .option('--budget <tokens>', BUDGET_HELP, positiveNumber)
  .option('--login', 'sign in and exit; an editor adds this when it needs to')
  .action(async (flags) => (await import('./commands/acp.js')).acp(flags, version));

program
  .command('worker')
  .description('run the tools marked remote, for the servers that share a PostgreSQL database')
  .requiredOption('--tools <file>', TOOLS_HELP, repeated)
  .option('--agent <name>', 'run only the tools of this agent and its sub-agents (default: all)')
  .option('--store <url>', 'the postgres:// URL (default: $MEANWHILE_STORE)')
  .option('--concurrency <count>', 'how many calls run at once (default: 8)', wholeNumber)
  .option('--drain <seconds>', DRAIN_HELP, wholeNumber)
  .action(async (flags) => (await import('./commands/worker.js')).work(flags));

withStoreFlags(program.command('list').description('list conversations, most recently changed first'))
  .option('--agent <name>', "only this agent's conversations")
  .addOption(new commander.Option('--state <state>', 'only conversations in this state').choices(STATES))
  .option('--context <json>', 'only conversations whose context has these fields', jsonObject)
  .option('--parent <id>', "only the conversations of this conversation's sub-agents")
  .option('-q, --query <words>', 'only conversations with all these words in their title or messages')
  .option('--limit <count>', 'the most conversations to list (default: all)', positiveNumber)
  .option('--json', 'print one conversation per line')
  .action(async (flags) => (await import('./commands/conversations.js')).list(flags));

withStoreFlags(program.command('activity'))
  .description('list the approvals, questions, stalls, answers and skipped firings of the last 30 days')
  .option('--after <cursor>', 'start after this item, or with "now" after the latest (default: the oldest)')
  .option('--context <json>', 'only items whose context has these fields', jsonObject)
  .addOption(new commander.Option('--type <types...>', 'only items of these types').choices(ACTIVITY_TYPES))
  .option('-f, --follow', 'keep running, and print each new item')
  .option('--json', 'print one item per line, with its cursor')
  .action(async (flags) => (await import('./commands/activity.js')).activity(flags));

withToolFlags(
  program
    .command('update')
    .description("change a conversation's title, context, time zone, model, effort or budget")
    .argument('<id>', 'the conversation')
    .option('--title <text>', 'the new title')
    .option('--context <json>', 'a JSON object that replaces the whole context', jsonObject)
    .option('--time-zone <name>', 'the time zone in which the model reads times, such as Europe/Berlin')
    .option('--no-time-zone', 'return to the time zone of the machine that runs it')
    .option('-m, --model <name>', "the model, in place of the agent's")
    .option('--no-model', "return to the agent's model")
    .option('--effort <level>', "the reasoning effort, in place of the agent's")
    .option('--no-effort', "return to the agent's effort")
    .option('--budget <tokens>', BUDGET_HELP, positiveNumber)
    .option('--no-budget', "return to the agent's budget"),
).action(async (id, flags) => (await import('./commands/update.js')).update(id, flags));

withAgentFlags(
  program
    .command('resolve')
    .summary('give a deferred call its result, and let the model go on')
    .description(
      'Give a deferred call its result, and run the conversation until it is done or only waits again. ' +
        'Give it the same --tools and other flags as run.',
    )
    .usage('[options] <id> <call> [text]\n       meanwhile resolve [options] --key <key> [text]')
    .argument('[id]', 'the conversation')
    .argument('[call]', "the call's number or ID")
    .argument('[text]', 'the result (default: piped input)')
    .option('--key <key>', 'in place of id and call: the key that the tool gave to defer, or its token')
    .option('--error', 'the call failed, and the text says why'),
).action(async (_id, _call, _text, flags, { args }) => (await import('./run/resolve.js')).resolve(args, flags));

/** A command with which a person responds to one call. */
function responding(name: string, summary: string) {
  const rest =
    'Then run the conversation until it is done or only waits again. Give it the same --tools and other flags as run.';
  const command = program.command(name).summary(summary);
  return command
    .description(`${summary.charAt(0).toUpperCase()}${summary.slice(1)}. ${rest}`)
    .argument('<id>', 'the conversation')
    .argument('<call>', "the call's number or ID");
}

const FOR_ALL = "also decide the other calls that this call's script makes to the same tool";

withAgentFlags(
  responding('answer', 'answer the question of a call')
    .argument('[text]', "the answer, a choice's number, or a form's fields as JSON (default: piped input)")
    .option('--decline', 'give no answer; the text says why'),
).action(async (id, call, text, flags) => (await import('./run/respond.js')).answer(id, call, text, flags));

withAgentFlags(
  responding('approve', 'let a call run')
    .option('--input <json>', 'the whole input to run the call with, in place of its own')
    .option('--reason <text>', 'a reason, which the model is told')
    .option('--all', FOR_ALL),
).action(async (id, call, flags) => (await import('./run/respond.js')).decide(id, call, true, flags));

withAgentFlags(
  responding('deny', 'refuse a call')
    .option('--reason <text>', 'a reason, which the model is told')
    .option('--all', FOR_ALL),
).action(async (id, call, flags) => (await import('./run/respond.js')).decide(id, call, false, flags));

withStoreFlags(program.command('usage').description('add up the tokens used, by model, also by deleted conversations'))
  .option('--context <json>', 'only what was used under a context with these fields', jsonObject)
  .addOption(new commander.Option('--month <month>', 'one calendar month, such as 2031-05').conflicts(['from', 'to']))
  .option('--from <day>', 'the first day that counts, such as 2031-05-01, or an ISO time with its offset')
  .option('--to <day>', 'the first day or time that does not count')
  .option('--time-zone <name>', 'the zone in which days start, such as Europe/Berlin (default: UTC)')
  .option('--json', 'print one JSON object')
  .action(async (flags) => (await import('./commands/usage.js')).usage(flags));

withStoreFlags(program.command('stop').description("end a conversation's turn and all its calls, wherever it runs"))
  .argument('<id>', 'the conversation')
  .action(async (id, flags) => (await import('./commands/stop.js')).stop(id, flags));

withStoreFlags(
  program.command('export').description("print a conversation and its sub-agents' conversations, for import"),
)
  .argument('<id>', 'the conversation')
  .option('--full', 'keep times, usage, the agent, the settings, instructions, keys and sub-agents (the default)')
  .option('--no-full', "print only the conversation's own boxes, one per line")
  .action(async (id, flags) => (await import('./commands/conversations.js')).exportHistory(id, flags));

withStoreFlags(program.command('instructions').description('print the instructions and tools that the model was given'))
  .argument('<id>', 'the conversation')
  .option('--at <box>', 'print the instructions that held at this box (default: the latest)', positiveNumber)
  .option('--json', 'print JSON, with the boxes for which the instructions held')
  .action(async (id, flags) => (await import('./commands/instructions.js')).instructions(id, flags));

withOriginFlags(withStoreFlags(program.command('import').description('make a conversation from what export printed')))
  .argument('<id>', 'the ID of the new conversation')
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

withStoreFlags(program.command('schedule'))
  .summary('send an agent a message at set times')
  .description(
    'Create or replace a schedule. Each firing starts a new conversation, or sends to --conversation. ' +
      "It fires while `meanwhile serve` runs its agent, or while its conversation's background host does.",
  )
  .argument('<id>', 'a name for the schedule')
  .argument('[message]', 'what each firing sends (default: piped input)')
  .option('--cron <expression>', 'when the schedule repeats, such as "0 7 * * 1-5"')
  .option('--at <time>', 'when the schedule fires once, such as 2031-05-04T09:30')
  .option('-c, --conversation <id>', 'the conversation to send to, which is created if need be')
  .option(
    '--time-zone <name>',
    "the zone of those times, such as Europe/Berlin (default: the conversation's, or this machine's)",
  )
  .option('--agent <name>', "the agent of the schedule's conversations")
  .option('--context <json>', "the context of the schedule's conversations, as a JSON object", jsonObject)
  .option('--title <text>', "the title of the schedule's conversations")
  .option('--overlap', 'fire even while the last firing has open work')
  .option('--tools <file>', 'the ES module that has the agent (repeatable)', repeated)
  .action(async (id, message, flags) => (await import('./commands/schedules.js')).schedule(id, message, flags));

withStoreFlags(program.command('schedules').description('list schedules, with their last and next firing'))
  .option('--context <json>', 'only schedules whose context has these fields', jsonObject)
  .option('-c, --conversation <id>', 'only schedules that send to this conversation')
  .option('--json', 'print one schedule per line')
  .action(async (flags) => (await import('./commands/schedules.js')).listSchedules(flags));

withStoreFlags(program.command('unschedule').description('remove a schedule'))
  .argument('<id>', 'the schedule')
  .action(async (id, flags) => (await import('./commands/schedules.js')).unschedule(id, flags));

withStoreFlags(program.command('release-schedules').description('after a restore, let the held schedules fire again'))
  .argument('[ids...]', 'the schedules (default: all that are held)')
  .action(async (ids, flags) => (await import('./commands/schedules.js')).releaseSchedules(ids, flags));

withStoreFlags(program.command('backup').description("copy the data folder's database, also while it is in use"))
  .argument('<file>', 'the file to make')
  .action(async (file, flags) => (await import('./commands/backup.js')).backup(file, flags));

withStoreFlags(program.command('mark-restored'))
  .summary('after restoring PostgreSQL or a snapshot, hold the work that may have been done since')
  .description(
    'After you have restored PostgreSQL or a snapshot, and before you start any node: stall every unfinished ' +
      'conversation until it is retried, since its work may have gone on. A file from backup needs no such step.',
  )
  .action(async (flags) => (await import('./commands/backup.js')).markRestored(flags));

program
  .command('rules')
  .description('list, add or remove the commands that are always allowed in a project')
  .option('--workspace <dir>', 'a folder of the project (default: the current one)')
  .option('--add <rule>', 'add a rule, in one of the forms below (repeatable)', repeated)
  .option('--remove <rule>', 'remove a rule, so that its commands need approval again (repeatable)', repeated)
  .action(async (flags) => (await import('./commands/rules.js')).rules(flags));

program
  .command('login')
  .description("sign in, with Codex's own login")
  .argument('[args...]', 'passed on to `codex login`, such as --device-auth, --with-api-key or status')
  .allowUnknownOption()
  .action(async (args) => (await import('./commands/login.js')).login(args));

program
  .command('mcp-approve')
  .description("say whether the servers of a project's .mcp.json may start")
  .option('--workspace <dir>', 'a folder of the project (default: the current one)')
  .action(async (flags) => (await import('./run/mcp-offer.js')).mcpApprove(flags));

program
  .command('mcp-login')
  .description('sign in to an MCP server that uses OAuth')
  .argument('<server>', "the server's name in the file")
  .requiredOption('--mcp <file>', 'a JSON file with "mcpServers" (repeatable)', repeated)
  .option('--forget', 'delete the stored tokens instead')
  .action(async (name, flags) => (await import('./commands/mcp-login.js')).mcpLogin(name, flags));

withModelFlags(
  withStoreFlags(program.command('doctor').description('check Codex, the login, a local model and the store'))
    .option('--salvage <folder>', 'in place of the checks, copy all that is whole into a new data folder')
    .option('--live', 'also score your model on a few small tasks, which spends model requests'),
).action(async (flags) => (await import('./commands/doctor.js')).doctor(flags));

export = program;
