/** An export of `count` boxes in which the user and the model take turns. */
export function exportOf(count: number, contentsOf = (id: number) => `Line ${id}.`): string {
  return Array.from({ length: count }, (_, index) => {
    const type = index % 2 === 0 ? 'User Message' : 'Agent Response';
    return `${JSON.stringify({ id: index + 1, type, contents: contentsOf(index + 1), hiddenType: '', hiddenContents: '' })}\n`;
  }).join('');
}

export async function collect<T>(source: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of source) items.push(item);
  return items;
}
