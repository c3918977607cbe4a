import type { Token } from 'markdown-it';
import { type ComponentChildren, h } from 'preact';
import { startsRightToLeft, Words } from '../words.js';
import { CodeBlock } from './code-block.js';

/** Elements nested any deeper could overflow the stack. */
const MAX_DEPTH = 40;
/** The page's own title is the only h1. */
const HEADINGS: Record<string, string> = { h1: 'h2', h2: 'h3', h3: 'h4', h4: 'h5', h5: 'h6' };

/** Folds a flat run of opening, closing and plain tokens into a tree. */
export function nodes(tokens: readonly Token[], rightToLeft = false): ComponentChildren[] {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let children: ComponentChildren[] = [];
  let tooDeep = 0;
  for (const token of tokens) {
    if (token.nesting === 0) children.push(leaf(token, rightToLeft));
    else if (tooDeep > 0 || (token.nesting === 1 && open.length === MAX_DEPTH)) tooDeep += token.nesting;
    else if (token.nesting === 1) {
      open.push({ token, siblings: children });
      children = [];
    } else {
      const parent = open.pop();
      if (parent) parent.siblings.push(element(parent.token, children));
      children = parent?.siblings ?? children;
    }
  }
  return children;
}

/** A token's tag and attributes come from the parser's rules, never from the text. */
function element(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.tag === 'a') return link(token.attrGet('href') ?? '', children);
  // A list whose start is set to null counts from 0.
  const start = token.attrGet('start') ?? undefined;
  // Only the outermost block finds its direction, so a nested list is indented on the same side as its parent.
  const dir = token.block && token.level === 0 ? 'auto' : undefined;
  // The arrow keys scroll a wide table.
  const tabIndex = token.tag === 'table' ? 0 : undefined;
  return h(HEADINGS[token.tag] ?? token.tag, { start, dir, tabIndex, style: token.attrGet('style') }, children);
}

function leaf(token: Token, rightToLeft: boolean): ComponentChildren {
  switch (token.type) {
    case 'inline':
      return nodes(token.children ?? [], startsRightToLeft(token.content));
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    case 'code_inline':
      return <code dir="ltr">{token.content}</code>;
    case 'fence':
    case 'code_block':
      return <CodeBlock text={token.content.replace(/\n$/, '')} language={token.info.trim().split(/\s/)[0] ?? ''} />;
    case 'image':
      return link(token.attrGet('src') ?? '', token.content ? `[Image: ${token.content}]` : '[Image]');
    default:
      return <Words text={token.content} rightToLeft={rightToLeft} />;
  }
}

function link(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^(?:https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{label}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}
