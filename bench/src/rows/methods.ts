/** How each row is measured, where its title does not say all. A run and `--show` print these. */
export const METHODS: Readonly<Record<string, string>> = {
  'script-even': 'Every contender gets the same script, for the graph of the row `even`.',
  'script-diagonal': 'Every contender gets the same script, for the graph of the row `diagonal`.',
  'script-quick': 'Every contender gets the same script, for the graph of the row `quick`.',
  'script-mix': 'Every contender gets the same scripts, for the graphs of the row `mix`.',
  steps: 'One script makes the calls. `strace` counts the syncs in a run of its own.',
  invoices: 'There are three runs against a mock ERP. The model must first search for the tools that it needs.',
  'long-call': 'There is one run. Code mode runs with a yield of an hour, and also with its default yield.',
  kill: 'The process is killed after half of the calls. The ERP counts each finished call that comes again.',
  sizes: 'The figures are the input of single requests.',
  diagonal: 'The nth call of the nth chain takes 5 s, and the other calls take 0.5 s.',
  mix:
    'The graphs are seeded. Each has 4 to 12 calls, of 10 ms to 10 s on a log scale. The wait `any` can lose, because a ' +
    'result that comes while the model writes has to wait for that response. So the worst graph here is no bound.',
  question: 'The message is sent 1 s into the call. The time runs until a model request holds the message.',
  turn:
    'Each contender gets 40 messages. Codex reads the CA certificates for each request, and "one certificate" takes that ' +
    'cost from both sides. `@openai/agents` leads because it needs no Codex and stores nothing.',
  crowd:
    'The conversations are new, and the calls of each form a chain. The target has two samples, and the other figures ' +
    'have one. "One certificate" means the same as in the row `turn`.',
  history: 'The history has a late checkpoint, and is reopened in a new process. The plain read is one `SELECT`.',
  page:
    'Each history is opened nine times in a new headless Chromium profile, until rows show. The other figures are from one ' +
    "run on the large history. CPU time is that of the page's main thread.",
  pdf:
    'PDFs of 20, 200 and 2,000 pages, with 40 lines on each, are attached three times. The time runs until `send` resolves, ' +
    'and includes the start of the reading process. Other conversations then take turns while the largest is read again.',
  startup: 'There are 31 runs.',
  attach:
    'A chat starts 31 times in a pseudo-terminal. The time runs until it has drawn two messages, a reply and a running job.',
  command: "There are ten each of `stop` and `cancel`. The time runs until the tool's signal aborts in the owner.",
  snapshots:
    'A repository has 50,000 files of 2 KB. Fifteen times, one file gains a line, and a snapshot and `git status` are timed. ' +
    'A command takes two snapshots. The same files without `git init` are the folder that is no repository. Another folder ' +
    'has 30 files of 10 MiB and one of 10 GiB.',
  cluster: 'There is one run. The node is killed with a call open in each of its 500 conversations.',
  deploys:
    '50 conversations make the calls on a real `serve`, and no tool is `rerun`. Each server and worker is replaced again ' +
    'and again: its successor starts, and then it gets SIGTERM.',
  'growth-serial': 'There are three small scripts and a large one. Each is replayed in a second process.',
  'growth-parallel': 'There are three small scripts and a large one. Each is replayed in a second process.',
  waiting: 'A process starts on the store. On SQLite each script is then approved, replayed and left waiting again.',
  approvals: "The calls are approved one by one. Written is all that the process writes, or PostgreSQL's log.",
  deferred: 'The calls are resolved in a scattered order.',
  queue: 'The messages are sent one by one. CPU time is that of our process, until they are answered.',
  images: 'The conversation is reopened with no turn. A turn would read the images that the model is to see.',
  heap:
    'The conversations are killed with a call running in each. Their results have 10 MB each, or 15 KB where they are ' +
    "short. On PostgreSQL the clock starts once the killed node's leases have ended.",
  'activity-delay': 'There are 20 calls. The time runs from just before the write.',
  'activity-writers':
    'Each commit holds one item. On PostgreSQL a trigger holds one commit in a hundred back for 0.3 s, so that later ' +
    'commits overtake it.',
  'activity-page':
    "The tenant's 1,000 items are spread among those of the others. Its second page of 100 is timed 41 times.",
  usage: 'The sum is timed 41 times.',
  schedules:
    'A new process opens a store in which no schedule is due, sets one again and calls `resumeAll`. In the second part, ' +
    'the node is killed after its 30th firing. Each message must be stored and answered exactly once.',
  list:
    '41 pages of 20 are timed with no filter, and with 11 filters of agent, state, context, parent and words: common, rare ' +
    "and absent. The stores hold copies of real conversations, and PostgreSQL's is vacuumed.",
  parked:
    'There are seven starts at each size. Each conversation that falls due must get exactly one result, one model request ' +
    'and one answer.',
};
