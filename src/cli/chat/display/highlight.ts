import { createRequire } from 'node:module';
import { blue, cyan, dim, green, magenta, red, type Style, unstyled, yellow } from '../../output/style.js';

/** Highlighting can take time that grows with the square of a line, and a streamed block is highlighted for each frame. */
const MAX_CHARS = 20_000;
const MAX_LINE_CHARS = 500;

/** The library's languages that are used, each with the other names that a code fence may give it. */
const LANGUAGES: Readonly<Record<string, readonly string[]>> = {
  bash: ['sh', 'shell', 'zsh'],
  c: ['h'],
  cpp: ['c++', 'cc', 'hpp'],
  csharp: ['cs', 'c#'],
  css: [],
  diff: ['patch'],
  dockerfile: ['docker'],
  go: ['golang'],
  ini: ['toml'],
  java: [],
  javascript: ['js', 'jsx', 'mjs', 'cjs'],
  json: ['jsonc', 'jsonl'],
  kotlin: ['kt'],
  makefile: ['make'],
  php: [],
  python: ['py'],
  ruby: ['rb'],
  rust: ['rs'],
  sql: [],
  swift: [],
  typescript: ['ts', 'tsx', 'mts', 'cts'],
  xml: ['html', 'svg'],
  yaml: ['yml'],
};

const STYLES = new Map<string, Style>(
  (
    [
      [magenta, 'keyword doctag template-tag'],
      [green, 'string regexp addition'],
      [yellow, 'number literal symbol'],
      [blue, 'title name section selector-tag selector-class selector-id'],
      [cyan, 'type built_in attr attribute variable meta'],
      [red, 'deletion'],
      [dim, 'comment'],
      [unstyled, 'subst'],
    ] as const
  ).flatMap(([style, scopes]) => scopes.split(' ').map((scope) => [scope, style] as const)),
);

const ENTITIES: Readonly<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', '#x27': "'" };

/** What is used of highlight.js. Its own types would bring the browser's globals into all of the source. */
interface Library {
  getLanguage(name: string): unknown;
  registerLanguage(name: string, language: unknown): void;
  highlight(code: string, options: { language: string; ignoreIllegals: boolean }): { value: string };
}

// The library is loaded when the first block needs it, and synchronously. If colours came later, lines that have scrolled
// off would change, and redrawing those clears the terminal's scrollback.
const load = createRequire(import.meta.url);

/** The lines of a code block, coloured by the language that its fence names. Without a known one, all in one colour. */
export function highlight(code: string, fence = ''): string[] {
  const lines = code.split('\n');
  const name = /^[\w+#]*/.exec(fence.toLowerCase())?.[0] ?? '';
  const language = Object.keys(LANGUAGES).find((known) => known === name || LANGUAGES[known]?.includes(name));
  const tooLong = code.length > MAX_CHARS || lines.some((line) => line.length > MAX_LINE_CHARS);
  if (language === undefined || tooLong) return lines.map(cyan);
  const library: Library = load('highlight.js/lib/core');
  if (!library.getLanguage(language)) {
    library.registerLanguage(language, load(`highlight.js/lib/languages/${language}`));
  }
  return styled(library.highlight(code, { language, ignoreIllegals: true }).value).split('\n');
}

/** Turns the library's HTML, which is nested spans and escaped text, into styles that each end on their own line. */
function styled(html: string): string {
  const open: Style[] = [];
  return html.replace(/<span class="(?:hljs-)?([\w-]*)[^>]*>|(<\/span>)|[^<\n]+/g, (text, scope, end) => {
    const current = open.at(-1) ?? unstyled;
    if (scope !== undefined) open.push(STYLES.get(scope) ?? current);
    else if (end !== undefined) open.pop();
    else return current(text.replace(/&(amp|lt|gt|quot|#x27);/g, (entity, name) => ENTITIES[name] ?? entity));
    return '';
  });
}
