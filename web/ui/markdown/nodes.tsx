import type { Token } from 'markdown-it';
import { type ComponentChildren, h } from 'preact';
import { directionOf, hasRightToLeft } from '../direction.js';
import { Words } from '../words.js';
import { CodeBlock } from './code-block.js';
import { Maths } from './maths.js';

/** Elements nested any deeper could overflow the stack. */
const MAX_DEPTH = 40;
/** The page's own title is the only h1. */
const HEADINGS: Record<string, string> = { h1: 'h2', h2: 'h3', h3: 'h4', h4: 'h5', h5: 'h6' };

interface Surroundings {
  /** The whole source of the code block that begins at this line of the parsed text. */
  readonly codeAt: (line: number) => string | undefined;
  readonly dir: 'ltr' | 'rtl';
}

/** Folds a flat run of opening, closing and plain tokens into a tree. */
export function nodes(tokens: readonly Token[], outside: Surroundings): ComponentChildren[] {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let children: ComponentChildren[] = [];
  let tooDeep = 0;
  let around = outside;
  for (const [index, token] of tokens.entries()) {
    // Only the outermost block has a direction, so a nested list is indented on the same side as its parent.
    if (isOutermost(token) && token.nesting === 1) around = { ...outside, dir: directionOfBlock(tokens, index) };
    if (token.nesting === 0) children.push(leaf(token, around));
    else if (tooDeep > 0 || (token.nesting === 1 && open.length === MAX_DEPTH)) tooDeep += token.nesting;
    else if (token.nesting === 1) {
      open.push({ token, siblings: children });
      children = [];
    } else {
      const parent = open.pop();
      if (parent) parent.siblings.push(element(parent.token, children, around));
      children = parent?.siblings ?? children;
    }
  }
  return children;
}

function isOutermost({ block, level }: Token): boolean {
  return block && level === 0;
}

function directionOfBlock(tokens: readonly Token[], opening: number): Surroundings['dir'] {
  let end = opening + 1;
  while (tokens[end]?.level) end += 1;
  return directionOfInlines(tokens.slice(opening + 1, end));
}

/** Code and maths say nothing of the language. */
function directionOfInlines(tokens: readonly Token[]): Surroundings['dir'] {
  if (!tokens.some(({ content }) => hasRightToLeft(content))) return 'ltr';
  const prose = tokens.flatMap(({ children }) => children ?? []).filter(({ type }) => type === 'text');
  return directionOf(prose.map(({ content }) => content).join(' '));
}

/** A token's tag and attributes come from the parser's rules, never from the text. */
function element(token: Token, children: ComponentChildren[], around: Surroundings): ComponentChildren {
  if (token.hidden) return children;
  if (token.tag === 'a') return link(token.attrGet('href') ?? '', children);
  // A list whose start is set to null counts from 0.
  const start = token.attrGet('start') ?? undefined;
  const dir = isOutermost(token) ? around.dir : undefined;
  // The arrow keys scroll a wide table.
  const tabIndex = token.tag === 'table' ? 0 : undefined;
  return h(HEADINGS[token.tag] ?? token.tag, { start, dir, tabIndex, style: token.attrGet('style') }, children);
}

function leaf(token: Token, around: Surroundings): ComponentChildren {
  switch (token.type) {
    case 'inline':
      return inline(token, around);
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    case 'code_inline':
      return <code dir="ltr">{token.content}</code>;
    case 'fence':
    case 'code_block': {
      const text = token.content.replace(/\n$/, '');
      const source = () => around.codeAt(token.map?.[0] ?? 0) ?? text;
      return <CodeBlock text={text} language={token.info.trim().split(/\s/)[0] ?? ''} source={source} />;
    }
    case 'maths':
      return <Maths tex={token.content} source={token.markup} display={token.block} />;
    case 'image':
      return link(token.attrGet('src') ?? '', token.content ? `[Image: ${token.content}]` : '[Image]');
    default:
      return <Words text={token.content} dir={around.dir} />;
  }
}

/** An item or a cell in another language than its list or table has its own order, but stays in line with the others. */
function inline(token: Token, around: Surroundings): ComponentChildren {
  const dir = directionOfInlines([token]);
  const children = nodes(token.children ?? [], { ...around, dir });
  const text = dir === around.dir ? children : <bdi dir={dir}>{children}</bdi>;
  if (!token.meta) return text;
  const { done } = token.meta as { done: boolean };
  return [<input key="task" type="checkbox" checked={done} disabled aria-label={done ? 'Done' : 'To do'} />, text];
}

function link(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^(?:https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{label}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}
