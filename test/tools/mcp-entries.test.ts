import { tmpdir } from 'node:os';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { withVariables } from '../../src/cli/host/mcp-file.js';
import { enabledServers } from '../../src/tools/mcp/config.js';
import { rootsFor } from '../../src/tools/mcp/roots.js';
import { connect, everything } from '../support/mcp.js';

const check = (fields) => enabledServers({ s: { command: 'sh', ...fields } });

test.each([
  [{ askbefore: 'all' }, /"askbefore" is not a field. Write askBefore/],
  [{ ask_before: 'all' }, /Write askBefore/],
  [{ askBefroe: 'all' }, /Write askBefore/],
  [{ disable: true }, /Write disabled/],
  [{ disabled: 'true' }, /disabled: .*boolean/],
  [{ enabled: false }, /Write "disabled": true/],
  [{ OAuth: { scopes: 'read' } }, /Write oauth/],
  [{ sandboxEnabled: true }, /sandboxEnabled: this restriction is not supported/],
  [{ disabled_tools: ['drop'] }, /disabled_tools: this restriction/],
  [{ includeTools: [] }, /includeTools: this restriction/],
  [{ tools: ['read'] }, /tools: this restriction/],
])('an entry with %j is refused, since ignoring that would protect less', (fields, problem) => {
  expect(() => check(fields)).toThrow(problem);
});

test("other clients' fields that restrict nothing are ignored", () => {
  const fields = {
    sandboxEnabled: false,
    tools: ['*'],
    disabledTools: [],
    enabled: true,
    autoApprove: ['a'],
    timeout: 5,
  };
  expect(check(fields)).toEqual([['s', { command: 'sh' }]]);
});

test("an editor's entry starts with its variables, without those that are null, and with the workspace as its root", async () => {
  const variable = (name) => `\${${name}}`;
  const env = { HOME: null, A: null, NAME: ['/', 'workspaceFolderBasename', 'pathSeparator'].map(variable).join('') };
  const workspace = '/srv/my shop';
  const { use } = await connect(withVariables({ ...everything, type: 'local', env }, 'f', workspace), { workspace });
  const seen = JSON.parse((await use('s__get-env')).text);
  expect([seen.HOME, seen.A, seen.NAME]).toEqual([undefined, undefined, '/my shop/']);
  await expect.poll(async () => (await use('s__get-roots-list')).text).toContain('file:///srv/my%20shop');
});

test('a server that is given a folder of its own is told no root', () => {
  const rootsWith = (...args) => rootsFor({ command: 'npx', args }, '/srv').map(({ uri }) => uri);
  expect(rootsWith('-y', 'server-filesystem')).toEqual([pathToFileURL('/srv').href]);
  for (const folder of [tmpdir(), '.', '~', `--dir=${tmpdir()}`]) expect(rootsWith('server', folder)).toEqual([]);
  for (const line of [`server ${tmpdir()}`, `server "${tmpdir()}"`]) expect(rootsWith('-c', line)).toEqual([]);
});

test('a server on another machine is told no root', () => {
  expect(rootsFor({ url: 'https://example.com/mcp' }, '/srv')).toEqual([]);
  expect(rootsFor({ url: 'http://localhost:3000/mcp' }, '/srv')).toHaveLength(1);
});
