import { newBox } from '../../src/boxes/box.js';
import { TOKEN } from '../support/server.js';
import { openTab } from './support.js';

/** A tab on a new conversation that has these boxes, each given as its type and its text. */
export async function openImported({ runtime, url }, id, boxes, options?) {
  const lines = boxes.map(([type, text], index) => JSON.stringify({ id: index + 1, ...newBox(type, text) }));
  await runtime.import(id, lines.join('\n'));
  const tab = await openTab(url, `token=${TOKEN}&conversation=${id}`, options);
  await tab.messages.getByRole('article').last().waitFor();
  return tab;
}

/** An element's characters as they stand on the screen, from left to right. */
export function asDrawn(element) {
  const characters = [];
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const [index, character] of texts.currentNode.data.split('').entries()) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + 1);
      characters.push({ character, x: range.getBoundingClientRect().x });
    }
  }
  return characters
    .sort((a, b) => a.x - b.x)
    .map(({ character }) => character)
    .join('');
}
