import type { EditorTheme, MarkdownTheme } from '@earendil-works/pi-tui';
import { bold, cyan, dim, italic, strikethrough, underline } from '../../output/style.js';
import { highlight } from './highlight.js';

export const markdownTheme: MarkdownTheme = {
  heading: cyan,
  link: cyan,
  linkUrl: dim,
  code: process.env.NO_COLOR ? (text) => `\`${text}\`` : cyan,
  codeBlock: cyan,
  highlightCode: highlight,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic,
  strikethrough,
  underline,
};

export const editorTheme: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim },
};
