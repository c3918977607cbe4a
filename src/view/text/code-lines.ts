/**
 * A script's code with a newline after each other character that ends a line in JavaScript. Such a character is shown as an
 * escape, so the code that follows it in a `//` comment would pass for a part of that comment.
 */
export function breakCodeLines(code: string): string {
  return code.replace(/[\r\u2028\u2029](?!\n)/g, '$&\n');
}
