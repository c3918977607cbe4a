export type Style = (text: string) => string;

function attribute(on: number, off: number): Style {
  return (text) => `\x1b[${on}m${text}\x1b[${off}m`;
}

export const unstyled: Style = (text) => text;

/** Colour only repeats what a mark or a word says, so nothing is lost under `NO_COLOR`. */
function colour(code: number): Style {
  return process.env.NO_COLOR ? unstyled : attribute(code, 39);
}

export const bold = attribute(1, 22);
export const dim = attribute(2, 22);
export const italic = attribute(3, 23);
export const underline = attribute(4, 24);
export const strikethrough = attribute(9, 29);
export const red = colour(31);
export const green = colour(32);
export const yellow = colour(33);
export const blue = colour(34);
export const magenta = colour(35);
export const cyan = colour(36);
