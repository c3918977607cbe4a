import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked';
import type { ComponentChildren } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { LongText } from './long-text.js';

/** Lexing can take quadratic time, so a longer text is shown as it was written. */
const MAX_CHARS = 40_000;
const MAX_DEPTH = 24;
const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', '#39': "'", nbsp: '\u00a0' };

/** Markdown as elements. No text is ever parsed as HTML, and nothing in it makes the browser fetch anything. */
export function Markdown({ text }: { text: string }) {
  return useMemo(() => {
    const tokens = lex(text);
    return <div class={tokens ? 'markdown' : 'verbatim'}>{tokens ? nodes(tokens, 0) : <LongText text={text} />}</div>;
  }, [text]);
}

function lex(text: string): Token[] | undefined {
  try {
    return text.length > MAX_CHARS ? undefined : Lexer.lex(text, { gfm: true, breaks: true });
  } catch {
    // Deep enough nesting overflows the lexer's stack.
    return undefined;
  }
}

function nodes(tokens: readonly Token[], depth: number): ComponentChildren {
  return tokens.map((token) => (depth > MAX_DEPTH ? token.raw : node(token as MarkedToken, depth)));
}

function node(token: MarkedToken, depth: number): ComponentChildren {
  const inner = (tokens: readonly Token[]) => nodes(tokens, depth + 1);
  switch (token.type) {
    case 'space':
    case 'def':
      return null;
    case 'text':
      return token.tokens ? inner(token.tokens) : decode(token.text);
    case 'escape':
      return token.text;
    case 'paragraph':
      return <p>{inner(token.tokens)}</p>;
    case 'heading': {
      // The page's own title is the only h1.
      const Heading = (['h2', 'h3', 'h4'] as const)[token.depth - 1] ?? 'h5';
      return <Heading>{inner(token.tokens)}</Heading>;
    }
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return <token.type>{inner(token.tokens)}</token.type>;
    case 'br':
    case 'hr':
      return <token.type />;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'code':
      return <CodeBlock text={token.text} language={token.lang} />;
    case 'link':
      return link(token.href, inner(token.tokens));
    case 'image':
      return link(token.href, `[Image: ${token.text || token.href}]`);
    case 'list': {
      const items = token.items.map(({ task, checked, tokens }, index) => (
        <li key={index}>
          {task && (checked ? '☑ ' : '☐ ')}
          {inner(tokens)}
        </li>
      ));
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case 'table': {
      const row = (Cell: 'th' | 'td', cells: Tokens.TableCell[]) => (
        <tr>
          {cells.map(({ align, tokens }, index) => (
            <Cell key={index} style={{ textAlign: align }}>
              {inner(tokens)}
            </Cell>
          ))}
        </tr>
      );
      return (
        <table>
          <thead>{row('th', token.header)}</thead>
          <tbody>{token.rows.map((cells) => row('td', cells))}</tbody>
        </table>
      );
    }
    default:
      return token.type === 'html' && token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
  }
}

function decode(text: string): string {
  return text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (entity, name: string) => ENTITIES[name] ?? entity);
}

function link(href: string, label: ComponentChildren): ComponentChildren {
  if (!/^(?:https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{label}</span>;
  return (
    <a href={decode(href)} title={href} target="_blank" rel="noopener noreferrer">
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
