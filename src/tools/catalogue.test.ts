import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { findTools } from '../runtime/agents/builtins.js';
import { ToolRegistry } from './registry.js';

const input = z.object({ id: z.string() });
const toolOf = (name, description = 'Does a job.') => ({ name, description, input, run() {} });
const many = (prefix, count) => Array.from({ length: count }, (_, at) => toolOf(`${prefix}${at}`));
const on = (server, tools) => tools.map((tool) => ({ ...tool, server }));
const sourceOf = (tools) => ({ tools: () => tools });
const registryOf = (...entries) => new ToolRegistry(entries, [findTools]);
const shownIn = (registry) => registry.catalogue().match(/^\w+(?=\()/gm);
const summaryIn = (registry) => registry.catalogue().split('\n').at(-1);

describe('the catalogue', () => {
  test('shows a source in full up to 8 KB, and past that has its names and find_tools', () => {
    const room = 8192 - 'big({id: string}) // \n'.length;
    const [fits, over] = ['', '.'].map((more) => registryOf(sourceOf([toolOf('big', `${'x'.repeat(room)}${more}`)])));
    expect([shownIn(fits), shownIn(over)]).toEqual([['big'], ['find_tools']]);
    expect(summaryIn(over)).toMatch(/find_tools.*: big$/);
  });

  test("never summarises the agent's own tools", () => {
    expect(shownIn(registryOf(...many('own', 500)))).toHaveLength(500);
  });

  test('shows a small server in full beside a large one, also when one source has both', () => {
    const [large, small] = [on('eu__erp', many('eu__erp__job', 500)), on('eu__mail', many('eu__mail__job', 2))];
    for (const sources of [[large, small], [[...large, ...small]]])
      expect(shownIn(registryOf(...sources.map(sourceOf)))).toEqual(['find_tools', 'eu__mail__job0', 'eu__mail__job1']);
  });

  test('stays small with thousands of tools, and names some of every server', () => {
    const wordy = toolOf('wiki__read', 'x'.repeat(9000));
    const servers = [on('erp', many('erp__job', 2000)), on('wiki', [wordy]), on('crm', many('crm__job', 1000))];
    const summary = summaryIn(registryOf(sourceOf(servers.flat())));
    expect(summary).toMatch(/3001 more tools.*Some of them: erp__job0 .* wiki__read crm__job0 /);
    expect(summary.length).toBeLessThan(6300);
  });

  test("shows everything if find_tools is the user's own, since that need not give signatures", () => {
    const registry = registryOf(toolOf('find_tools', 'Finds hammers.'), sourceOf(many('erp__job', 500)));
    expect(shownIn(registry)).toHaveLength(501);
  });
});

describe('among 500 tools', () => {
  const registry = registryOf(
    toolOf('read_file'),
    sourceOf([
      ...many('erp__job', 497),
      toolOf('erp__getInvoice', 'Gives one bill.'),
      toolOf('erp__refund', 'Pays an invoice back to the customer.'),
      toolOf('erp__größe', 'Misst ein Paket.'),
    ]),
  );
  const find = async (query) =>
    (await findTools.run({ query }, { privileges: { tools: () => registry.current() } })).split('\n');
  const refusalOf = async (name, text = '{}') => (await registry.check({ name, arguments: text })).problem;

  test.each([
    ['a name', 'erp__job321', 'erp__job321'],
    ['a word of a name, before the same word in a description', 'invoice', 'erp__getInvoice'],
    ['words of a description', 'pay customer back', 'erp__refund'],
    ['a misspelt word', 'refnd', 'erp__refund'],
    ['another language', 'GRÖẞE paket', 'erp__größe'],
  ])('find_tools puts first the tool that fits %s', async (_kind, query, name) => {
    expect((await find(query))[0]).toBe(registry.current().get(name).signature);
  });

  test('find_tools gives a few at most, starting with those that are named, and says if there is none', async () => {
    const found = await find('erp__job7, erp__refund');
    expect(found.slice(0, 2)).toEqual([expect.stringMatching(/^erp__job7\(/), expect.stringMatching(/^erp__refund\(/)]);
    expect(found).toHaveLength(8);
    for (const query of ['zebra', '*', '__proto__', 'z'.repeat(100_000)])
      expect(await find(query)).toEqual([expect.stringContaining('No tool matches')]);
  });

  test('one that was never found can be called, and a refusal of its input shows its signature', async () => {
    expect(await registry.check({ name: 'erp__refund', arguments: '{"id":"7"}' })).toMatchObject({
      input: { id: '7' },
    });
    expect(await refusalOf('erp__refund')).toContain('erp__refund({id: string}) // Pays an invoice back');
  });

  test.each([
    ['refund', 'erp__refund'],
    ['erp.get_invoice', 'erp__getInvoice'],
    ['erp__getinvoice', 'erp__getInvoice'],
    ['functions.read_file', 'read_file'],
    ['readfile', 'read_file'],
    ['raed_file', 'read_file'],
  ])('the unknown name %s gets at most five names, and %s first', async (name, nearest) => {
    const names = /The nearest names are: (.*)\.$/.exec(await refusalOf(name))?.[1].split(', ');
    expect(names?.[0]).toBe(nearest);
    expect(names.length).toBeLessThanOrEqual(5);
  });

  test('a name like no other gets a few that exist', async () => {
    expect(await refusalOf('zebra')).toMatch(/Some that exist are: read_file(, \w+){4}\.$/);
  });
});
