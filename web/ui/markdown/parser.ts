import MarkdownIt from 'markdown-it';
import cjkFriendly from 'markdown-it-cjk-friendly';
import { listAndTableRules } from './list-and-table-rules.js';
import { literalRules } from './literal-rules.js';
import { mathsRules } from './maths-rules.js';

/** Chinese and Japanese put no space after an address, so their punctuation ends one too. */
const ADDRESS = /[^\s“”、。〈-】〔-〟！（），．：；？｡-､]*/y;

const { linkify: standard } = new MarkdownIt();

export const parser = new MarkdownIt({ html: false, linkify: true })
  // It would hide a list of sources, or a footnote, such as `[1]: https://example.com`.
  .disable('reference')
  .use(cjkFriendly)
  .use(literalRules)
  .use(mathsRules)
  .use(listAndTableRules);

// Otherwise a file name such as README.md is taken for a web address.
parser.linkify.set({ fuzzyLink: false });
// The rule for `https:` is an alias of this one.
parser.linkify.add('http:', {
  validate(text, start) {
    ADDRESS.lastIndex = start;
    return standard.testSchemaAt(`http:${ADDRESS.exec(text)?.[0]}`, 'http:', 'http:'.length);
  },
});
