import MarkdownIt, { type Token } from 'markdown-it';
import { type ComponentChildren, h } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { LongText } from './long-text.js';

/** A draft is parsed again for each frame, so a longer text is shown as it was written. */
const MAX_CHARS = 100_000;
/** Elements nested any deeper could overflow the stack. */
const MAX_DEPTH = 40;
/** The page's own title is the only h1. */
const HEADINGS: Record<string, string> = { h1: 'h2', h2: 'h3', h3: 'h4', h4: 'h5', h5: 'h6' };

const parser = new MarkdownIt({ html: false, linkify: true });
// Otherwise a file name such as README.md is taken for a web address.
parser.linkify.set({ fuzzyLink: false });

/** Markdown as elements. No text is ever parsed as HTML, and nothing in it makes the browser fetch anything. */
export function Markdown({ text }: { text: string }) {
  return useMemo(
    () =>
      text.length > MAX_CHARS ? (
        <div class="verbatim">
          <LongText text={text} />
        </div>
      ) : (
        <div class="markdown">{nodes(parser.parse(text, {}))}</div>
      ),
    [text],
  );
}

/** Folds a flat run of opening, closing and plain tokens into a tree. */
function nodes(tokens: readonly Token[]): ComponentChildren[] {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let children: ComponentChildren[] = [];
  let tooDeep = 0;
  for (const token of tokens) {
    if (token.nesting === 0) children.push(leaf(token));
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

/** A token's tag and these two attributes come from the parser's rules, never from the text. */
function element(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.tag === 'a') return link(token.attrGet('href') ?? '', children);
  // A list whose start is set to null counts from 0.
  const start = token.attrGet('start') ?? undefined;
  return h(HEADINGS[token.tag] ?? token.tag, { start, style: token.attrGet('style') }, children);
}

function leaf(token: Token): ComponentChildren {
  switch (token.type) {
    case 'inline':
      return nodes(token.children ?? []);
    case 'softbreak':
    case 'hardbreak':
      return <br />;
    case 'hr':
      return <hr />;
    case 'code_inline':
      return <code>{token.content}</code>;
    case 'fence':
    case 'code_block':
      return <CodeBlock text={token.content.replace(/\n$/, '')} language={token.info} />;
    case 'image':
      return link(token.attrGet('src') ?? '', token.content ? `[Image: ${token.content}]` : '[Image]');
    default:
      return token.content;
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

function CodeBlock({ text, language }: { text: string; language?: string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <figure class="code">
      <figcaption>
        <span>{language}</span>
        {isSecureContext && (
          <button type="button" onClick={copy} onBlur={() => setCopied(false)}>
            {copied ? 'Copied' : 'Copy'}
          </button>
        )}
      </figcaption>
      <pre>
        <code>{text}</code>
      </pre>
    </figure>
  );
}
