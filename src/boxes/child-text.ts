const headerOf = (child: string) => `Conversation: ${child}\n`;

/** What a sub-agent's call tells the model. It names the child, so that the model can continue it. */
export function withChildId(child: string, text: string): string {
  return headerOf(child) + text;
}

/** Such a text without the line that names the child, which only the model needs. */
export function withoutChildId(child: string | undefined, text: string): string {
  return child !== undefined && text.startsWith(headerOf(child)) ? text.slice(headerOf(child).length) : text;
}
