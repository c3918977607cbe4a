import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { shellWord } from '../../src/cli/output/terminal.js';
import { createHandler } from '../../src/server/index.js';
import { listen } from '../../src/server/listen.js';
import { call, calls } from '../../src/testing/index.js';
import { browserPath, launchBrowser, NO_BROWSER } from '../support/browser.js';
import { ROOT } from '../support/command.js';
import { openOn, startModel } from '../support/harness.js';
import { endHosts } from '../support/hosts.js';
import { type Example, testPages } from '../support/manual.js';

const heard = ({ message }) => `Heard: ${message}`;

/** A model that answers a message with these calls, and then repeats their results. */
const calling =
  (...list) =>
  ({ message, results }) =>
    message ? calls(list) : `Results: ${results.map(({ text }) => text.trim()).join(' + ')}`;

const inTerminal = (code: string) => `script -qefc ${shellWord(`stty cols 120 rows 40; ${code.trim()}`)} /dev/null`;

/** Returns the function that enters a line in the chat. The last space closes the list of completions. */
function keyboardOf({ child, model }: Example) {
  onTestFinished(() => endHosts(model.data));
  return (line: string) => child.stdin.write(`${line} \r`);
}

async function freePort() {
  const probe = await listen(async () => new Response(), '127.0.0.1', 0);
  await probe.close(Promise.resolve());
  return probe.port;
}

let port: number;
beforeEach(async () => {
  port = await freePort();
});

const onFreePort = (code: string) => code.replace('meanwhile serve', '$& --port 6326').replaceAll('6326', `${port}`);

testPages({
  'docs/chat.md': {
    model: calling(call('shell', { command: 'echo 12 passed' })),
    edit: inTerminal,
    input: null,
    async drive(example) {
      const enter = keyboardOf(example);
      await example.printed(/Results:.*12 passed/s);
      enter('/help typing');
      await example.printed(/\/\/word/);
      example.child.stdin.write('\x04');
    },
    prints: /meanwhile chat --conversation build/,
  },
  'docs/undo.md': {
    files: { 'src/config.ts': 'export {};\n' },
    model: calling(call('shell', { command: 'mv src/config.ts src/settings.ts' })),
    edit: (code) => (code.startsWith('meanwhile') ? inTerminal(code) : code),
    input: null,
    async drive(example) {
      const enter = keyboardOf(example);
      const files = () => ['config', 'settings'].filter((name) => existsSync(join(example.folder, `src/${name}.ts`)));
      await example.printed(/Results:/);
      // An undo is refused until the turn has ended, which is a moment after its text is shown.
      const state = async () => JSON.parse((await example.shell('meanwhile list --json').done).stdout).status.state;
      await expect.poll(state, { timeout: 20_000 }).toBe('quiet');
      expect(files()).toEqual(['settings']);
      enter('/undo');
      await example.printed(/Rename the config module\.”.*recreate.*src\/config\.ts.*delete.*src\/settings\.ts/s);
      enter('/undo yes');
      await example.printed(/Took back 2 files/);
      expect(files()).toEqual(['config']);
    },
  },
  'docs/projects.md': {
    saveAs: ['AGENTS.md', '.agents/skills/release/SKILL.md'],
    model: ({ instructions }) => instructions.match(/Run `npm test` before|Publishes a new version/g).join(' + '),
    prints: 'Publishes a new version + Run `npm test` before\n',
  },
  'docs/command.md': {
    model: ({ boxes }) => `Message ${boxes.filter(({ type }) => type === 'User Message').length}.`,
    prints: 'Message 1.\nMessage 2.\n',
  },
  'docs/editors.md': {
    saveAs: ['settings.json'],
    model: heard,
    // acpx keeps its sessions in the home, and leaves a process waiting for the next prompt until the session is closed.
    edit: (code) =>
      code
        .replace(/^(acpx --agent '.+?') 'Run.*/m, '$&\n$1 sessions close')
        .replace(/^acpx/gm, `HOME=$PWD node ${shellWord(ROOT)}node_modules/acpx/dist/cli.js --ttl 30`),
    async drive({ folder, done, shell }) {
      expect((await done).stdout).toContain('Heard: Run the tests.');
      const { command, args } = JSON.parse(await readFile(join(folder, 'settings.json'), 'utf8')).agent_servers
        .Meanwhile;
      expect((await shell(`${command} ${args.join(' ')} --help`).done).stdout).toContain('Agent Client Protocol');
    },
  },
  'docs/tools.md': {
    files: { 'README.md': 'Helo.\n' },
    model: calling(call('edit_file', { path: 'README.md', old_text: 'Helo', new_text: 'Hello' })),
    async drive({ done, folder }) {
      await done;
      expect(await readFile(join(folder, 'README.md'), 'utf8')).toBe('Hello.\n');
    },
    prints: /^Results: /,
  },
  'docs/sandbox.md': {
    edit: (code) => `git init -q && git config user.name Ada && git config user.email ada@example.com\n${code}`,
    model: calling(call('shell', { command: 'git commit --allow-empty -m Tested', git: true, reason: 'To save it.' })),
    prints: /root-commit.* Tested/,
  },
  'docs/mcp.md': {
    saveAs: ['mcp.json'],
    // The server is installed here already.
    edit: (code) =>
      code.replace(/"npx", "args": \["-y", "(.+?)"/, `"node", "args": ["${ROOT}node_modules/$1/dist/index.js"`),
    model: calling(call('demo__get-sum', { a: 2, b: 3 })),
    prints: 'Results: The sum of 2 and 3 is 5.\n',
  },
  'docs/server.md': {
    model: heard,
    edit: onFreePort,
    async drive({ printed }) {
      await printed(/event: box\ndata: .*Heard: Build the docs\./);
    },
  },
  'docs/client.md': {
    model: heard,
    env: { MEANWHILE_TOKEN: 'the-token-of-this-test' },
    edit: onFreePort,
    async drive({ shell }) {
      await shell(onFreePort('meanwhile serve')).printed(/Meanwhile is at/);
    },
    prints: 'Heard: Build the docs.\n',
  },
  'docs/web.md': {
    edit: onFreePort,
    async drive({ printed }) {
      const [, url, token] = await printed(/(http:\S+)#token=(\S+)\n/);
      expect(await (await fetch(url)).text()).toContain('<title>Meanwhile');
      const headers = { Authorization: `Bearer ${token}` };
      expect(await (await fetch(`${url}v1/conversations`, { headers })).json()).toEqual({ conversations: [] });
    },
  },
});

test('the component of docs/use-chat.md sends a message, approves a call and shows it all after a reload', async ({
  skip,
}) => {
  skip(!browserPath && !process.env.CI, NO_BROWSER);
  const [, component] = /^```jsx\n(.*?)^```$/ms.exec(await readFile(join(ROOT, 'docs/use-chat.md'), 'utf8'));
  const contents = `${component}
    import { createRoot } from 'react-dom/client';
    transport.load('chat').then((stored) => createRoot(document.querySelector('main')).render(<Chat id="chat" stored={stored} />));`;
  const stdin = { contents, loader: 'jsx', resolveDir: ROOT } as const;
  const { outputFiles } = await build({ stdin, bundle: true, jsx: 'automatic', write: false });
  const deploy = {
    name: 'deploy',
    description: 'Deploys.',
    input: { type: 'object' },
    approval: true,
    run: () => 'live',
  };
  const runtime = await openOn(await startModel(calling(call('deploy', {}))), { tools: [deploy] });
  const handler = createHandler(runtime, {
    basePath: '/agent',
    authorize: () => ({ context: { tenant: 'acme' }, can: ['decide'] }),
  });
  const app = async (request: Request) => {
    const { pathname } = new URL(request.url);
    if (pathname === '/app.js') return new Response(outputFiles[0].text);
    if (pathname.startsWith('/agent/')) return handler(request);
    return new Response('<main></main><script src="app.js"></script>', { headers: { 'Content-Type': 'text/html' } });
  };
  const listener = await listen(app, '127.0.0.1', 0);
  onTestFinished(() => listener.close(Promise.resolve()));
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();

  await page.goto(`http://127.0.0.1:${listener.port}`);
  await page.getByLabel('Message').fill('Deploy it.');
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Approve' }).click();
  await page.getByText('Results: live').waitFor();
  await page.reload();
  await page.getByText('Results: live').waitFor();
  expect(await page.locator('p').allTextContents()).toEqual(['Deploy it.', 'tool-deploy {} live', 'Results: live']);
});
