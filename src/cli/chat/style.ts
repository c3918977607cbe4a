import type { EditorTheme, MarkdownTheme } from '@earendil-works/pi-tui';

type Style = (text: string) => string;

function attribute(on: number, off: number): Style {
  return (text) => `\x1b[${on}m${text}\x1b[${off}m`;
}

/** Colour only repeats what a mark or a word says, so nothing is lost under `NO_COLOR`. */
function colour(code: number): Style {
  return process.env.NO_COLOR ? (text) => text : attribute(code, 39);
}

export const bold = attribute(1, 22);
export const dim = attribute(2, 22);
export const red = colour(31);
export const green = colour(32);
export const yellow = colour(33);
export const cyan = colour(36);

export const markdownTheme: MarkdownTheme = {
  heading: cyan,
  link: cyan,
  linkUrl: dim,
  code: process.env.NO_COLOR ? (text) => `\`${text}\`` : cyan,
  codeBlock: cyan,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic: attribute(3, 23),
  strikethrough: attribute(9, 29),
  underline: attribute(4, 24),
};

export const editorTheme: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim },
};
