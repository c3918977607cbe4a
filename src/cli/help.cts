// What `--help` prints below the flags. The text is printed as it stands, so its lines fit a terminal of 80 columns.

/** For the commands that choose among the agents of `--tools`. */
const AGENTS = `Agents:
A module given to --tools can export tools and agents, or one agent. A new
conversation gets the agent that --agent names, or else the first agent. A
conversation that you continue keeps its own agent.

The flags make one more agent, "default", which has the tools that the modules
export. That agent comes first if there are such tools, or if there is no other
agent. A tool from --tools replaces a standard tool of the same name.

An agent from a module gets no standard tools, so the flags that would add
tools, rules or instructions are refused for that agent.`;

/** For `backup` and `mark-restored`. */
const RESTORED = `After a restore, each conversation with unfinished work stalls as "restored".
No tool, script or deadline of it runs. Messages and deferred results are
stored and wait, and its calls cannot be approved, denied or cancelled. Every
schedule is held, clients start again, and older activity cursors are refused.

Check what has happened since the backup, and then stop or retry each stalled
conversation, with "meanwhile stop ID" or "meanwhile run -c ID --retry". A retry
needs the conversation's agent, and does this with each open call:

- A call that had not started, awaited approval or was with a worker ends with
  an unknown outcome.
- A running call ends with an unknown outcome, unless its tool is rerun. Then
  it runs again with the same idempotency key.
- A deferred call stays open, with its token and its deadline.
- A sub-agent's call stays open, and the sub-agent is retried too.
- A script ends with an unknown outcome, as do its calls that are not deferred.`;

/** For `chat` and `run`. */
const CONVERSATIONS = `Conversations:
When you continue a conversation, --agent, --context, --title and --time-zone
must match what is stored. With an agent from a module, --model and --effort
are stored as the conversation's own settings. A larger --budget ends the stall
budget_exceeded.

Attachments:
An attachment is a PNG, JPEG, GIF or WebP image, a PDF or a text file. The
file's contents decide which. Of a PDF, only the text is stored and sent. Text
must be UTF-8, or UTF-16 with a byte order mark. An image that is cut short is
refused as damaged. If only an image's pixels cannot be decoded, the model
reads a note in its place.

Hosts:
"chat" and "run --background" run each conversation in a host, which is a
process apart from the terminal. Only your user can open the host's socket.
- A host has the flags and the environment of the command that started it.
  While the host runs, flags for other tools, rules or instructions are
  refused.
- A host exits when nobody is attached and no turn, running tool or deadline is
  left. An approval, a question or an outside result can wait without a host,
  unless its tool has set a deadline.
- After SIGTERM, a host gives running calls 20 s to finish. A second signal
  aborts the calls.
- The next host, or a plain "run", takes the last host's folder and flags,
  unless you give --workspace, --tools or --mcp. The environment is never
  stored.
- If a host is killed, "list" shows its conversation as paused, and the next
  "chat" or "run" recovers the conversation.
- A host of another version of Meanwhile is refused, but "stop" still works.`;

/** For the commands that respond to one call. */
const CALLS = `A call's number is shown by "chat" and "run". A number such as 9f2c/1 names a
sub-agent's call. The command prints the model's reply, and then the first
three requests that still wait. If another process has the conversation loaded,
your response goes to that process.`;

/** By the name of the command. */
const DETAILS: Readonly<Record<string, string>> = {
  meanwhile: `
Add --help to a command to see its flags and its details.

The exit code is 0 on success, 1 on an error and 2 on wrong usage. When a
signal ends "chat" or "run", the exit code is 128 plus the signal's number.

CODEX_HOME chooses the Codex home, and with it the login and the provider.`,

  chat: `
In the chat, /help lists the commands and keys.

--continue picks the last conversation of this project, or a later conversation
that has no project. With --server, the conversation has the server's tools.

${CONVERSATIONS}

${AGENTS}`,

  run: `
Exit code: 0 when settled, 1 on a stall or an error, 2 on wrong usage.

Examples:
  meanwhile run "Build the docs." --tools ./tools.js --conversation docs
  meanwhile run "Review it." --tools ./agents.js --agent lead --context '{"pr":7}'
  git diff | meanwhile run --conversation review
  meanwhile run --tools ./tools.js --conversation docs    # resume after a crash
  id=$(meanwhile run "Run the long tests." --workspace . --background)
  meanwhile run --conversation "$id"                      # wait for the answer

Signals:
Ctrl+C aborts the running tools at once, and SIGTERM gives them 20 s to finish.
Timers and other deferred calls go on waiting.

When a call needs you:
If stdin and stderr are both a terminal, "run" asks you about each approval,
each question and each prompt of an interactive command.
- Only "y" or "yes" approves a call. For a script's call, "all" or "none"
  decides all of that script's calls to the tool, including later calls.
- In an MCP server's form, Enter gives a field its default or skips an optional
  field. Commas separate several choices, and Ctrl+D declines the form.

With no terminal, "run" denies each call that needs approval and declines each
question. A command whose prompt the model leaves for 3 s is sent Ctrl+D, and
is cancelled if it asks again.

Joining a host:
While a conversation has a host, "run" only joins the host, and prints all that
has happened since the last message. A signal then ends "run" but not the work.
With no terminal, such a "run" denies nothing. It exits with 1 once only
approvals and questions are left, and says how to respond.

While a program other than a host runs the conversation, you can send a
message, but a workspace or rules of your own are refused with "busy".

Scripts:
Beneath a script, "run" prints the first 10 calls that succeed, the first 10
that fail and the first 20 that change files. The other calls are counted.
--json prints every box, but a status lists at most 20 of a script's approvals,
20 of its questions and 20 of its other calls.

${CONVERSATIONS}

${AGENTS}`,

  serve: `
Whoever has the token can read every conversation, approve any call and do all
that the tools can. The server speaks plain HTTP, so reach it from another
machine through an SSH tunnel or a proxy that adds TLS.

Clients send the token that is in $MEANWHILE_TOKEN, which is never printed or
passed on to tools. If that variable is unset, the first start makes a token,
keeps it in the data folder's file "token", and prints it in the URL.

--notify signs as Standard Webhooks, with the secret in
$MEANWHILE_NOTIFY_SECRET. The secret is whsec_ and 32 random bytes in base64.

The server takes over the work of any process that dies or closes, except for
conversations that "chat" or "run" made from their own flags. After SIGTERM or
SIGINT, the server lets running calls finish and exits with 0.

The server logs JSON lines on stderr. It disconnects a client that reads
nothing for one to two minutes, which does not affect the work.

${AGENTS}

A server has the agent "default" only when new conversations get that agent.
For an agent from a module, a server also refuses --model and --effort.`,

  acp: `
Sessions:
A session is a stored conversation with the same ID. The session's context has
its folder as "cwd", and the session loads only in that folder.
- A session gets the standard tools in its folder, the tools of --tools and
  --mcp, and the editor's MCP servers. Where --mcp and the editor both name a
  server, --mcp wins. A server that fails is left out, with a note.
- The editor's MCP servers can use stdio, streamable HTTP or SSE. If an SSE
  stream drops, the open calls fail with an unknown outcome, and the next call
  connects again.
- All sessions share one Codex process and one store. Each session has an agent
  of its own, named editor-ID. "chat", "run" and "serve" lack that agent, so
  they never resume a session with other tools.
- If --agent or the modules pick an agent from a module, the session has only
  that agent's tools. Any command with that module can continue the session.
- When stdin closes, running calls get 20 s to finish. Loading the session
  again resumes its work, and repeats its open approvals and questions. The
  request session/close stops the work for good.

Prompts:
A prompt can hold text, images, embedded files and links. A link reaches the
model as a path or a URL, and nothing is fetched. Audio is refused, and so is a
binary file that is not an image. A message over 32 MiB ends this command.

A prompt is answered when the model and all its calls are done, so a server or
a long timer keeps the prompt open. A second prompt is heard at once, and both
prompts end together with one of these:
  end_turn            The work has settled.
  cancelled           You have cancelled.
  max_tokens          The conversation has stalled with output_limit.
  max_turn_requests   The conversation has stalled with runaway.
  an error            It has another stall, whose code is in data.code.

With no login, the error is "Authentication required". The next prompt ends a
stall, except for "restored", which "meanwhile stop" ends.

Cancelling:
A cancel stops the model at once, and ends every call 3 s later. If a prompt
comes in those 3 s, the calls go on instead. A script or a sub-agent can still
start calls in that time. If this command is killed in that time, the cancel is
lost, and the session recovers as after any crash.

Calls:
- A call shows its last ten progress messages, its live output, its result and
  its diffs. Text past 50,000 characters loses its middle.
- A script is one tool call, with a line for each of ten calls and the diffs of
  its first 50 changes. A script's call is shown apart when it needs approval,
  or when it ends after the script.
- Dismissing a permission request denies the call. Of a sub-agent's calls, only
  those that need you are shown.
- A question is a form if the editor has forms, and dismissing the form
  declines the question. In any other editor the question is a message, and
  your next prompt is the answer. A request to open a web page is a URL
  elicitation if the editor has those.
- To answer an interactive command, use the form that appears, or send the
  message "/input N TEXT".

Only the protocol goes to stdout. What a tool writes to the console or to
process.stdout goes to stderr. A tool that starts a program must not let that
program inherit stdin or stdout.`,

  update: `
This command loads the conversation, so give it the same --tools and other
flags as "run". It refuses a conversation that is paused.`,

  resolve: `
Examples:
  meanwhile resolve pr-7 1 "All 212 tests passed." --tools agents.js
  tail ci.log | meanwhile resolve pr-7 2 --error --tools agents.js
  meanwhile resolve --key refund-81 "Paid." --tools agents.js

${CALLS}`,

  answer: `
Example:
  meanwhile answer ticket-81 1 "Savings" --tools agents.js

${CALLS}`,

  approve: `
Example:
  meanwhile approve ticket-81 2 --input '{"usd": 600}' --tools agents.js

${CALLS}`,

  deny: `
Example:
  meanwhile deny ticket-81 9f2c/1 --reason "Not today." --tools agents.js

${CALLS}`,

  stop: `
This command reaches a host, a chat, a "run" or a server that uses the same
store. If no process runs the conversation, this command has no tools, so it
cannot call a tool's onCancel. In that case, follow it with "meanwhile run
--conversation ID" and the same tools, which does call onCancel.`,

  export: `
An export is JSON Lines in UTF-8. A byte order mark, CRLF and blank lines make
no difference to an import. With --no-full, each line is one box. A full export
has these lines, with times in milliseconds since 1970:

  header        format "meanwhile.export", version 2, agent, createdAt,
                settings and usage. Where they are set, it also has
                usageByModel, forkedFrom, utcOffsets, imported, hookedBy, edits
                (the edited inputs of open calls) and children (their IDs).
  box           One box, and its time: "from" is when it arrived or was begun,
                and "to" is when it entered history.
  exchange      "through" is the last box of an exchange, and "stopped" says
                whether a stop ended it.
  instructions  The "text" that the model was told, from the box "fromBox" on.
  key           A message's key, digest and messageId. "after" is a box that
                came before the message.
  (children)    The full export of each child, in the order of the header.
  end           The counts of the conversation's own boxes, exchanges, keys and
                instructions.

An export of a damaged conversation has a Damaged Box in place of each box that
is lost. Damaged settings, usage, keys and queued input are left out.`,

  backup: `
The copy is as of one moment, and never overwrites a file. To restore it, copy
it into an empty data folder as meanwhile.db.

${RESTORED}`,

  'mark-restored': `
Stop every server and worker before you restore, and run this command before
you start them again.

${RESTORED}`,

  import: `
The export can have either form that "export" prints. Its open calls get an
error result, and are not run.`,

  delete: `
This command refuses a conversation with a job that only its tool's onCancel
can end.

The conversation's undo snapshots and sandbox files are in the data folder of
the machine that ran its tools. With --store, run this command on that machine,
and set MEANWHILE_DATA if that folder is not the default.`,

  rules: `
A shell command that asks for more than the sandbox gives needs your approval,
unless a rule covers the command. A rule has one of these forms:
  [git] git commit         Commands that start with "git commit" may have the
                           listed permissions, and stay in the sandbox. The
                           list can hold write, git and network.
  npm test                 Commands that start with "npm test" may also leave
                           the sandbox.
  exactly: rm -rf build    Only this whole command is covered, when it runs at
                           the top of the workspace. /always keeps this form.

No rule covers a command with a chain, a pipe, a redirection, a variable, a
wildcard or a substitution.

What a rule allows runs with your rights, and the model can edit the script
behind a command such as "npm test". The rules are kept in your configuration
folder, where the sandboxed tools cannot write.`,

  'mcp-approve': `
This command asks again, whatever you answered before. Your answer is kept in
your configuration folder. The answer applies from the next start, so it does
not reach a host that is already running.

The model can write in the project, so a yes holds only while a server's entry
and the code behind it stay the same. You are also asked again after these
changes:
- For an MCP package from a registry, such as "npx -y @playwright/mcp": a
  change to the launcher's settings in the project, such as .npmrc.
- For "node FILE", if the code starts no program and computes no import: a
  change to that file, or to anything that it imports.
- For any other program, such as "cargo run", "make", "npm run" or a Python
  script: a change to any file of the project, even an ignored file.

Only the entry counts for a server with a "url". The same holds for an entry
that names nothing in the project, if it is a "docker run" or has a "cwd"
outside the project.

Until you answer, a changed server is left out with a note, and is not started
again if it dies. The other servers still start.

Only the nearest .mcp.json is used, and a server from --mcp wins over a server
of the same name. If the file is malformed or a server cannot start, the
command reports the cause and goes on without that file or server.`,

  'mcp-login': `
This command prints an address to open in a browser on this machine. You have
ten minutes to sign in.

The tokens are kept in a file that only you can read, in the folder
$MEANWHILE_CREDENTIALS. The default is "credentials" in your configuration
folder, which is ~/.config/meanwhile on Linux. All conversations share the
sign-in, and a running process finds new tokens by itself.

Meanwhile registers itself with the authorization server. Where that is not
allowed, register the redirect address http://127.0.0.1:PORT/callback yourself,
and add this to the server's entry:
  "oauth": { "clientId": "...", "callbackPort": PORT }

A sign-in asks for the scopes that the server names. If the server later
refuses a call for want of another scope, every sign-in until --forget asks for
that scope too. To limit the scopes, list them in "oauth": { "scopes": [...] }.`,

  doctor: `
This command reads the whole store for damage, and gives the remedy for each
fault. Without --live, it asks nothing of a model. With a local model, it also
checks that the model can call tools and that its window is large enough.

--live scores your model on ten small tasks, such as waiting without polling,
answering during a job and mending a script. You pay for the requests, which
number 27 at best and 80 at most. The check stops after 120 s, its tools touch
nothing, and it keeps no conversation. The exit code is 1 if any task fails.
The check itself has been tested only on scripted models.`,
};

export = DETAILS;
