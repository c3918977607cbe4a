// The part of the instructions that lists the tools. Every request pays for it, so a large source is only summarised.

import { keyOf } from './signature.js';
import type { CompiledTool } from './tool.js';

export const FIND_TOOLS = 'find_tools';

/** For the signatures of all sources together. */
const SIGNATURE_BYTES = 8192;
/** For the names of the tools whose signatures are left out. */
const NAME_BYTES = 6144;

type Tools = readonly CompiledTool[];

const bytesOf = (texts: readonly string[]) => texts.reduce((sum, text) => sum + Buffer.byteLength(text) + 1, 0);
const signaturesOf = (tools: Tools) => tools.map(({ signature }) => signature);

/**
 * The smallest servers are shown in full, for as long as they fit. `finder` is listed only if some server is not.
 * Without a `finder` the model could not get the other signatures, so all are shown.
 */
export function catalogueOf(fixed: Tools, sources: readonly Tools[], finder: CompiledTool | undefined): string {
  const sized = sources.flatMap(byServer).map((tools) => ({ tools, bytes: bytesOf(signaturesOf(tools)), fits: false }));
  let used = 0;
  for (const server of sized.toSorted((a, b) => a.bytes - b.bytes)) {
    used += server.bytes;
    server.fits = used <= SIGNATURE_BYTES || !finder;
  }
  const summarised = sized.filter(({ fits }) => !fits).map(({ tools }) => tools);
  const shown = [
    ...fixed.filter((compiled) => compiled !== finder || summarised.length > 0),
    ...sized.flatMap(({ tools, fits }) => (fits ? tools : [])),
  ];
  return [...signaturesOf(shown), ...(summarised.length > 0 ? [summaryOf(summarised)] : [])].join('\n');
}

function byServer(source: Tools): Tools[] {
  const servers = new Map<string | undefined, CompiledTool[]>();
  for (const compiled of source) {
    const { server } = compiled.tool;
    const tools = servers.get(server) ?? [];
    tools.push(compiled);
    servers.set(server, tools);
  }
  return [...servers.values()];
}

/** If not even the names fit, each server gets an equal share of the room, and passes on what it does not need. */
function summaryOf(servers: readonly Tools[]): string {
  const lists = servers.map((tools) => ({ names: tools.map(({ tool }) => keyOf(tool.name)) }));
  let room = NAME_BYTES;
  for (const [done, list] of lists.toSorted((a, b) => bytesOf(a.names) - bytesOf(b.names)).entries()) {
    list.names = spreadWithin(list.names, room / (lists.length - done));
    room -= bytesOf(list.names);
  }
  const names = lists.flatMap((list) => list.names);
  const count = servers.flat().length;
  const which = names.length < count ? 'Some of them' : 'They are';
  return `\nThere are ${count} more tools. Get their signatures with ${FIND_TOOLS}. ${which}: ${names.join(' ')}`;
}

/** Names from every part of the list, which take at most `bytes`. */
function spreadWithin(names: readonly string[], bytes: number): string[] {
  const share = bytes / bytesOf(names);
  let used = 0;
  return names
    .filter((_name, at) => Math.floor(at * share) > Math.floor((at - 1) * share))
    .filter((name) => {
      used += bytesOf([name]);
      return used <= bytes;
    });
}
